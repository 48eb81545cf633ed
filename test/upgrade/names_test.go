package upgrade

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"ledger/test/testkit"
)

// Wrapped lines of help are indented further than commands and flags are.
var (
	helpCommand  = regexp.MustCompile(`(?m)^  ([a-z]+(?: [a-z]+)*)(?: \(\w+\))?  `)
	helpFlag     = regexp.MustCompile(`(?m)^ {2,6}(?:(-\w), )?(--[\w-]+)`)
	helpVariable = regexp.MustCompile(`\$LEDGER_\w+`)
)

// flags lists a command, its flags and their variables, and the same for each command below it.
func (s *site) flags(command ...string) []string {
	help := s.Run(append(slices.Clone(command), "--help")...).Expect(s.t, 0).Stdout
	name := strings.Join(append([]string{"ledger"}, command...), " ")
	names := []string{name}
	for _, flag := range helpFlag.FindAllStringSubmatch(help, -1) {
		names = append(names, name+" "+flag[2], strings.TrimSpace(name+" "+flag[1]))
	}
	for _, variable := range helpVariable.FindAllString(help, -1) {
		names = append(names, name+" "+variable)
	}
	for _, below := range helpCommand.FindAllStringSubmatch(help, -1) {
		words := strings.Fields(below[1])
		names = append(names, s.flags(append(slices.Clone(command), words[len(words)-1])...)...)
	}
	return names
}

var metricLabel = regexp.MustCompile(`[{,](\w+)="`)

// metrics lists the type of each metric, and the name of each series with each of its labels.
func (s *site) metrics(instance *testkit.Instance) (names []string) {
	scrape, err := instance.Bytes(s.t.Context(), http.MethodGet, "/metrics", nil, nil)
	testkit.Check(s.t, err)
	for line := range strings.Lines(string(scrape)) {
		if strings.HasPrefix(line, "# TYPE ") {
			names = append(names, strings.TrimSpace(line))
		} else if !strings.HasPrefix(line, "#") {
			name := line[:strings.IndexAny(line, "{ ")]
			for _, label := range metricLabel.FindAllStringSubmatch(line, -1) {
				names = append(names, name+"{"+label[1]+"}")
			}
		}
	}
	return names
}

// relayMetrics are those of `ledger relay`, on an empty table in a producer's database.
func (s *site) relayMetrics() (names []string) {
	producer := testkit.EmptyDatabase(s.t, testkit.SharedPostgres(s.t))
	relay := testkit.Start(s.t, s.Command("relay", "--init", "--database-url", producer.URL))
	testkit.Eventually(s.t, "the relay has read its table", func() bool {
		scrape, err := relay.Bytes(s.t.Context(), http.MethodGet, "/metrics", nil, nil)
		return err == nil && strings.Contains(string(scrape), "\nledger_outbox_depth")
	})
	names = s.metrics(relay)
	relay.Stop()
	return names
}

// gone lists the released names that today lacks.
func gone(released, today []string) (lacking []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(released))) {
		if !slices.Contains(today, name) {
			lacking = append(lacking, name+" is gone")
		}
	}
	return lacking
}
