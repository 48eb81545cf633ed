package decode_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"ledger/internal/decode"
	"ledger/internal/ledger"
)

// seeds are the short samples of the other tests, in a fixed order.
func seeds() []sample {
	all := []sample{
		{value: journal(2, "")},
		{value: `{"id":"t","type":"transfer","from":"a","to":"b","amount":5,"currency":"USD","if_short":"reject"}`},
		{value: with("payment.captured", "payout.sent"), key: "po_1"},
		{value: with("payment.captured", "payment.imported", "fee", "unsettled")},
	}
	for _, samples := range []map[string]sample{forms, refusals} {
		for _, name := range slices.Sorted(maps.Keys(samples)) {
			if len(samples[name].value) < 1000 {
				all = append(all, samples[name])
			}
		}
	}
	return all
}

// readSoundly holds a reading to what the rest of the service relies on, whatever the message.
func readSoundly(t *testing.T, settings *decode.Settings, s sample) decode.Reading {
	r := settings.Decode(s.message())
	texts := []string{r.ID, r.Source, r.Type, r.Subject.ID, r.MerchantID, r.Processor, r.Currency, r.Reference, r.Text("from"), r.Text("to"), string(r.IfShort)}
	for _, line := range r.Lines {
		texts = append(texts, line.Account, line.Currency)
	}
	if r.Refusal != nil {
		texts = append(texts, r.Refusal.Message)
	}
	for _, text := range texts {
		if !utf8.ValidString(text) || strings.Contains(text, "\x00") || len(text) > 2000 {
			t.Fatalf("%#v gives text that Postgres cannot store or index: %q", s, text)
		}
	}
	if r.Readable() && (r.ID == "" || settings.Rules.Types[r.Type] == nil) || max(r.Amount, -r.Amount, r.Fee, -r.Fee) > ledger.MaxAmount {
		t.Fatalf("%#v reads as %+v", s, r)
	}
	return r
}

func mutate(random *rand.Rand, text, other string) string {
	pieces := []string{`"`, `\`, "{", "}", "[", "]", ",", ":", ".", "-", " ", "0", "null", "\x00", "\xff", "é", `\u0000`, `\ud800`, "99999999999999999999"}
	from := random.IntN(len(text) + 1)
	to := min(from+random.IntN(4), len(text))
	switch random.IntN(4) {
	case 0:
		return text[:from] + text[to:]
	case 1:
		start := random.IntN(len(other) + 1)
		return text[:from] + other[start:min(start+random.IntN(40), len(other))] + text[to:]
	}
	return text[:from] + pieces[random.IntN(len(pieces))] + text[to:]
}

func TestSeededMutationsAreReadSoundly(t *testing.T) {
	random, all, readable := rand.New(rand.NewPCG(4, 4)), seeds(), 0
	for _, seed := range all {
		settings := seed.settings(t)
		for range 1500 {
			s, other := seed, all[random.IntN(len(all))]
			for range 1 + random.IntN(3) {
				part := []*string{&s.value, &s.value, &s.key, &s.headers}[random.IntN(4)]
				*part = mutate(random, *part, other.value)
			}
			if reading := readSoundly(t, settings, s); reading.Readable() {
				readable++
			}
		}
	}
	if readable < 10_000 {
		t.Errorf("only %d mutations were readable, so few reached the fields", readable)
	}
}

func FuzzDecode(f *testing.F) {
	for _, s := range seeds() {
		f.Add(s.key, s.value, s.headers)
	}
	plain, mapped := sample{}.settings(f), sample{mapping: theirMapping, major: true}.settings(f)
	f.Fuzz(func(t *testing.T, key, value, headers string) {
		s := sample{key: key, value: value, headers: headers}
		readSoundly(t, plain, s)
		readSoundly(t, mapped, s)
	})
}
