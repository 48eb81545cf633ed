package upgrade

import (
	"encoding/json"
	"slices"
	"strings"

	"ledger/test/testkit"
)

// recordCommands runs the commands that change nothing.
func (r *recording) recordCommands() {
	report, changed := testkit.File(r.t, settlementReport), r.openLetter("changed")
	for _, args := range [][]string{
		{"balance"},
		{"balance", "liabilities:merchants:cafe", "--effective-at", closedAt, "--through-seq", closedSeq},
		{"payment", "full"},
		{"payment", "payout", "--payout"},
		{"status"},
		append([]string{"verify"}, r.reading()...),
		{"reconcile", report, "--from=2020-03-01", "--to=2020-03-31"},
		{"unsettled", "--for=0", "--limit=5"},
		{"late", "--effective-at", closedAt, "--through-seq", closedSeq},
		{"dlq", "show", changed},
		{"dlq", "job", "1"},
		{"dlq", "job", "2"},
		{"dlq", "audit"},
		{"gaps", "list", "--acknowledged"},
	} {
		r.run(nil, append(args, "--json")...)
	}
	r.run(looseTime, "dlq", "list", "--limit=0", "--json")
	r.run(looseDryRun, "dlq", "replay", changed, "--dry-run", "--json")
	r.run(looseCheck, append([]string{"check", "--json"}, r.reading()...)...)
	r.run(looseVersion, "version", "--json")
	r.run(nil, "export", "journal", "--format=hledger") // it refuses --json
	r.run(nil, "reconcile", report, "--emit")
	r.add("ledger doctor --json", looseDoctor, r.doctor)
}

// doctor gives the findings by name, so that a new check is a new field.
func (s *site) doctor() answer {
	got := s.command("doctor", "--json")
	findings := map[string]any{}
	for _, finding := range list(parse(s.t, got.body), "items") {
		if text(finding, "check") == "unclean.leader.election.enable" {
			continue // this broker does not show it, which the release wrongly took for "off"
		}
		findings[text(finding, "subject")+" "+text(finding, "check")] = finding
	}
	body, err := json.Marshal(findings)
	testkit.Check(s.t, err)
	return answer{status: got.status, body: string(body)}
}

// planRewind needs a group without members.
func (s *site) planRewind() answer {
	return s.command("rewind", "--since=2000-01-01", "--dry-run", "--json")
}

// runWrites runs the commands that cannot be asked twice, on letters whose ids begin with prefix.
func (s *site) runWrites(prefix string) map[string]answer {
	junk, fixable := prefix+"-junk", prefix+"-fixable"
	s.book(payment(junk, "captured", junk, 0.5), payment(fixable, "captured", fixable, 0.5))
	junkID, fixed := s.openLetter(junk), testkit.File(s.t, payment(fixable, "captured", fixable, 50))
	answers := map[string]answer{}
	for _, c := range [][2]string{
		{"dlq replay --dry-run", "--payment-id=" + junk},
		{"dlq note", junkID},
		{"dlq discard", junkID},
		{"dlq redact", junkID},
		{"dlq replay", s.openLetter(fixable) + " --event " + fixed},
		{"gaps acknowledge", "1"},
	} {
		answers["ledger "+c[0]+" --json"] = s.command(append(strings.Fields(c[0]+" "+c[1]), "--note=why", "--json")...)
	}
	s.until("outbox_depth", "unpublished")
	return answers
}

// checkEveryCommandIsRun fails when a release brings a command with --json that this file does not know.
func (r *recording) checkEveryCommandIsRun(flags []string, writes map[string]answer) {
	run := []string{"ledger rewind"}
	for _, q := range r.questions {
		run = append(run, q.name)
	}
	for name := range writes {
		run = append(run, name)
	}
	for _, flag := range flags {
		command, hasJSON := strings.CutSuffix(flag, " --json")
		if hasJSON && !slices.ContainsFunc(run, func(name string) bool { return strings.HasPrefix(name+" ", command+" ") }) {
			r.t.Errorf("%s is not recorded", flag)
		}
	}
}
