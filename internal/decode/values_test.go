package decode_test

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	"ledger/internal/ledger"
	"ledger/test/testkit"
)

func encoded(text string) string { return `"` + base64.StdEncoding.EncodeToString([]byte(text)) + `"` }

// inConnect puts an event in Kafka Connect's envelope, with a schema for some of its fields.
func inConnect(event string, fields ...string) string {
	return `{"schema":{"type":"struct","fields":[` + strings.Join(fields, ",") + `]},"payload":` + event + `}`
}

func connectDecimal(field, scale string) string {
	return `{"field":"` + field + `","type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"` + scale + `"}}`
}

func TestTimes(t *testing.T) {
	sent := time.Date(2026, 9, 9, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]string{
		`"20260301"`: "2026-02-28T15:00:00Z", `20260301`: "2026-02-28T15:00:00Z", `"202603011905"`: "2026-03-01T10:05:00Z",
		`"20260301190000123"`: "2026-03-01T10:00:00.123Z", `1772359200123456`: "2026-03-01T10:00:00.123456Z",
		`1772359200123456789`: "2026-03-01T10:00:00.123456Z", `1.7723592E9`: "2026-03-01T10:00:00Z", `1`: "1970-01-01T00:00:01Z",
		`253402300799000`: "9999-12-31T23:59:59Z",

		`0`: "", `"0"`: "", `0.0`: "", `"00000000"`: "", `"1970-01-01T00:00:00Z"`: "", `"0001-01-01T00:00:00Z"`: "",
		`"0001-01-01T00:00:00"`: "", `"0000-00-00 00:00:00"`: "", `-62135596800000`: "",
	} {
		s := sample{value: with(cleanTime, value), zone: "Asia/Tokyo"}
		message := s.message()
		message.Time = sent
		reading := s.settings(t).Decode(message)
		if want == "" {
			testkit.Equal(t, value, []any{reading.Readable(), reading.Dated, reading.OccurredAt}, []any{true, false, sent})
		} else {
			testkit.Equal(t, value, []any{reading.Dated, reading.OccurredAt.Format(time.RFC3339Nano)}, []any{true, want})
		}
	}
}

func TestAmountsAreExact(t *testing.T) {
	settlement := with("captured", "settled")
	for value, want := range map[string]int64{
		`1.25E7`: 1_250_000_000, `"125e-2"`: 125, `-1E+2`: -10000, `9.99999999999999E12`: 999_999_999_999_999, `0.001E1`: 1, `0e999999`: 0,
	} {
		reading := sample{value: strings.Replace(settlement, "10000", value, 1), major: true}.read(t)
		testkit.Equal(t, value, []any{reading.Readable(), reading.Amount}, []any{true, want})
	}
	// The last looks like a number.
	for value, want := range map[string]int64{`"9jw="`: -2500, `"AIA="`: 128, `25.5`: 2550, `"1234"`: -2658824} {
		reading := sample{value: inConnect(strings.Replace(settlement, "10000", value, 1), connectDecimal("amount", "2")), major: true}.read(t)
		testkit.Equal(t, value, []any{reading.Readable(), reading.Amount}, []any{true, want})
	}
}

func TestAJournalsLinesFollowAUnitThatItStates(t *testing.T) {
	stated := strings.Replace(journal(1, ""), "{", `{"amount_unit":"major",`, 1)
	got := []int64{sample{value: stated}.read(t).Lines[0].Amount, sample{value: journal(1, ""), major: true}.read(t).Lines[0].Amount}
	testkit.Equal(t, "the first line, with the unit in the message and in the settings", got, []int64{500, 5})
}

// What schema 1 booked must read the same when it is read again.
func TestTheRulesOfSchema1ReadAsItDid(t *testing.T) {
	rules, err := ledger.Schema1()
	testkit.Check(t, err)
	for _, value := range []string{plus(`"amount_unit":"cents"`), plus(`"amount_unit":"each"`), with(cleanTime, `"31122026"`)} {
		s := sample{value: value, major: true}
		settings := s.settings(t)
		settings.Rules = rules
		reading := settings.Decode(s.message())
		testkit.Equal(t, value, []any{reading.Readable(), reading.Amount}, []any{true, int64(1_000_000)})
	}
}
