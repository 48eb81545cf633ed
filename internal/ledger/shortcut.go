package ledger

import (
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// shortcut computes an expression with CEL's own values and operators, but without its interpreter, which spends most of
// its time looking up names. It gives nil or an error where anything goes wrong, and the interpreter then has the last word.
type shortcut func(*scope) ref.Val

var binaryOperators = map[string]func(a, b ref.Val) ref.Val{
	operators.Add:           func(a, b ref.Val) ref.Val { return a.(traits.Adder).Add(b) },
	operators.Subtract:      func(a, b ref.Val) ref.Val { return a.(traits.Subtractor).Subtract(b) },
	operators.Multiply:      func(a, b ref.Val) ref.Val { return a.(traits.Multiplier).Multiply(b) },
	operators.Divide:        func(a, b ref.Val) ref.Val { return a.(traits.Divider).Divide(b) },
	operators.Equals:        func(a, b ref.Val) ref.Val { return a.Equal(b) },
	operators.NotEquals:     func(a, b ref.Val) ref.Val { return types.Bool(a.Equal(b) != types.True) },
	operators.Less:          func(a, b ref.Val) ref.Val { return types.Bool(compare(a, b) < 0) },
	operators.LessEquals:    func(a, b ref.Val) ref.Val { return types.Bool(compare(a, b) <= 0) },
	operators.Greater:       func(a, b ref.Val) ref.Val { return types.Bool(compare(a, b) > 0) },
	operators.GreaterEquals: func(a, b ref.Val) ref.Val { return types.Bool(compare(a, b) >= 0) },
}

func compare(a, b ref.Val) types.Int { return a.(traits.Comparer).Compare(b).(types.Int) }

func failed(value ref.Val) bool { return value == nil || types.IsError(value) }

// shortcutFor gives nil for a checked expression that has a part without one.
func shortcutFor(node ast.Expr, known variables) shortcut {
	switch node.Kind() {
	case ast.LiteralKind:
		value := node.AsLiteral()
		return func(*scope) ref.Val { return value }
	case ast.IdentKind:
		return known[node.AsIdent()].read
	case ast.CallKind:
		var arguments []shortcut
		for _, argument := range node.AsCall().Args() {
			if arguments = append(arguments, shortcutFor(argument, known)); arguments[len(arguments)-1] == nil {
				return nil
			}
		}
		return callShortcut(node.AsCall().FunctionName(), arguments)
	}
	return nil
}

func callShortcut(name string, arguments []shortcut) shortcut {
	switch name {
	case operators.Conditional:
		return choose(arguments[0], arguments[1], arguments[2])
	case operators.LogicalAnd:
		return choose(arguments[0], arguments[1], func(*scope) ref.Val { return types.False })
	case operators.LogicalOr:
		return choose(arguments[0], func(*scope) ref.Val { return types.True }, arguments[1])
	case operators.LogicalNot:
		return choose(arguments[0], func(*scope) ref.Val { return types.False }, func(*scope) ref.Val { return types.True })
	}
	if operator := binaryOperators[name]; operator != nil {
		return func(s *scope) ref.Val {
			if a, b := arguments[0](s), arguments[1](s); !failed(a) && !failed(b) {
				return operator(a, b)
			}
			return nil
		}
	}
	f, ours := functions[name]
	if !ours {
		return nil
	}
	return func(s *scope) ref.Val {
		values := make([]ref.Val, len(arguments))
		for i, argument := range arguments {
			if values[i] = argument(s); failed(values[i]) {
				return nil
			}
		}
		return f.call(values...)
	}
}

func choose(condition, yes, no shortcut) shortcut {
	return func(s *scope) ref.Val {
		switch holds, known := condition(s).(types.Bool); {
		case !known:
			return nil
		case bool(holds):
			return yes(s)
		}
		return no(s)
	}
}
