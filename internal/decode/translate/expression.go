package translate

import (
	"errors"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"ledger/internal/ledger"
)

// expression is CEL, as in a rulebook. A message has no declared fields, so types are checked as it runs.
type expression struct {
	text    string
	program cel.Program
	names   []string // that it reads
	place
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
			named := allowed[slices.Index(allowed, "first"):]
			return e.fault("%s() cannot be used in a mapping: it has %s", call.FunctionName(), strings.Join(named, ", "))
		}
	}
	return nil
}
