package console

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"ledger/test/testkit"
)

func TestMain(m *testing.M) { testkit.Main(m) }

const (
	tokens         = "--tokens=on-call:operator:operator-secret,finance:reader:reader-secret"
	operatorSecret = "operator-secret"
	readerSecret   = "reader-secret"
	bakery         = "liabilities:merchants:bakery"
)

func payment(id, verb, paymentID string, amount any) string {
	return fmt.Sprintf(`{"id":%q,"type":"payment.%s","payment_id":%q,"merchant_id":"bakery","currency":"USD","amount":%v}`, id, verb, paymentID, amount)
}

func capture(id string, amount any) string { return payment(id, "captured", "pay_"+id, amount) }

// serve starts a ledger that has read some events.
func serve(t *testing.T, events ...string) (*testkit.World, *testkit.Instance) {
	t.Parallel()
	w := testkit.NewWorld(t, 1)
	w.Publish(events...)
	service := w.Serve(tokens)
	service.Token = operatorSecret
	service.Drain()
	return w, service
}

// user is a browser without JavaScript.
type user struct {
	t      *testing.T
	base   string
	client *http.Client
}

func stranger(t *testing.T, service *testkit.Instance) *user {
	jar, err := cookiejar.New(nil)
	testkit.Check(t, err)
	return &user{t, service.URL, &http.Client{Jar: jar}}
}

func signedInAs(t *testing.T, service *testkit.Instance, secret string) *user {
	t.Helper()
	u := stranger(t, service)
	u.post("/sign-in", "token", secret).expect(200, "The books")
	return u
}

// seen is a reply, after any redirects.
type seen struct {
	t             *testing.T
	status        int
	header        http.Header
	address, body string
}

func (u *user) send(method, address, body string, headers ...string) seen {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), method, u.base+address, strings.NewReader(body))
	testkit.Check(u.t, err)
	request.Header.Set("Accept", "text/html")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := u.client.Do(request)
	testkit.Check(u.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	testkit.Check(u.t, err)
	return seen{u.t, response.StatusCode, response.Header, response.Request.URL.RequestURI(), string(text)}
}

func (u *user) get(address string, headers ...string) seen {
	u.t.Helper()
	return u.send(http.MethodGet, address, "", headers...)
}

func (u *user) post(address string, fields ...string) seen {
	u.t.Helper()
	form := url.Values{}
	for i := 0; i < len(fields); i += 2 {
		form.Add(fields[i], fields[i+1])
	}
	return u.send(http.MethodPost, address, form.Encode())
}

var tags = regexp.MustCompile(`<[^>]*>`)

// text is what the page says, with single spaces.
func (s seen) text() string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(strings.ReplaceAll(s.body, "<wbr>", ""), " "))), " ")
}

func (s seen) expect(status int, phrases ...string) seen {
	s.t.Helper()
	for _, phrase := range append(phrases, "") {
		if s.status != status || !strings.Contains(s.text(), phrase) {
			s.t.Fatalf("%s: wanted %d and %q, got %d and: %.3000s", s.address, status, phrase, s.status, s.text())
		}
	}
	return s
}

// all returns the first group of each match in the page's source.
func (s seen) all(pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(s.body, -1) {
		found = append(found, html.UnescapeString(match[1]))
	}
	return found
}

// field returns the value of the inputs with that name. Only one of them should have a value.
func (s seen) field(name string) string {
	return strings.Join(s.all(`<input[^>]* name="`+name+`"[^>]* value="([^"]*)"`), "")
}

// crawl opens every page that links lead to, leaving out those that only draw a chart differently.
func (u *user) crawl(starts ...string) (pages []seen) {
	u.t.Helper()
	known := map[string]bool{}
	for queue := starts; len(queue) > 0; queue = queue[1:] {
		if address := queue[0]; !known[address] && !strings.Contains(address, "span=") {
			known[address] = true
			page := u.get(address)
			pages, queue = append(pages, page), append(queue, page.all(`<a [^>]*href="(/[^"]*)"`)...)
		}
	}
	return pages
}

const script = `"'></textarea><script>alert(1)</script>`

// awkwardIDs are all valid as ids.
var awkwardIDs = []string{script, "..", "a/b", "100%", "%2F", "a?b=c#d", " padded ", "summary", "\u202eright-to-left", strings.Repeat("w", 255)}

// serveHostile starts a ledger with hostile text wherever a producer can put it.
func serveHostile(t *testing.T) *testkit.Instance {
	const megabyte = 1_000_000
	events := []string{
		fmt.Sprintf(`{"id":"meta","type":"payment.created","payment_id":"pay_meta","metadata":{%q:"\u0000 %s"}}`, script, "\xff"+strings.Repeat("m", 200_000)),
		fmt.Sprintf(`{"id":"type","type":%q,"payment_id":%[1]q}`, script),
		`{"id":"nul\u0000","type":"payment.created","payment_id":"p"}`,
		"{\"id\":\"bad\xff\",\"type\":\"payment.created\",\"payment_id\":\"\x00\"}",
		"\x00\x01\xfe" + script,
		`{"id":"` + strings.Repeat("i", megabyte) + `"}`,
		`{"id":"big","type":"payment.created","payment_id":"pay_big","metadata":{"m":"` + strings.Repeat("<", megabyte) + `"}}`,
		strings.Repeat("\xff", megabyte),
		`{"id":"long","type":"` + strings.Repeat("t", 200_000) + `"}`,
		strings.Repeat("[", 9000) + strings.Repeat("]", 9000),
		payment(script, "captured", script, 2), // a conflict
	}
	w, service := serve(t)
	for _, id := range awkwardIDs {
		w.Publish(fmt.Sprintf(`{"id":%q,"type":"payment.captured","payment_id":%[1]q,"merchant_id":%[1]q,"reference":%[1]q,"currency":"USD","amount":1000000000000000}`, id))
	}
	w.Producer = w.Client(kgo.ProducerBatchMaxBytes(2 * megabyte))
	for _, value := range events {
		w.PublishRecords(&kgo.Record{Key: []byte(script + "\x00"), Value: []byte(value), Headers: []kgo.RecordHeader{{Key: script + "\xff", Value: []byte(script)}}})
	}
	service.Drain()
	return service
}
