package ledger

import (
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"go.yaml.in/yaml/v4"
)

var (
	typeOptions = []string{
		"of", "fields", "currency", "once", "after", "let", "lines", "totals", "caps", "if_short", "moves_money", "counts_as",
		"role", "key", "once_per", "undoes", "contradicts", "fixes", "mirrors", "split", "cancels", "automatic",
	}
	typeSyntax    = regexp.MustCompile(`^[a-z][a-z0-9_.-]{0,99}$`)
	accountSyntax = regexp.MustCompile(`^(\w+)\s*(?:\((.*)\))?$`)
)

// eventType declares a type. What it returns compiles the rest, once every type is declared.
func (c *compiler) eventType(p pair) (finish func()) {
	if !typeSyntax.MatchString(p.key.Value) {
		c.fail(p.key, "%q cannot be a type: use up to 100 small letters, digits, '.', '_' and '-'", p.key.Value)
	}
	options := c.options(p.value, "a type", typeOptions...)
	t := &Type{
		Name: p.key.Value, Kind: c.kindOf(options["of"]), Once: c.boolean(options["once"]), Key: c.text(options["key"]),
		OperatorOnly: c.choice(options["role"], "producer", "operator") == "operator", CountsAs: c.text(options["counts_as"]),
		rules: c.rules, place: c.placeOf(p.key),
	}
	c.rules.Types[t.Name], t.Manual = t, t.OperatorOnly
	for _, choice := range c.list(options["if_short"], 3, "choices") {
		t.IfShort = append(t.IfShort, IfShort(c.choice(choice, string(Wait), string(Reject), string(Overdraw))))
	}

	lines := c.list(options["lines"], maxParts, "lines")
	inOwnCurrency := slices.ContainsFunc(lines, func(line *yaml.Node) bool {
		at := keyIndex(line, "currency")
		return at < 0 || line.Content[at+1].Value == "currency"
	})
	t.movesMoney = inOwnCurrency || c.boolean(options["moves_money"])
	if options["once_per"] != nil {
		c.scope(t, options)
	}
	if t.Kind != nil {
		t.Fields = t.Kind.fields
	}
	t.Fields = c.fields(t.Fields, options["fields"], true)
	c.completeFields(t, options["currency"], t.movesMoney)
	c.declareSplit(t, options["split"], options["undoes"] != nil)
	t.mayBeZero = t.Field("amount") != nil && t.Field("amount").OrZero

	return func() {
		switch {
		case t.Once && (t.Kind == nil || t.Field("reference") == nil):
			c.fail(options["once"], "once books each reference once within a subject: it needs `of`, and a field reference")
		case t.Key != "" && (t.Kind != nil || !t.hasID(t.Key)):
			c.fail(options["key"], "key names one of the type's id fields, and is for a type that has no subject")
		case t.CountsAs != "" && (c.rules.Types[t.CountsAs] == nil || c.rules.Types[t.CountsAs].Kind != t.Kind):
			c.fail(options["counts_as"], "counts_as names another type of the same subject, and %q is not one", t.CountsAs)
		}
		c.rule(t, options, lines)
		c.collect(t)
	}
}

// rule compiles a type's expressions, each with the variables that it may read.
func (c *compiler) rule(t *Type, options map[string]*yaml.Node, lines []*yaml.Node) {
	fields, state := fieldVariables(t), stateVariables(t.Kind)
	for _, f := range t.Fields {
		f.must = c.expression(f.mustSource, fields, cel.BoolType)
	}
	event, live := fields.with(occurredAtVariable), state.with(c.fundsVariables(t, fields))
	for _, table := range c.rules.tables {
		if t.hasID(table.name) {
			event = event.with(table.variables())
		}
	}
	if t.split == toUndone {
		live = live.with(undoneVariables(t))
	}
	t.after = c.after(options["after"], event.with(live))

	// Lines and totals read the books only through inputs, which are stored with the event.
	known, lets := event.with(live.asInputs()), variables{}
	c.weights(t, options["split"], known)
	for i, p := range c.pairs(options["let"], maxParts, "values") {
		name, e := c.variableName(p.key), c.expression(p.value, known, nil)
		if known[name] != nil {
			c.fail(p.key, "%s is the name of a field or a total: choose another", name)
		}
		t.lets = append(t.lets, e)
		known[name] = &variable{
			name: name, holds: e.result, beyondEvent: true, isLet: true, isMoney: e.isMoney, units: e.units,
			meaning: digest([]byte(e.meaning)), read: func(s *scope) ref.Val { return s.lets[i] },
		}
		lets[name] = known[name]
	}
	for _, line := range lines {
		t.lines = append(t.lines, c.line(t, line, known)...)
	}
	for i := range t.lines {
		t.lines[i].order = (i+1)*maxParts - 1
		for n := range t.lines[i].first {
			t.lines[i].first[n].order = i*maxParts + n
		}
	}
	if len(t.lines) == 1 && t.lines[0].each == "" {
		c.fail(lines[0], "one line can never balance: give its other side")
	}
	for _, p := range c.pairs(options["totals"], maxParts, "totals") {
		t.totals = append(t.totals, c.addition(t, p, known))
	}
	t.cancels = c.cancellations(t, options["cancels"], known)

	t.caps = c.caps(options["caps"], event.with(state).with(beforeVariables(t.Kind)).with(lets))
	if t.Kind != nil {
		t.caps = append(t.caps, t.Kind.caps...)
	}
}

// fundsVariables are the funds of each account that the type's fields can name.
func (c *compiler) fundsVariables(t *Type, fields variables) variables {
	funds := variables{}
	for _, account := range c.rules.Accounts {
		if use, missing := bind(account, nil, fields); missing == "" && t.Field("currency") != nil {
			funds.add(fundsVariable(use))
		}
	}
	return funds
}

// after reads one condition, or a mapping from what is waited for to its condition.
func (c *compiler) after(node *yaml.Node, known variables) (conditions []condition) {
	if node != nil && node.Kind == yaml.ScalarNode {
		return []condition{{holds: c.expression(node, known, cel.BoolType)}}
	}
	for _, p := range c.pairs(node, maxParts, "conditions") {
		conditions = append(conditions, condition{c.text(p.key), c.expression(p.value, known, cel.BoolType)})
	}
	return conditions
}

// line gives a rule for each side that is named: one that has both debit and credit is two lines.
func (c *compiler) line(t *Type, node *yaml.Node, known variables) (rules []lineRule) {
	options := c.options(node, "a line", "debit", "credit", "amount", "currency", "if", "each", "guard")
	if options["amount"] == nil || options["debit"] == nil && options["credit"] == nil {
		c.fail(node, "a line needs amount, and debit or credit or both")
	}
	rule := lineRule{each: c.text(options["each"]), guard: c.boolean(options["guard"])}
	if list := t.Field(rule.each); list != nil && list.Type == ListField {
		known = known.with(itemVariables(list))
	} else if rule.each != "" {
		c.fail(options["each"], "each names a field of type list, and %q is not one", rule.each)
	}
	rule.amount = c.expression(options["amount"], known, cel.IntType)
	rule.when = c.expression(options["if"], known, cel.BoolType)
	rule.currency = c.lineCurrency(options["currency"], known)
	if unit := rule.amount.foreignUnit(); unit != "" && rule.currency == nil {
		c.fail(node, "`%s` is in %s, and this line is in the event's currency: add `currency: %[2]s`, "+
			"or `currency: currency` if that is meant", rule.amount.text, unit)
	}
	for i, side := range []string{"debit", "credit"} {
		if options[side] != nil {
			rule.sign = int64(1 - 2*i)
			rules = append(rules, c.side(rule, options[side], known))
		}
	}
	return rules
}

// side reads the account of a line. In a list, each but the last is `ACCOUNT up to AMOUNT`, and the last takes the rest.
func (c *compiler) side(rule lineRule, node *yaml.Node, known variables) lineRule {
	items, first := c.list(node, maxParts, "accounts"), []lineRule(nil)
	if len(items) == 0 {
		c.fail(node, "a line needs an account")
	}
	for i, item := range items {
		account, limit := *item, *item
		var limited bool
		if account.Value, limit.Value, limited = strings.Cut(c.text(item), " up to "); limited == (i == len(items)-1) {
			c.fail(item, "in a list of accounts each takes `up to` an amount, and the last takes the rest: write "+
				"[wallet up to funds.wallet, credit_line], with quotes around an item that holds a comma")
		}
		c.files[&account], c.files[&limit] = c.files[item], c.files[item]
		if rule.account = c.accountUse(&account, known); limited {
			first = append(first, rule)
			first[i].upTo = c.expression(&limit, known, cel.IntType)
		}
	}
	rule.first = first
	return rule
}

// lineCurrency reads a field of type currency, or a code.
func (c *compiler) lineCurrency(node *yaml.Node, known variables) *expression {
	if node == nil {
		return nil
	}
	if v := known[c.text(node)]; v != nil && v.field != nil && v.field.Type == CurrencyField {
		return c.expression(node, known, cel.StringType)
	}
	code := types.String(c.currencyCode(node))
	return &expression{text: string(code), run: func(*scope) (ref.Val, error) { return code, nil }}
}

// accountUse reads `wallet`, whose placeholders take the fields of their own names, or `wallet(sender_id)`.
func (c *compiler) accountUse(node *yaml.Node, known variables) accountUse {
	parts := accountSyntax.FindStringSubmatch(c.text(node))
	if parts == nil {
		c.fail(node, "%q is not an account's name in this rulebook: give it one under accounts, and write that here", node.Value)
	}
	account := c.account(node, parts[1])
	arguments := strings.FieldsFunc(parts[2], func(r rune) bool { return r == ',' || r == ' ' })
	if len(arguments) > 0 && len(arguments) != len(account.placeholders) {
		c.fail(node, "%s is %s, which takes %d fields and not %d", account.Role, account.Pattern, len(account.placeholders), len(arguments))
	}
	use, missing := bind(account, arguments, known)
	if missing != "" {
		c.fail(node, "%s is %s, and the type has no id field %s to fill it: declare that field, or name another, "+
			"as in %[1]s(from) or %[1]s(item.seller_id)",
			account.Role, account.Pattern, missing)
	}
	return use
}

// bind finds the variable for each placeholder of an account, or names the first that is missing.
func bind(account *Account, arguments []string, known variables) (use accountUse, missing string) {
	use.Account = account
	for i, placeholder := range account.placeholders {
		name := placeholder.text
		if len(arguments) > 0 {
			name = strings.TrimPrefix(arguments[i], "event.")
		}
		v := known[name]
		if v == nil && placeholder.optional && len(arguments) == 0 {
			v = new(textVariable(name, func(*scope) string { return "" }))
		}
		if v == nil || v.text == nil {
			return use, name
		}
		use.arguments = append(use.arguments, v)
	}
	return use, ""
}

// collect notes what a type's expressions read from the books, and holds them to the limit on steps.
func (c *compiler) collect(t *Type) {
	steps := 0
	visit := func(times int, expressions ...*expression) {
		for _, e := range expressions {
			if e == nil {
				continue
			}
			steps += times * e.steps
			for _, v := range e.reads {
				if v.live != nil {
					if v = v.live; !slices.Contains(t.inputs, v) {
						t.inputs = append(t.inputs, v)
					}
				}
				if v.funds != nil {
					t.funds = append(t.funds, *v.funds)
				}
			}
		}
	}
	books := func(times int, amount *expression) {
		visit(times, amount)
		t.booksFee = t.booksFee || slices.ContainsFunc(amount.reads, func(v *variable) bool { return v.field != nil && v.field == t.Field("fee") })
	}
	for _, let := range t.lets {
		books(1, let)
	}
	for _, f := range t.Fields {
		visit(1, f.must)
	}
	for _, earlier := range t.after {
		visit(1, earlier.holds)
	}
	for _, line := range t.lines {
		times := 1
		if line.each != "" {
			times = MaxLines
		}
		steps += 10 * times // for the line itself
		visit(times, line.when)
		books(times, line.amount)
		for _, first := range line.first {
			steps += 10 * times
			visit(times, first.upTo)
		}
	}
	for _, add := range t.totals {
		books(1, add.amount)
		visit(1, add.until)
	}
	for _, cancel := range t.cancels {
		visit(1, cancel.when)
	}
	for _, f := range t.shared {
		visit(1, t.weights[f.Name])
	}
	for _, l := range t.caps {
		visit(1, l.when, l.total, l.atMost)
	}
	if t.split != "" && steps > maxPartSteps {
		panic(t.fault("one part of an event of %s could take %d steps, and the limit is %d: a type that is split cannot go "+
			"through a list", t.Name, steps, maxPartSteps))
	}
	if steps > maxSteps {
		panic(t.fault("an event of %s could take %d steps, and the limit is %d: move work on a whole list out of `each`, "+
			"into `let`", t.Name, steps, maxSteps))
	}
}
