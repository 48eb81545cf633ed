package ledger

import (
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
)

// postWithDefaults starts again whenever a line puts a default into the content, which earlier expressions did not see.
func (s *scope) postWithDefaults() {
	for s.defaulted = true; s.defaulted; s.post() {
		s.defaulted, s.refusal = false, nil
	}
}

// post computes the event's lines. They depend only on the event and its inputs.
func (s *scope) post() {
	if s.rule.split != "" && s.divide() {
		s.postParts()
	} else {
		s.postWhole()
	}
}

func (s *scope) postWhole() {
	s.lets = slices.Grow(s.lets[:0], len(s.rule.lets))
	for _, let := range s.rule.lets {
		s.lets = append(s.lets, s.evaluate(let))
	}
	if s.rule.isZero(&wholeOf(s).Content) {
		return
	}
	s.Lines, s.madeBy = nil, s.madeByBuffer[:0]
	s.eachLine(func(rule *lineRule) {
		if !s.holds(rule.when) {
			return
		}
		amount := s.amount(rule.amount)
		for i := range rule.first {
			taken := max(min(amount, s.number(rule.first[i].upTo)), 0)
			s.addLine(&rule.first[i], taken)
			amount -= taken
		}
		s.addLine(rule, amount)
	})
	if s.rule.movesMoney && s.Content.Currency == "" && s.rule.Kind != nil {
		s.refuse(OutOfOrder, "no currency is known for %s: send currency in this or an earlier event", s.subject())
	}
	s.Lines = append(s.Lines, s.Content.Lines...)
	s.checkBalance()
}

func (s *scope) addLine(rule *lineRule, amount int64) {
	line := Line{Account: s.account(&rule.account, amount != 0), Currency: s.currency(rule), Amount: rule.sign * amount}
	if amount == 0 {
		return
	}
	if line.Currency == "" && rule.currency != nil {
		s.refuse(Invalid, "%s is missing: a line of %d is in that currency", rule.currency.text, amount)
	}
	if s.Lines == nil {
		s.Lines = make([]Line, 0, len(s.rule.lines))
	}
	s.Lines, s.madeBy = append(s.Lines, line), append(s.madeBy, rule)
}

// eachAccount is eachLine that also visits the accounts which take their share of a line first.
func (s *scope) eachAccount(visit func(*lineRule)) {
	s.eachLine(func(rule *lineRule) {
		for i := range rule.first {
			visit(&rule.first[i])
		}
		visit(rule)
	})
}

// eachLine visits each rule for a line, once for every item if it has a list.
func (s *scope) eachLine(visit func(*lineRule)) {
	for i := range s.rule.lines {
		rule := &s.rule.lines[i]
		if rule.each == "" {
			visit(rule)
			continue
		}
		for s.index, s.item = range s.Content.List(rule.each) {
			visit(rule)
		}
	}
}

func (s *scope) currency(rule *lineRule) string {
	if rule.currency == nil {
		return s.Content.Currency
	}
	return s.text(rule.currency)
}

// account names an account, or refuses the event if a placeholder has no value. A field that the subject keeps is
// needed even for a line of zero, so that whether an event waits does not depend on its amounts.
func (s *scope) account(use *accountUse, needed bool) string {
	var buffer [4]string
	values := buffer[:0]
	for i, argument := range use.arguments {
		value, placeholder := argument.text(s), use.placeholders[i]
		kept := s.rule.kept(argument.name)
		if value == "" && kept != nil && kept.fallback != nil && !s.recounting {
			value = s.text(kept.fallback)
			s.Content.SetText(kept.Name, value)
			s.defaulted = s.defaulted || value != ""
		}
		switch {
		case value == "" && placeholder.optional:
		case value == "" && kept != nil:
			s.refuse(OutOfOrder, "no %s is known for %s: send %s in this or an earlier event%s",
				strings.TrimSuffix(kept.Name, "_id"), s.subject(), kept.Name, kept.hint)
		case !needed:
		case value == "":
			s.refuse(Invalid, "%s is missing: it names the account %s", argument.name, use.Pattern)
		case strings.Contains(value, ":") && (!use.nests || i < len(use.arguments)-1):
			s.refuse(Invalid, "%s is %q: with a colon it could name another account than %s", argument.name, value, use.Pattern)
		}
		values = append(values, value)
	}
	if !needed {
		return ""
	}
	name := use.Name(values...)
	if len(name) > MaxAccountBytes {
		s.refuse(TooLarge, "the account %s would have %d bytes: the limit is %d", use.Pattern, len(name), MaxAccountBytes)
	}
	return name
}

// knownAccount names an account as far as the event says, and refuses nothing.
func (s *scope) knownAccount(use *accountUse) string {
	refusal := s.refusal
	name := s.account(use, true)
	s.refusal = refusal
	return name
}

// checkBalance holds the lines to summing to zero in each currency.
func (s *scope) checkBalance() {
	var buffer [2]Line
	sums, moved := buffer[:0], int64(0)
	for _, line := range s.Lines {
		if moved += max(line.Amount, -line.Amount); moved > 2*MaxTotal {
			s.fail(s.rule.place, "its lines come to more than 10^18")
			return
		}
		at := slices.IndexFunc(sums, func(sum Line) bool { return sum.Currency == line.Currency })
		if at < 0 {
			at, sums = len(sums), append(sums, Line{Currency: line.Currency})
		}
		sums[at].Amount += line.Amount
	}
	for _, sum := range sums {
		if sum.Amount != 0 {
			s.fail(s.rule.place, "its lines do not balance: debits less credits are %s", s.rule.rules.Assets.Money(sum.Amount, sum.Currency))
		}
	}
}

// Touches lists the accounts that an unbooked event is known to concern. Its content may be incomplete.
func (t *Type) Touches(c Content) []string {
	if t == nil {
		return []string{}
	}
	if c.Amount == 0 {
		c.Amount = 1 // an unreadable amount would still go to the same accounts
	}
	s := &scope{rule: t, Booking: Booking{Content: c}, event: new(Event), recounting: true}
	var accounts []string
	for _, s := range s.withListedParts() {
		accounts = append(accounts, t.rules.Merchant().Name(s.Content.MerchantID))
		s.eachAccount(func(rule *lineRule) {
			// An amount that depends on more than the event may be anything.
			if rule.amount.beyondEvent || s.evaluate(rule.amount) != types.IntZero {
				accounts = append(accounts, s.knownAccount(&rule.account))
			}
		})
	}
	for _, line := range c.Lines {
		accounts = append(accounts, line.Account)
	}
	slices.Sort(accounts)
	return slices.DeleteFunc(slices.Compact(accounts), func(name string) bool { return name == "" || len(name) > MaxAccountBytes })
}

// ReadsFunds reports whether an event of this type is likely to ask for any balance.
func (t *Type) ReadsFunds() bool {
	for i := range t.lines {
		if t.lines[i].guarded() || slices.ContainsFunc(t.lines[i].first, func(first lineRule) bool { return first.guarded() }) {
			return true
		}
	}
	return len(t.funds) > 0
}

func (rule *lineRule) guarded() bool { return rule.guard || rule.account.Guarded }

// LikelyFunds lists the balances that deciding an event will probably ask for, so that they can be read together.
func (t *Type) LikelyFunds(e *Event, held *Fields) (keys []BalanceKey) {
	s := &scope{rule: t, Booking: Booking{Content: t.Complete(e.Content, held)}, event: e, recounting: true}
	for _, s := range s.withListedParts() {
		for i := range t.funds {
			keys = append(keys, BalanceKey{s.knownAccount(&t.funds[i]), s.Content.Currency})
		}
		s.eachAccount(func(rule *lineRule) {
			if lowers := DebitNormal(rule.account.Pattern) == (rule.sign < 0); lowers && rule.guarded() {
				keys = append(keys, BalanceKey{s.knownAccount(&rule.account), s.currency(rule)})
			}
		})
	}
	return slices.DeleteFunc(keys, func(key BalanceKey) bool { return key.Account == "" })
}
