package ledger

import (
	"regexp"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"go.yaml.in/yaml/v4"
)

// Limits on a rulebook.
const (
	maxAssets   = 100
	maxAccounts = 1000
	maxKinds    = 50
	maxTypes    = 200
	maxParts    = 100     // of each sort in one type or subject: fields, lines, totals, caps
	maxSteps    = 200_000 // that deciding one event can take
)

// compiler checks a rulebook and builds it. Its methods panic with a *Fault, which ParseWhole catches.
type compiler struct {
	*document
	rules *Rulebook
	read  map[string]bool // the names that expressions read
}

func (c *compiler) compile(root *yaml.Node) *Rulebook {
	parts := c.options(root, "a rulebook", "extends", "assets", "chart", "accounts", "codes", "tables", "subjects", "types", "examples")
	c.rules, c.read = &Rulebook{Assets: Assets{}, Accounts: map[string]*Account{}, Types: map[string]*Type{}}, map[string]bool{}
	c.rules.FieldNames, c.rules.MoneyFields = map[string]string{}, map[string]bool{}
	for name := range fixedTypes {
		c.rules.FieldNames[folded(name)] = name
	}
	c.rules.ClosedChart = c.choice(parts["chart"], "open", "closed") == "closed"
	c.assets(parts["assets"])
	c.accounts(parts["accounts"])
	c.codes(parts["codes"])
	c.tables(parts["tables"])

	// Expressions come last, since any of them may read a total that a later type brings in.
	kinds, types := c.pairs(parts["subjects"], maxKinds, "subjects"), c.pairs(parts["types"], maxTypes, "types")
	if len(types) == 0 {
		c.fail(root, "the rulebook has no types: give some, or begin with `extends: standard`")
	}
	var finish []func()
	for _, p := range kinds {
		finish = append(finish, c.kind(p))
	}
	implied := c.impliedTotals(types)
	for i, p := range kinds {
		c.division(c.rules.Kinds[i], c.options(p.value, "a subject", kindOptions...)["parts"])
	}
	for _, p := range types {
		finish = append(finish, c.eventType(p))
	}
	for _, step := range finish {
		step()
	}
	for _, p := range types {
		c.relate(c.rules.Types[p.key.Value], c.options(p.value, "a type", typeOptions...))
	}
	for _, p := range types {
		c.rules.Types[p.key.Value].shareReferences()
	}
	for _, k := range c.rules.Kinds {
		c.checkTimers(k)
	}
	for _, total := range implied {
		if !c.read[total.Name] {
			panic(total.fault("the total %s is not declared and nothing reads it: correct its name, or declare it "+
				"under its subject's totals", total.Name))
		}
	}
	first := c.rules.Types[types[0].key.Value]
	c.rules.Fallback = &Type{Kind: first.Kind, Fields: first.Fields, Key: first.Key, rules: c.rules}
	c.examples(parts["examples"])
	return c.rules
}

var assetSyntax = regexp.MustCompile(`^[A-Z]{3,12}$`)

func (c *compiler) assets(node *yaml.Node) {
	for _, p := range c.pairs(node, maxAssets, "assets") {
		code := c.text(p.key)
		if !assetSyntax.MatchString(code) {
			c.fail(p.key, "%q cannot be an asset: use 3 to 12 capital letters", code)
		}
		if _, isCurrency := Exponent(code); isCurrency {
			c.fail(p.key, "%s is a currency, which needs no declaration", code)
		}
		places := c.integer(c.shorthand(p, "an asset", "decimals")["decimals"])
		if places < 0 || places > 12 {
			c.fail(p.key, "%s has %d decimals: give 0 to 12", code, places)
		}
		c.rules.Assets[code] = int(places)
	}
}

func (c *compiler) accounts(node *yaml.Node) {
	for _, p := range c.pairs(node, maxAccounts, "accounts") {
		options := c.shorthand(p, "an account", "name", "guard")
		a := &Account{Role: c.identifier(p.key), Pattern: c.text(options["name"]), Guarded: c.boolean(options["guard"])}
		a.place = c.placeOf(p.key)
		if err := a.parsePattern(); err != nil {
			c.fail(options["name"], "the account %s is %q: %v", a.Role, a.Pattern, err)
		}
		if c.rules.Accounts[a.Role] = a; a.Guarded {
			c.rules.guarded = append(c.rules.guarded, a)
		}
	}
	for _, a := range c.rules.Accounts {
		a.placeAmong(c.rules.Accounts)
	}
}

func (c *compiler) codes(node *yaml.Node) {
	c.rules.Codes = map[string]string{}
	for _, p := range c.pairs(node, maxAccounts, "codes") {
		name, code := c.text(p.key), c.text(p.value)
		if !HasRoot(name) || strings.Contains(name, ":") && !WellFormed(name) || strings.ContainsAny(name, "{}*") {
			c.fail(p.key, "%q is not an account or its first segments: write one such as assets:receivable", name)
		}
		if isNull(p.value) || len(code) > MaxIDBytes || !wordSyntax.MatchString(code) {
			c.fail(p.key, "give %s its code or name in the general ledger, on one line", name)
		}
		c.rules.Codes[name] = code
	}
}

func (c *compiler) account(node *yaml.Node, role string) *Account {
	account := c.rules.Accounts[role]
	if account == nil {
		c.fail(node, "there is no account %q: under accounts, the rulebook has %s", role, listOf(c.rules.Accounts))
	}
	return account
}

// prefixes begin the names of variables, so nothing else can have their names.
var prefixes = []string{"event", "before", "funds", "flags", "item", "undone", "index", "money_moved", "occurred_at"}

func (c *compiler) variableName(node *yaml.Node) string {
	name := c.identifier(node)
	if slices.Contains(prefixes, name) {
		c.fail(node, "%s has a meaning of its own in expressions: choose another name", name)
	}
	return name
}

var kindOptions = []string{"keeps", "fields", "totals", "parts", "caps", "find_by"}

// kind declares a kind of subject. What it returns compiles its expressions.
func (c *compiler) kind(p pair) (finish func()) {
	options := c.options(p.value, "a subject", kindOptions...)
	k := &Kind{Name: c.variableName(p.key), Keeps: []*Kept{{Name: "currency"}}, place: c.placeOf(p.key)}
	k.idField = k.Name + "_id"
	c.claimField(p.key, k.idField)
	c.rules.Kinds = append(c.rules.Kinds, k)
	k.fields = []*Field{{Name: "currency", Type: CurrencyField, Optional: true, place: k.place}}

	keeps := c.namesOrPairs(options["keeps"], "kept fields")
	for _, kept := range keeps {
		if kept.key.Value == "reference" {
			c.fail(kept.key, "a reference names one movement, so a subject cannot keep it: list it under fields")
		}
		if name := c.fieldName(kept.key, IDField, "currency"); name != "currency" {
			k.Keeps = append(k.Keeps, &Kept{Name: name})
			k.fields = append(k.fields, &Field{Name: name, Type: IDField, Optional: true, place: c.placeOf(kept.key)})
		}
	}
	k.fields = c.fields(k.fields, options["fields"], true)
	for _, total := range c.pairs(options["totals"], maxParts, "totals") {
		k.Totals = append(k.Totals, c.total(total))
	}

	return func() {
		for _, kept := range k.Keeps {
			if total := k.Total(kept.Name); total != nil {
				panic(total.fault("a %s keeps the field %s, so a total cannot have that name", k.Name, kept.Name))
			}
		}
		state := stateVariables(k)
		for _, p := range keeps {
			kept := find(k.Keeps, func(kept *Kept) bool { return kept.Name == p.key.Value })
			options := c.options(p.value, "a kept field", "fixed_when", "suggested", "default", "hint")
			if kept.suggested = c.boolean(options["suggested"]); kept.suggested && options["fixed_when"] != nil {
				c.fail(options["suggested"], "a field that is suggested is fixed when money moves, so it takes no fixed_when")
			}
			kept.fixedWhen = c.expression(options["fixed_when"], state, cel.BoolType)
			kept.fallback = c.expression(options["default"], state, cel.StringType)
			if hint := c.text(options["hint"]); hint != "" {
				kept.hint = ", " + hint
			}
		}
		k.caps = c.caps(options["caps"], state.with(beforeVariables(k)))
		c.findBy(k, options["find_by"])
	}
}

// namesOrPairs reads a mapping, or a list of its keys.
func (c *compiler) namesOrPairs(node *yaml.Node, what string) (pairs []pair) {
	if node != nil && node.Kind == yaml.MappingNode {
		return c.pairs(node, maxParts, what)
	}
	for _, name := range c.list(node, maxParts, what) {
		if slices.ContainsFunc(pairs, func(p pair) bool { return p.key.Value == name.Value }) {
			c.fail(name, "%s is given twice", name.Value)
		}
		pairs = append(pairs, pair{key: name})
	}
	return pairs
}

func (c *compiler) total(p pair) *Total {
	total := &Total{Name: c.variableName(p.key), place: c.placeOf(p.key)}
	if role, follows := strings.CutPrefix(c.text(p.value), "balance of "); follows {
		total.Method, total.follows = Balance, c.account(p.value, strings.TrimSpace(role))
	} else if books, isTimer := strings.CutPrefix(c.text(p.value), "timer of "); isTimer {
		total.Method, total.books = Timed, strings.TrimSpace(books)
	} else {
		total.Method = Method(c.choice(p.value, string(Sum), string(Count), string(Highest), "balance of ACCOUNT", "timer of TYPE"))
	}
	return total
}

// impliedTotals declares as sums the totals that types add to and their subjects do not list.
func (c *compiler) impliedTotals(types []pair) (implied []*Total) {
	for _, p := range types {
		options := c.options(p.value, "a type", typeOptions...)
		kind := c.kindOf(options["of"])
		for _, added := range c.pairs(options["totals"], maxParts, "totals") {
			if kind == nil {
				c.fail(added.key, "only a subject has totals: say with `of` what an event of %s belongs to", p.key.Value)
			}
			if name := c.variableName(added.key); kind.Total(name) == nil {
				implied = append(implied, &Total{Name: name, Method: Sum, place: c.placeOf(added.key)})
				kind.Totals = append(kind.Totals, implied[len(implied)-1])
			}
			if len(kind.Totals) > maxParts {
				c.fail(added.key, "a subject can have at most %d totals", maxParts)
			}
		}
	}
	return implied
}

func (c *compiler) kindOf(node *yaml.Node) *Kind {
	kind := c.rules.Kind(c.text(node))
	if node != nil && (kind == nil || kind.ScopeOnly) {
		c.fail(node, "there is no subject %q: declare it under subjects", node.Value)
	}
	return kind
}

// expression compiles one that must give a type, or any if that is nil. It is nil for one that was left out.
func (c *compiler) expression(node *yaml.Node, known variables, want *cel.Type) *expression {
	if node == nil {
		return nil
	}
	e, err := newExpression(c.text(node), known)
	if err != nil {
		c.fail(node, "in `%.80s`: %v", node.Value, err)
	}
	if want != nil && !e.result.IsExactType(want) {
		c.fail(node, "`%s` gives %s, and %s belongs here", e.text, typeName(e.result), typeName(want))
	}
	for _, v := range e.reads {
		c.read[v.name[strings.LastIndex(v.name, ".")+1:]] = true
	}
	e.place = c.placeOf(node)
	return e
}

func (c *compiler) caps(node *yaml.Node, known variables) (caps []limit) {
	for _, item := range c.list(node, maxParts, "caps") {
		options := c.options(item, "a cap", "total", "at_most", "if", "what", "limit")
		if options["total"] == nil || options["at_most"] == nil {
			c.fail(item, "a cap needs total and at_most")
		}
		l := limit{
			when:   c.expression(options["if"], known, cel.BoolType),
			total:  c.expression(options["total"], known, cel.IntType),
			atMost: c.expression(options["at_most"], known, cel.IntType),
		}
		l.isMoney, l.in = l.total.isMoney, l.total.foreignUnit()
		for _, e := range []*expression{l.when, l.total, l.atMost} {
			l.readsLet = l.readsLet || e != nil && slices.ContainsFunc(e.reads, func(v *variable) bool { return v.isLet })
		}
		if l.what = c.text(options["what"]); l.what == "" {
			l.what = l.total.text
		}
		if l.against = c.text(options["limit"]); l.against == "" {
			l.against = "that " + l.atMost.text + " allows"
		}
		caps = append(caps, l)
	}
	return caps
}
