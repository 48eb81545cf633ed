package decode

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// Unread is something in a message, or in the mapping, that looks as if it should book money and does not.
type Unread struct {
	Cause UnreadCause
	Field string
	Type  string // of the event; empty for Unmatched
}

// UnreadCause is why a field is passed over.
type UnreadCause string

// The causes.
const (
	NotOfType UnreadCause = "not_of_type" // other types read it
	NotBooked UnreadCause = "not_booked"  // it is stored with the event, and is in no line or total
	Unknown   UnreadCause = "unknown"     // no type reads it
	Unmatched UnreadCause = "unmatched"   // the mapping looks for it where the message has nothing
)

// moneyNames and moneyEndings are the folded names that suggest money, in a field that no type has.
var (
	moneyNames   = []string{"splits", "tax", "tip", "discount", "surcharge", "commission", "net", "gross"}
	moneyEndings = []string{"amount", "fee", "fees", "cents", "minor"}
)

// Label names the field from a bounded set of names: any that only a producer has chosen is "other".
func (u Unread) Label() string {
	if u.Cause != Unknown {
		return u.Field
	}
	if name := string(fold(nil, u.Field)); slices.Contains(moneyNames, name) {
		return name
	}
	return "other"
}

// maxUnknown bounds how many of those are noted for one message.
const maxUnknown = 4

func looksLikeMoney(folded []byte) bool {
	return slices.Contains(moneyNames, string(folded)) || bytes.HasPrefix(folded, []byte("amount")) ||
		slices.ContainsFunc(moneyEndings, func(ending string) bool { return bytes.HasSuffix(folded, []byte(ending)) })
}

// saysAnything is false for the values that producers send in place of none.
func saysAnything(value jsontext.Value) bool {
	text := rawjson.Unquote(value)
	return len(bytes.Trim(text, "0.-[]{} ")) > 0 && string(text) != "null" && string(text) != "false"
}

// unread lists what a message that was read as an event has beside that event.
func (r *reader) unread(e *ledger.Event, rule *ledger.Type) (unread []Unread) {
	if e.Fee != 0 && !rule.BooksFee(&e.Content) {
		unread = append(unread, Unread{NotBooked, "fee", e.Type})
	}
	for i := range r.count {
		if s := r.at(i); !reads(rule, s.field) && r.isAboutMoney(s.field, rule) && saysAnything(s.value) && !r.mapsFrom(string(s.field)) {
			unread = append(unread, Unread{NotOfType, string(s.field), e.Type})
		}
	}
	for _, name := range r.unknown {
		if !r.mapsFrom(name) {
			unread = append(unread, Unread{Unknown, name, e.Type})
		}
	}
	return unread
}

func reads(rule *ledger.Type, f field) bool {
	return rule.Field(string(f)) != nil || rule.Kind != nil && string(f) == rule.Kind.IDField() ||
		f == ifShort && len(rule.IfShort) > 0 || f == currencyCode
}

// isAboutMoney is also true of a subject's id on an event that counts in the totals of no subject.
func (r *reader) isAboutMoney(f field, rule *ledger.Type) bool {
	rules := r.settings.Rules
	if f == ifShort || rules.MoneyFields[string(f)] {
		return true
	}
	return (rule.Kind == nil || rule.Kind.ScopeOnly) &&
		slices.ContainsFunc(rules.Kinds, func(k *ledger.Kind) bool { return !k.ScopeOnly && k.IDField() == string(f) })
}

// mapsFrom reports whether the mapping reads a member of the body, or something inside it.
func (r *reader) mapsFrom(name string) bool {
	for _, place := range r.settings.Mapping.places {
		for step := range jsontext.Pointer(place).Tokens() {
			if bytes.Equal(fold(nil, step), fold(nil, name)) {
				return true
			}
		}
	}
	return false
}

// Tally counts what messages left unread. The zero Tally is ready to use.
type Tally struct {
	Messages int
	counts   map[Unread]int
}

// maxTallied bounds a tally, since producers choose the names of unknown fields.
const maxTallied = 1000

// Add counts a message.
func (t *Tally) Add(reading *Reading) {
	if reading.Ignored {
		return
	}
	t.Messages++
	for _, unread := range reading.Unread {
		t.add(unread, 1)
	}
}

func (t *Tally) add(unread Unread, count int) {
	if t.counts == nil {
		t.counts = map[Unread]int{}
	}
	if len(t.counts) < maxTallied || t.counts[unread] > 0 || unread.Cause != Unknown {
		t.counts[unread] += count
	}
}

// Merge adds another tally's messages.
func (t *Tally) Merge(other Tally) {
	t.Messages += other.Messages
	for unread, count := range other.counts {
		t.add(unread, count)
	}
}

// Finding is a count of one thing that was left unread.
type Finding struct {
	Unread
	Count int
}

// Findings lists the counts, the largest first. A mapped place is listed only if no message had anything there.
func (t *Tally) Findings() (findings []Finding) {
	for unread, count := range t.counts {
		if unread.Cause != Unmatched || count == t.Messages {
			findings = append(findings, Finding{unread, count})
		}
	}
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(b.Count-a.Count, strings.Compare(a.Field, b.Field), strings.Compare(a.Type, b.Type), cmp.Compare(a.Cause, b.Cause))
	})
	return findings
}
