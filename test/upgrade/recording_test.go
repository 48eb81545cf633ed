package upgrade

import (
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
)

// These are all the values that are not compared. Their fields must still be there. Of help, metrics and the OpenAPI
// document, only the names are compared.
var (
	// looseCursor holds in every reply. A cursor is opaque, and the release's own are given to today's binary.
	looseCursor = []string{"next"}
	// looseTime is the time of asking, in a summary of letters.
	looseTime = []string{"as_of"}
	// looseProblem is the wording of an error reply. Its status is compared.
	looseProblem = []string{"detail"}
	// looseDryRun is the time of asking, and the wording of a new refusal. The errors that letters hold are compared.
	looseDryRun = []string{"booked_at", "error"}
	// looseCheck is the advice and the wording of `ledger check`.
	looseCheck = []string{"mend", "error"}
	// looseDoctor is the advice of `ledger doctor`, and what it found, which names the schema's version.
	looseDoctor = []string{"mend", "risk", "found"}
	// looseVersion differs between any two binaries.
	looseVersion = []string{"version", "schema", "go"}
	// looseWrite tells apart two letters, or two jobs, that each binary made for itself in the same way.
	looseWrite = []string{
		"id", "target", "event_id", "payment_id", "letter_id", "offset", "text", "error", "seq", "before", "after",
		"at", "received_at", "dead_at", "closed_at", "booked_at", "occurred_at", "started_at", "finished_at",
	}
)

// question is a request or a command that changes nothing, with what the release answered.
type question struct {
	name     string
	ask      func() answer
	loose    []string
	released answer
}

// recording holds questions to a site, to be asked again when it runs another binary.
type recording struct {
	*site
	questions []question
}

func (r *recording) add(name string, loose []string, ask func() answer) answer {
	q := question{name, ask, loose, ask()}
	r.questions = append(r.questions, q)
	return q.released
}

// http records a request, which must get a status.
func (r *recording) http(want int, method, path, body string, loose ...string) answer {
	r.t.Helper()
	got := r.add(method+" "+path, loose, func() answer { return r.request(method, path, body) })
	if got.status != want {
		r.t.Fatalf("%s %s: the release gave status %d, not %d: %s", method, path, got.status, want, got.body)
	}
	return got
}

func (r *recording) read(path string, loose ...string) answer {
	r.t.Helper()
	return r.http(http.StatusOK, http.MethodGet, path, "", loose...)
}

func (r *recording) run(loose []string, args ...string) {
	r.add("ledger "+strings.Join(args, " "), loose, func() answer { return r.command(args...) })
}

// askAgain lists what the site now answers differently.
func (r *recording) askAgain() (differences []string) {
	for _, q := range r.questions {
		differences = append(differences, r.compare(q.name, q.released, q.ask(), q.loose)...)
	}
	return differences
}

// compare holds JSON to the rule of broken, and anything else to its bytes.
func (s *site) compare(name string, released, today answer, loose []string) []string {
	if difference := cmp.Diff([]any{released.status, released.headers}, []any{today.status, today.headers}); difference != "" {
		return []string{name + ": status and headers (-released +today):\n" + difference + today.body}
	}
	contentType, fromAPI := released.headers["Content-Type"]
	if strings.Contains(contentType, "json") || !fromAPI && strings.Contains(name, "--json") {
		return broken(name+": ", parse(s.t, released.body), parse(s.t, today.body), slices.Concat(loose, looseCursor))
	}
	if difference := cmp.Diff(released.body, today.body); difference != "" {
		return []string{name + " (-released +today):\n" + difference}
	}
	return nil
}
