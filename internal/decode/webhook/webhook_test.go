package webhook_test

import (
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"ledger/internal/decode/webhook"
	"ledger/test/testkit"
)

// signed is what testdata/sign.py made with the processors' own libraries.
type signed struct {
	StripeSecret, AdyenKey, Stripe, StripeHeader, Adyen, AdyenNotice, AdyenHeader string
	SignedAt                                                                      int64
}

func load(t *testing.T) (s signed) {
	text, err := os.ReadFile("testdata/signed.json")
	testkit.Check(t, err)
	testkit.Check(t, json.Unmarshal(text, &s))
	return s
}

func expect(t *testing.T, name string, err error, phrase string) {
	t.Helper()
	if (err == nil) != (phrase == "") || err != nil && !strings.Contains(err.Error(), phrase) {
		t.Errorf("%s: wanted %q, got %v", name, phrase, err)
	}
}

func TestStripesSignature(t *testing.T) {
	s := load(t)
	for name, c := range map[string]struct {
		secrets, header, body string
		age                   time.Duration
		refusal               string
	}{
		"as signed":             {s.StripeSecret, s.StripeHeader, s.Stripe, 5 * time.Minute, ""},
		"our rotation":          {"whsec_new, " + s.StripeSecret, s.StripeHeader, s.Stripe, 0, ""},
		"their rotation":        {s.StripeSecret, strings.Replace(s.StripeHeader, ",", ",v1=00ff,v0=zz,", 1), s.Stripe, 0, ""},
		"another secret":        {"whsec_new", s.StripeHeader, s.Stripe, 0, "wrong"},
		"another body":          {s.StripeSecret, s.StripeHeader, s.Stripe + " ", 0, "wrong"},
		"another time":          {s.StripeSecret, s.StripeHeader + ",t=1780000400", s.Stripe, 400 * time.Second, "wrong"},
		"half of the signature": {s.StripeSecret, s.StripeHeader[:len(s.StripeHeader)-32], s.Stripe, 0, "wrong"},
		"an older scheme":       {s.StripeSecret, strings.Replace(s.StripeHeader, "v1", "v0", 1), s.Stripe, 0, "lacks"},
		"no header":             {s.StripeSecret, "", s.Stripe, 0, "missing"},
		"old":                   {s.StripeSecret, s.StripeHeader, s.Stripe, 301 * time.Second, "5 minutes"},
		"from the future":       {s.StripeSecret, s.StripeHeader, s.Stripe, -301 * time.Second, "5 minutes"},
	} {
		verify, err := webhook.Stripe(c.secrets)
		testkit.Check(t, err)
		expect(t, name, verify(http.Header{"Stripe-Signature": {c.header}}, []byte(c.body), time.Unix(s.SignedAt, 0).Add(c.age)), c.refusal)
	}
}

func TestAdyensSignature(t *testing.T) {
	s := load(t)
	edited := func(old, changed string) string {
		testkit.Equal(t, "has "+old, strings.Contains(s.Adyen, old), true)
		return strings.Replace(s.Adyen, old, changed, 1)
	}
	for name, c := range map[string]struct{ keys, header, body, refusal string }{
		"as signed":                {s.AdyenKey, "", s.Adyen, ""},
		"a rotation":               {"ABCD\n" + strings.ToLower(s.AdyenKey), "", s.Adyen, ""},
		"a notice":                 {s.AdyenKey, s.AdyenHeader, s.AdyenNotice, ""},
		"another key":              {"ABCD", "", s.Adyen, "wrong"},
		"the second item changed":  {s.AdyenKey, "", edited(`"value": 800`, `"value": 8000`), "wrong"},
		"an item that is unsigned": {s.AdyenKey, "", edited(`[`, `[{"NotificationRequestItem":{}},`), "no signature"},
		"a repeated name":          {s.AdyenKey, "", edited(`"value": 800`, `"value": 8000, "value": 800`), "JSON"},
		"a separator moved":        {s.AdyenKey, "", edited(`"Shop", "merchantReference": "caf\u00e9:`, `"Shop:caf\u00e9", "merchantReference": "`), "wrong"},
		"no items":                 {s.AdyenKey, "", `{"live":"true","notificationItems":[]}`, "no signature"},
		"another notice":           {s.AdyenKey, s.AdyenHeader, s.AdyenNotice + " ", "wrong"},
		"a form":                   {s.AdyenKey, "", "eventCode=CAPTURE", "JSON"},
	} {
		verify, err := webhook.Adyen(c.keys)
		testkit.Check(t, err)
		expect(t, name, verify(http.Header{"Hmacsignature": {c.header}}, []byte(c.body), time.Now()), c.refusal)
	}
}

func TestAWrongKindOfSecretIsRefusedAndNotShown(t *testing.T) {
	for _, secrets := range []string{" , ", "sk_live_hunter2", "whsec_one,hunter2"} {
		for _, verifier := range []func(string) (webhook.Verifier, error){webhook.Stripe, webhook.Adyen} {
			if _, err := verifier(secrets); err == nil || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("%q: %v", secrets, err)
			}
		}
	}
}
