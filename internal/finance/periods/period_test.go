package periods

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"ledger/internal/store/journal"
)

func equal(t *testing.T, what string, got, want any) {
	t.Helper()
	if difference := cmp.Diff(want, got); difference != "" {
		t.Errorf("%s: %s", what, difference)
	}
}

func TestDaysAreReadAsPeopleTypeThem(t *testing.T) {
	for _, month := range []string{"2026-03", "2026/3", " 2026.03 ", "03/2026", "202603", "march 2026", "MAR-2026"} {
		days, err := ParseDays(month, "", "")
		equal(t, month, []any{days.Name(), days.Last.Day(), err}, []any{"2026-03", 31, nil})
	}
	days, _ := ParseDays("", "2026/3/1", "2026-03-31")
	equal(t, "a whole month", days.Month(), "2026-03")
	for _, wrong := range [][3]string{
		{"2026"}, {"2026-13"}, {"26-03"}, {"2026-03-01"}, {"2026-03", "2026-03-01"}, {"", "01/02/2026"}, {"", "2026-03-02", "2026-03-01"},
	} {
		if _, err := ParseDays(wrong[0], wrong[1], wrong[2]); err == nil {
			t.Errorf("%q was accepted", wrong)
		}
	}
}

func calendarIn(t *testing.T, name string) *Calendar {
	zone, err := time.LoadLocation(name)
	if err != nil {
		t.Fatal(err)
	}
	return &Calendar{Zone: zone, Head: journal.Head{Seq: 100}}
}

func TestAMonthEndsAtMidnightInItsZone(t *testing.T) {
	for _, c := range [][3]string{
		{"Europe/Paris", "2026-03", "2026-03-31T22:00:00Z"},
		{"Asia/Kathmandu", "2026-03", "2026-03-31T18:15:00Z"},
		{"America/Asuncion", "2023-09", "2023-10-01T04:00:00Z"}, // the clocks skipped that midnight
		{"America/Havana", "2020-10", "2020-11-01T04:00:00Z"},   // and had this one twice
	} {
		days, _ := ParseDays(c[1], "", "")
		equal(t, c[0], calendarIn(t, c[0]).Period(days).Until.UTC().Format(time.RFC3339), c[2])
	}
}

func TestEachEntryCountsInExactlyOneMonth(t *testing.T) {
	c := calendarIn(t, "Pacific/Auckland")
	march := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	for i, seq := range []int64{20, 20, 70} {
		month := c.Period(MonthOf(march.AddDate(0, i, 0)))
		c.Closes = append(c.Closes, &Close{Month: month.Month(), EndsAt: month.Until, Seq: seq})
	}
	equal(t, "the next close", c.Next().Month(), "2026-06")
	for _, seq := range []int64{1, 20, 21, 70, 71} {
		for at := march.AddDate(0, -2, 0); at.Month() < time.August; at = at.Add(time.Hour) {
			entry := &journal.Entry{Seq: seq, OccurredAt: at}
			var months []string
			for i := -2; i < 6; i++ {
				if month := c.Period(MonthOf(march.AddDate(0, i, 0))); month.Holds(entry) {
					months = append(months, month.Month())
				}
			}
			day, late := c.DateOf(entry)
			if len(months) != 1 || months[0] != day[:7] || late != (day != at.In(c.Zone).Format(time.DateOnly)) {
				t.Fatalf("entry %d at %v is in %v, dated %s", seq, at, months, day)
			}
		}
	}
}
