package console

import (
	"context"
	"crypto/rand"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"ledger/test/testkit"
)

func needsBrowser(t *testing.T) {
	if os.Getenv("LEDGER_TEST_BROWSER") == "" {
		t.Skip("make test-browser runs this in Chromium")
	}
}

// tab is a headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// openTab signs in as the operator. Its test fails if a page throws, or breaks the content security policy.
func openTab(t *testing.T, service *testkit.Instance) tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.Flag("disable-quic", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-back-forward-cache", true)) // Back must work without, since a browser may drop a page
	ctx, cancel := context.WithTimeout(context.Background(), testkit.Patience)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages := chromedp.Console(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Error(message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		closeBrowser()
		cancel()
		<-watched
	})
	b := tab{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(service.URL))
	b.leave(chromedp.SendKeys(chromedp.CSS("[name=token]"), operatorSecret+"\r"))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testkit.Check(b.t, chromedp.Do(b.ctx, steps...))
}

// leave runs steps that navigate to another page, and waits until that is loaded.
func (b tab) leave(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.navigate(func() { b.do(steps...) })
}

func (b tab) back() {
	b.t.Helper()
	b.navigate(func() { ask(b, chromedp.Evaluate[int](`setTimeout(() => history.back())`)) })
}

func (b tab) navigate(away func()) {
	b.t.Helper()
	mark := rand.Text()
	ask(b, chromedp.Evaluate[string](fmt.Sprintf(`window.left = %q`, mark)))
	away()
	loaded := chromedp.Evaluate[bool](fmt.Sprintf(`window.left != %q && document.readyState == "complete"`, mark))
	testkit.Eventually(b.t, "the next page is loaded", func() bool {
		testkit.Check(b.t, b.ctx.Err())
		is, _ := chromedp.Run(b.ctx, loaded) // between two pages there is none to ask
		return is
	})
}

func ask[T any](b tab, action chromedp.Action[T]) T {
	b.t.Helper()
	answer, err := chromedp.Run(b.ctx, action)
	testkit.Check(b.t, err)
	return answer
}

// expect waits until the page is loaded and an element of it says the phrase. Some pages reload themselves while work
// is under way, so it reads in one step and holds on to no element.
func (b tab) expect(selector chromedp.CSS, phrase string) {
	b.t.Helper()
	read := chromedp.Evaluate[string](fmt.Sprintf(
		`document.readyState == "complete" ? document.querySelector(%q).innerText : ""`, selector))
	var said string
	testkit.Eventually(b.t, fmt.Sprintf("%s says %q", selector, phrase), func() bool {
		text, err := chromedp.Run(b.ctx, read)
		if b.ctx.Err() != nil {
			b.t.Fatalf("%s does not say %q, but: %.2000s", selector, phrase, said)
		}
		if err == nil {
			said = strings.Join(strings.Fields(text), " ")
		}
		return strings.Contains(said, phrase)
	})
}

func click(selector chromedp.CSS) chromedp.Action[chromedp.Void] { return chromedp.Click(selector) }

func TestAnOperatorFixesADeadLetterInTheBrowser(t *testing.T) {
	needsBrowser(t)
	_, service := serve(t, capture("e1", 100000), "not JSON", capture("e2", 19.99))
	b := openTab(t, service)
	b.expect("h1", "The books need attention")
	// chromedp types a key's character even if the page handled that key, so the box is then filled again.
	b.do(chromedp.KeyEvent("/"), chromedp.SetValue(chromedp.CSS("#search:focus"), "bakery"))
	b.leave(chromedp.KeyEvent("\r"))
	b.expect(".balances", "1,000.00")

	b.leave(click(`nav a[href="/letters"]`))
	b.leave(chromedp.KeyEvent("jjkj\r"))
	b.expect(".error", "amount is 19.99")
	editor := chromedp.CSS("textarea")
	b.do(chromedp.SetValue(editor, strings.Replace(ask(b, chromedp.Value(editor)), "19.99", "1999", 1)),
		chromedp.SendKeys(chromedp.CSS("#correct [name=note]"), "sent in dollars"))
	b.leave(click("#preview"))
	b.expect("#balances", bakery+" 1,000.00 USD +19.99 USD 1,019.99 USD")
	testkit.Equal(t, "after the preview", service.Balances()[bakery+" USD"], int64(100000))

	b.do(chromedp.SendKeys(editor, " "), chromedp.WaitVisible(chromedp.CSS("#replay:disabled + #stale")))
	b.leave(click("#preview"))
	b.leave(chromedp.SendKeys(chromedp.CSS("#correct [name=note]"), "\r"))
	b.expect("#result", "Nothing has been booked")
	b.leave(click("#replay"))
	b.expect("h1", "e2 resolved corrected")
	b.expect(".timeline", "replay by on-call applied")
	b.leave(click(`#booked a[href*="bakery"]`))
	b.expect(".balances", "1,019.99")
	testkit.Equal(t, "after the replay", service.Balances()[bakery+" USD"], int64(101999))
}

func TestHostileTextStaysTextAndFitsAPhone(t *testing.T) {
	needsBrowser(t)
	service := serveHostile(t)
	b := openTab(t, service)
	addresses := []string{"/", "/letters", "/accounts", "/unsettled", "/event?id=meta", "/periods", "/periods/2026-03", "/journal", "/reports/ageing"}
	for _, letter := range service.Letters() {
		addresses = append(addresses, letterLink(letter.ID))
	}
	for _, id := range []string{strings.Repeat("w", 255), "..", script} {
		addresses = append(addresses, link("/search", "q", id), link("/account", "name", "liabilities:merchants:"+id), link("/payment", "id", id))
	}
	b.do(chromedp.EmulateViewport(360, 740))
	for _, address := range addresses {
		b.do(chromedp.Navigate(service.URL + address))
		testkit.Equal(t, address+": scripts, problems, pixels too wide", ask(b, chromedp.Evaluate[[]int](`
			document.querySelectorAll("details").forEach((details) => { details.open = true });
			[document.scripts.length, document.querySelectorAll("[role=alert]").length, Math.max(0, document.documentElement.scrollWidth - innerWidth)]`)),
			[]int{1, 0, 0})
	}
	b.expect("h1", script)
}
