package ledger

import (
	"errors"
	"math/big"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// Functions are what a rulebook can call beyond CEL's operators. All are exact, and fail rather than overflow.
func Functions() []cel.EnvOption {
	define := func(name string, takes []*cel.Type, gives *cel.Type, call func(...ref.Val) ref.Val) cel.EnvOption {
		return cel.Function(name, cel.Overload(name, takes, gives, cel.FunctionBinding(call)))
	}
	ints := func(count int) []*cel.Type { return slices.Repeat([]*cel.Type{cel.IntType}, count) }
	return []cel.EnvOption{
		define("min", ints(2), cel.IntType, func(v ...ref.Val) ref.Val { return min(v[0].(types.Int), v[1].(types.Int)) }),
		define("max", ints(2), cel.IntType, func(v ...ref.Val) ref.Val { return max(v[0].(types.Int), v[1].(types.Int)) }),
		define("abs", ints(1), cel.IntType, func(v ...ref.Val) ref.Val { return fitting(new(big.Int).Abs(wide(v[0]))) }),
		define("sum", []*cel.Type{intList}, cel.IntType, func(v ...ref.Val) ref.Val { return fitting(sum(wideList(v[0]))) }),
		define("share", ints(3), cel.IntType, func(v ...ref.Val) ref.Val { return share(v, false) }),
		define("rounded_share", ints(3), cel.IntType, func(v ...ref.Val) ref.Val { return share(v, true) }),
		define("allocate", []*cel.Type{cel.IntType, intList}, intList, func(v ...ref.Val) ref.Val {
			parts, err := allocate(wide(v[0]), wideList(v[1]))
			if err != nil {
				return types.WrapErr(err)
			}
			return types.DefaultTypeAdapter.NativeToValue(parts)
		}),
	}
}

func wide(v ref.Val) *big.Int { return big.NewInt(int64(v.(types.Int))) }

func wideList(v ref.Val) (list []*big.Int) {
	for items := v.(traits.Lister).Iterator(); items.HasNext() == types.True; {
		list = append(list, wide(items.Next()))
	}
	return list
}

func fitting(n *big.Int) ref.Val {
	if !n.IsInt64() {
		return types.NewErr("integer overflow")
	}
	return types.Int(n.Int64())
}

func sum(list []*big.Int) *big.Int {
	total := new(big.Int)
	for _, n := range list {
		total.Add(total, n)
	}
	return total
}

// share is amount * part / whole, however large the product. It rounds toward zero, or else halves away from zero.
func share(v []ref.Val, toNearest bool) ref.Val {
	product, whole := new(big.Int).Mul(wide(v[0]), wide(v[1])), wide(v[2])
	if whole.Sign() == 0 {
		return types.NewErr("division by zero")
	}
	quotient, remainder := new(big.Int).QuoRem(product, whole, new(big.Int))
	if toNearest && remainder.Lsh(remainder, 1).CmpAbs(whole) >= 0 {
		quotient.Add(quotient, big.NewInt(int64(product.Sign()*whole.Sign())))
	}
	return fitting(quotient)
}

// allocate divides an amount by weights so that the parts add up to it exactly. The units that are left over go to
// the largest remainders, and among equal ones to the first.
func allocate(amount *big.Int, weights []*big.Int) ([]int64, error) {
	parts, whole := make([]int64, len(weights)), sum(weights)
	switch {
	case slices.ContainsFunc(weights, func(weight *big.Int) bool { return weight.Sign() < 0 }):
		return nil, errors.New("allocate has a negative weight")
	case amount.Sign() == 0:
		return parts, nil
	case whole.Sign() == 0:
		return nil, errors.New("division by zero: allocate has no weight")
	}
	left, remainders, order := amount.Int64(), make([]big.Int, len(weights)), make([]int, len(weights))
	for i, weight := range weights {
		part := new(big.Int).Mul(amount, weight)
		part.QuoRem(part, whole, &remainders[i])
		parts[i], left, order[i] = part.Int64(), left-part.Int64(), i
	}
	slices.SortStableFunc(order, func(a, b int) int { return remainders[b].CmpAbs(&remainders[a]) })
	for _, i := range order[:max(left, -left)] {
		parts[i] += int64(amount.Sign())
	}
	return parts, nil
}
