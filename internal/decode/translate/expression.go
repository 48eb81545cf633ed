package translate

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"ledger/internal/broker"
	"ledger/internal/ledger"
)

const maxArguments = 8

// expression is CEL, as in a rulebook. A message has no declared fields, so types are checked as it runs.
type expression struct {
	text    string
	program cel.Program
	names   []string // that it reads
	place
}

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(append(ledger.Functions(), cel.ClearMacros(), cel.ParserRecursionLimit(64),
		define("get", 2, 2, func(v ...ref.Val) ref.Val { return get(v[0], v[1]) }),
		define("first", 2, maxArguments, first), define("key", 2, maxArguments, key), define("lower", 1, 1, lower),
		define("members", 2, 2, func(v ...ref.Val) ref.Val { return members(v[0], v[1]) }),
	)...)
})

func define(name string, least, most int, call func(...ref.Val) ref.Val) cel.EnvOption {
	options := []cel.FunctionOpt{cel.SingletonFunctionBinding(call)}
	for count := least; count <= most; count++ {
		options = append(options, cel.Overload(fmt.Sprint(name, count), slices.Repeat([]*cel.Type{cel.DynType}, count), cel.DynType))
	}
	return cel.Function(name, options...)
}

// first is the first value that is not null or an empty text.
func first(values ...ref.Val) ref.Val {
	for _, value := range values[:len(values)-1] {
		if value != types.NullValue && value != types.String("") {
			return value
		}
	}
	return values[len(values)-1]
}

var keyEscapes = strings.NewReplacer("%", "%25", ":", "%3A")

// key joins the parts of an id, so that different parts never give the same one. It is null if a part is missing.
// Keys are stored, so this must never change.
func key(values ...ref.Val) ref.Val {
	parts := make([]string, len(values))
	for i, value := range values {
		text, named := textOf(value)
		if !named {
			return types.NullValue
		}
		parts[i] = keyEscapes.Replace(text)
	}
	return types.String(strings.Join(parts, ":"))
}

// lower also takes true and false, which some sources send as texts.
func lower(values ...ref.Val) ref.Val {
	switch value := values[0].(type) {
	case types.String:
		return types.String(strings.ToLower(string(value)))
	case types.Bool:
		return value.ConvertToType(types.StringType)
	}
	return types.NewErr("lower() needs a text, and has none")
}

// allowed is what an expression may call. All of it is exact, and none of it loops.
var allowed = []string{
	operators.Add, operators.Subtract, operators.Multiply, operators.Divide, operators.Modulo, operators.Negate,
	operators.Equals, operators.NotEquals, operators.Less, operators.LessEquals, operators.Greater, operators.GreaterEquals,
	operators.LogicalAnd, operators.LogicalOr, operators.LogicalNot, operators.Conditional, operators.In, operators.Index,
	"first", "key", "lower", "members", "int", "string", "size", "startsWith", "endsWith", "contains",
	"min", "max", "abs", "share", "rounded_share",
}

func compile(text string, at place) (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	if len(text) > ledger.MaxExpressionBytes {
		return nil, at.fault("an expression has at most %d bytes", ledger.MaxExpressionBytes)
	}
	parsed, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, at.fault("%s (between { and }, put quotes around a value that holds a comma)", issues.Errors()[0].Message)
	}
	e, nextID := &expression{text: text, place: at}, ast.MaxID(parsed.NativeRep())
	ast.PostOrderVisit(parsed.NativeRep().Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		nextID++
		err = errors.Join(err, e.adapt(node, nextID))
	}))
	if err != nil {
		return nil, err
	}
	// Checking finds a wrong number of arguments. Every name is of any type, and Parse says which ones exist.
	var declared []cel.EnvOption
	for _, name := range e.names {
		declared = append(declared, cel.Variable(name, cel.DynType))
	}
	if env, err = env.Extend(declared...); err != nil {
		return nil, err
	}
	checked, issues := env.Check(parsed)
	if issues.Err() != nil {
		return nil, at.fault("%s", issues.Errors()[0].Message)
	}
	e.program, err = env.Program(checked)
	return e, err
}

// adapt checks one part of an expression. It turns a.b and a[b] into calls of get, where CEL's own would fail on null.
func (e *expression) adapt(node ast.Expr, freeID int64) error {
	build := ast.NewExprFactory()
	switch node.Kind() {
	case ast.IdentKind:
		if !slices.Contains(e.names, node.AsIdent()) {
			e.names = append(e.names, node.AsIdent())
		}
	case ast.LiteralKind:
		if _, inexact := node.AsLiteral().(types.Double); inexact {
			return e.fault("money is counted in whole numbers: for 2.9%% of an amount, write share(amount, 29, 1000)")
		}
	case ast.SelectKind:
		name := build.NewLiteral(freeID, types.String(node.AsSelect().FieldName()))
		node.SetKindCase(build.NewCall(node.ID(), "get", node.AsSelect().Operand(), name))
	case ast.CallKind:
		if call := node.AsCall(); call.FunctionName() == operators.Index {
			node.SetKindCase(build.NewCall(node.ID(), "get", call.Args()...))
		} else if !slices.Contains(allowed, call.FunctionName()) {
			return e.fault("%s() cannot be used in a mapping: it has %s", call.FunctionName(), strings.Join(allowed[slices.Index(allowed, "first"):], ", "))
		}
	}
	return nil
}

// scope is what expressions read, for one item of one message.
type scope struct {
	mapping *Mapping
	message *broker.Message
	body    ref.Val
	item    ref.Val
	index   int
	known   map[string]ref.Val // the lets that have been read
}

// given are the names that every mapping has.
var given = []string{"message", "item", "index", "headers"}

// ResolveName implements interpreter.Activation. A let is evaluated when it is first read.
func (s *scope) ResolveName(name string) (any, bool) {
	switch name {
	case "message":
		return s.body, true
	case "item":
		return s.item, true
	case "index":
		return types.Int(s.index), true
	case "headers":
		headers := map[string]string{}
		for _, header := range s.message.Headers {
			headers[strings.ToLower(header.Name)] = string(header.Value)
		}
		return headers, true
	}
	if s.known[name] == nil {
		value, err := s.eval(s.mapping.lets[name])
		if err != nil {
			value = types.WrapErr(err)
		}
		if s.known == nil {
			s.known = map[string]ref.Val{}
		}
		s.known[name] = value
	}
	return s.known[name], true
}

// Parent implements interpreter.Activation.
func (s *scope) Parent() interpreter.Activation { return nil }

func (s *scope) eval(e *expression) (ref.Val, error) {
	value, _, err := e.program.Eval(s)
	if text, is := value.(types.String); is && len(text) > ledger.MaxBytes {
		err = errTooLong
	}
	if err == nil {
		return value, nil
	}
	cause := err.Error()
	if strings.HasPrefix(cause, "no such overload") {
		cause = "a value is missing, or is not of the kind that this needs"
	}
	return nil, e.fault("%s fails: %.300s", strings.Join(strings.Fields(e.text), " "), cause)
}
