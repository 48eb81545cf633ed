package upgrade

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"ledger/test/testkit"
)

const token = "secret"

// site is one installation: a database, a topic, and an instance of the release or of today's binary.
type site struct {
	*testkit.World
	t       *testing.T
	role    string
	mapping string
	service *testkit.Instance
}

// install has a release migrate an empty database. The site runs that release until upgrade is called.
func install(t *testing.T, r release) *site {
	s := &site{World: testkit.NewEmptyWorld(t, 1), t: t}
	s.Binary = testkit.Released(t, r.commit)
	s.role = s.ServeAsNewRole(testkit.SharedPostgres(t))
	s.mapping = testkit.File(t, `{"types": {"Captured": "payment.captured"}}`)
	s.CreateTopic(s.downstream(), 1, nil)
	s.migrate()
	testkit.Equal(t, "the release's schema", s.schema(), r.schema)
	return s
}

// upgrade migrates with today's binary, which the site runs from then on. A running instance is left as it is.
func (s *site) upgrade(flags ...string) {
	s.Binary = ""
	s.migrate(flags...)
}

func (s *site) migrate(flags ...string) {
	s.Run(append([]string{"migrate", "--grant-to", s.role}, flags...)...).Expect(s.t, 0)
}

// schema is the version that the site's binary needs.
func (s *site) schema() int {
	return number(s.t, field(parse(s.t, s.Run("version", "--json").Expect(s.t, 0).Stdout), "schema"))
}

func (s *site) downstream() string { return s.Topic + ".booked" }

// reading is how the site reads messages in the end. Commands that read the topic must be told the same.
func (s *site) reading() []string {
	return []string{"--mapping", s.mapping, "--ignore-types=customer.*"}
}

// serve starts an instance, and waits until it has nothing to do.
func (s *site) serve(args ...string) {
	s.t.Helper()
	always := []string{"--tokens=night-shift:operator:" + token, "--publish-to=kafka:" + s.downstream()}
	s.service = s.Serve(append(always, args...)...)
	s.service.Token = token
	s.until("lag", "outbox_depth", "unpublished")
}

// servePatiently starts an instance with the final settings, under which a waiting letter outlasts the test.
func (s *site) servePatiently() { s.serve(append(s.reading(), "--retry-backoff=1h")...) }

// book publishes events, and waits until they have been read.
func (s *site) book(events ...string) {
	s.t.Helper()
	s.Publish(events...)
	s.until("lag", "outbox_depth", "unpublished")
}

// until waits for some figures of the status to be zero.
func (s *site) until(figures ...string) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprint(figures, " are 0"), func() bool {
		status := s.get("/v1/status")
		return !slices.ContainsFunc(figures, func(name string) bool { return text(status, name) != "0" })
	})
}

// rewind stops the instance, and moves the group to the start of the topic.
func (s *site) rewind() {
	s.service.Stop()
	s.Run("rewind", "--since=2000-01-01", "--note=read it all again").Expect(s.t, 0)
}

// answer is what a request or a command gave.
type answer struct {
	status  int
	headers map[string]string
	body    string
}

// request does without testkit's, which would hold a release's replies to today's OpenAPI document.
func (s *site) request(method, path, body string) answer {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.service.URL+path, strings.NewReader(body))
	testkit.Check(s.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	testkit.Check(s.t, err)
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	testkit.Check(s.t, err)
	headers := map[string]string{}
	for _, name := range []string{"Content-Type", "Ledger-Seq", "Ledger-Differences"} {
		if value := response.Header.Get(name); value != "" {
			headers[name] = value
		}
	}
	return answer{response.StatusCode, headers, string(reply)}
}

// call sends a request that must succeed, and parses the reply.
func (s *site) call(method, path, body string) any {
	s.t.Helper()
	got := s.request(method, path, body)
	if got.status >= http.StatusMultipleChoices {
		s.t.Fatalf("%s %s: status %d: %s", method, path, got.status, got.body)
	}
	return parse(s.t, got.body)
}

func (s *site) get(path string) any {
	s.t.Helper()
	return s.call(http.MethodGet, path, "")
}

// command runs the site's binary, which can reach its database, its topic and its API.
func (s *site) command(args ...string) answer {
	s.t.Helper()
	command := s.Command(args...)
	command.Env = append(command.Env, "LEDGER_URL="+s.service.URL, "LEDGER_TOKEN="+token)
	output := testkit.Run(s.t, command)
	if output.Status != 0 && output.Stdout == "" {
		s.t.Fatalf("ledger %s: status %d: %s", strings.Join(args, " "), output.Status, output.Stderr)
	}
	return answer{status: output.Status, body: output.Stdout}
}

// letters lists the letters in a state.
func (s *site) letters(state string) []any {
	return list(s.get("/v1/dlq?limit=1000&state="+state), "items")
}

// openLetter gives the id of the open letter that has an event's id.
func (s *site) openLetter(eventID string) string {
	s.t.Helper()
	for _, letter := range s.letters("open") {
		if text(letter, "event_id") == eventID {
			return text(letter, "id")
		}
	}
	s.t.Fatalf("no open letter has the event %q", eventID)
	return ""
}

// expect checks an event's outcome.
func (s *site) expect(eventID, outcome string) {
	s.t.Helper()
	testkit.Equal(s.t, "the outcome of "+eventID, text(s.get("/v1/events/"+eventID), "outcome"), outcome)
}

// verify checks the books and the topic, and that some heads are still in the journal. It gives the new head.
func (s *site) verify(heads ...string) string {
	s.t.Helper()
	args := append([]string{"verify", "--json"}, s.reading()...)
	for _, head := range heads {
		args = append(args, "--expect", head)
	}
	booksOnly := s.Command(args...)
	booksOnly.Env = slices.DeleteFunc(booksOnly.Env, func(variable string) bool {
		return strings.HasPrefix(variable, "LEDGER_KAFKA_BROKERS=")
	})
	testkit.Run(s.t, booksOnly).Expect(s.t, 0)
	verdict := parse(s.t, s.Run(args...).Expect(s.t, 0).Stdout)
	if number(s.t, field(verdict, "records")) == 0 {
		s.t.Error("verify read no records")
	}
	return text(verdict, "head")
}
