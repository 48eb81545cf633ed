package ledger

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
)

// MaxExpressionBytes bounds the text of an expression.
const MaxExpressionBytes = 1000

// expression is a checked CEL expression.
type expression struct {
	text     string
	result   *cel.Type
	run      func(*scope) (ref.Val, error)
	shortcut shortcut // may be nil
	reads    []*variable
	// steps is the most that evaluating it can take. Expressions have no loops, so it is known from their text.
	steps       int
	beyondEvent bool     // it reads more than the event's fields
	isMoney     bool     // it reads money
	units       []string // of the money that it reads: each field's In
	meaning     string   // equal for expressions that differ only in layout
	place
}

// environment is CEL without its macros, which are its only loops, and with our functions.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(Functions(), cel.ClearMacros(), cel.ParserRecursionLimit(64))...)
})

// allowed is the part of CEL's own library that is exact, quick and independent of the machine.
var allowed = []string{
	operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo, operators.Negate,
	operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.In, operators.Index,
	"size", "startsWith", "endsWith", "timestamp", "duration",
	"min", "max", "abs", "sum", "share", "rounded_share", "allocate", "percent", "days", "is_set",
}

var (
	intList      = cel.ListType(cel.IntType)
	allowedTypes = []*cel.Type{
		cel.IntType, cel.BoolType, cel.StringType, cel.TimestampType, cel.DurationType,
		intList, cel.ListType(cel.StringType), cel.ListType(cel.BoolType), cel.ListType(cel.TimestampType),
	}
	nameSyntax = regexp.MustCompile(`[A-Za-z_][\w.]*`)
)

// newExpression checks an expression over some variables.
func newExpression(text string, known variables) (*expression, error) {
	if len(text) > MaxExpressionBytes {
		return nil, fmt.Errorf("an expression has at most %d bytes", MaxExpressionBytes)
	}
	e := &expression{text: text, meaning: strings.ReplaceAll(strings.Join(strings.Fields(text), ""), "event.", "")}
	if v := known[text]; v != nil { // a bare name, which is the usual case, is read without CEL
		e.result, e.run = v.holds, func(s *scope) (ref.Val, error) { return v.read(s), nil }
		return e, e.use(v)
	}

	env, checked, err := check(text, known)
	if err != nil {
		return nil, err
	}
	e.result = checked.OutputType()
	for _, node := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.AllMatcher()) {
		if err := e.allow(node, known); err != nil {
			return nil, err
		}
	}
	program, err := env.Program(checked, cel.EvalOptions(cel.OptOptimize))
	e.shortcut = shortcutFor(checked.NativeRep().Expr(), known)
	e.run = func(s *scope) (ref.Val, error) {
		outer := s.visible // reading funds can evaluate a default
		s.visible = e.reads
		value, _, err := program.Eval(s)
		s.visible = outer
		return value, err
	}
	return e, err
}

// check parses an expression and checks its types.
func check(text string, known variables) (*cel.Env, *cel.Ast, error) {
	env, err := environment()
	if err != nil {
		return nil, nil, err
	}
	var declared []cel.EnvOption
	for _, name := range nameSyntax.FindAllString(text, -1) {
		// A name may be followed by a method, as in reference.startsWith.
		for _, name := range []string{name, name[:max(strings.LastIndex(name, "."), 0)]} {
			if v := known[name]; v != nil {
				declared = append(declared, cel.Variable(name, v.holds))
			}
		}
	}
	if env, err = env.Extend(declared...); err != nil {
		return nil, nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() == nil {
		return env, checked, nil
	}
	cause, _, _ := strings.Cut(issues.Errors()[0].Message, " (in container")
	if strings.HasPrefix(cause, "undeclared reference") {
		cause += ": here it can read " + known.String()
	}
	if strings.Contains(cause, "missing ')'") {
		cause += " (between { and }, put quotes around a value that holds a comma)"
	}
	if strings.Contains(cause, "double") {
		return nil, nil, errFraction
	}
	return nil, nil, errors.New(cause)
}

var errFraction = errors.New("money is counted in whole numbers: for 2.9% of amount, write share(amount, 29, 1000)")

// allow refuses a part of an expression that is inexact or has no bound, and counts the steps of any other.
func (e *expression) allow(node ast.NavigableExpr, known variables) error {
	e.steps++
	switch kind := node.Type().Kind(); {
	case kind == types.DoubleKind:
		return errFraction
	case !slices.ContainsFunc(allowedTypes, node.Type().IsExactType):
		return fmt.Errorf("a value of type %s cannot be used: use whole numbers, texts, times, true and false", node.Type())
	case node.Kind() == ast.IdentKind:
		return e.use(known[node.AsIdent()])
	case node.Kind() != ast.CallKind:
		return nil
	}
	name := node.AsCall().FunctionName()
	if !slices.Contains(allowed, name) {
		return fmt.Errorf("%s() cannot be used in a rulebook", name)
	}
	if kind := node.Type().Kind(); name == operators.Add && (kind == types.StringKind || kind == types.ListKind) {
		return errors.New("+ adds numbers and times, and cannot join texts or lists")
	}
	// Whatever takes a whole list may have to go through it.
	for _, argument := range node.Children() {
		if argument.Type().Kind() == types.ListKind && argument.Kind() != ast.ListKind && name != operators.Index {
			e.steps += MaxLines
		}
	}
	return nil
}

func (e *expression) use(v *variable) error {
	if v == nil {
		return errors.New("a rulebook cannot use the names that CEL itself defines")
	}
	if v.ambiguity != "" {
		return errors.New(v.ambiguity)
	}
	e.steps += 1 + v.steps
	if !slices.Contains(e.reads, v) {
		e.reads, e.beyondEvent, e.meaning = append(e.reads, v), e.beyondEvent || v.beyondEvent, e.meaning+v.meaning
		e.units, e.isMoney = append(e.units, v.units...), e.isMoney || v.isMoney
		e.units = slices.Compact(slices.Sorted(slices.Values(e.units)))
	}
	return nil
}

// foreignUnit names the currency of the money that an expression reads, if none of that is in the event's own.
func (e *expression) foreignUnit() string {
	if len(e.units) == 0 {
		return ""
	}
	return e.units[0] // they are sorted, and the event's own is empty
}

// typeName is a type of CEL's in the rulebook's words.
func typeName(t *cel.Type) string {
	switch t.Kind() {
	case types.IntKind:
		return "a whole number"
	case types.BoolKind:
		return "true or false"
	case types.StringKind:
		return "a text"
	case types.ListKind:
		return "a list"
	}
	return "a time"
}
