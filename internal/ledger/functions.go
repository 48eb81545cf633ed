package ledger

import (
	"cmp"
	"errors"
	"math/big"
	"slices"
	"strings"
	"time"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

type function struct {
	takes []*cel.Type
	gives *cel.Type
	call  func(...ref.Val) ref.Val
}

func ints(count int) []*cel.Type { return slices.Repeat([]*cel.Type{cel.IntType}, count) }

// functions are what a rulebook can call beyond CEL's operators. All are exact, and fail rather than overflow.
var functions = map[string]function{
	"min":           {ints(2), cel.IntType, func(v ...ref.Val) ref.Val { return min(v[0].(types.Int), v[1].(types.Int)) }},
	"max":           {ints(2), cel.IntType, func(v ...ref.Val) ref.Val { return max(v[0].(types.Int), v[1].(types.Int)) }},
	"abs":           {ints(1), cel.IntType, func(v ...ref.Val) ref.Val { return fitting(new(big.Int).Abs(wide(v[0]))) }},
	"sum":           {[]*cel.Type{intList}, cel.IntType, func(v ...ref.Val) ref.Val { return fitting(sum(wideList(v[0]))) }},
	"share":         {ints(3), cel.IntType, func(v ...ref.Val) ref.Val { return share(v[0], v[1], v[2], "down") }},
	"rounded_share": {ints(3), cel.IntType, func(v ...ref.Val) ref.Val { return share(v[0], v[1], v[2], "half_up") }},
	"percent": {append(ints(2), cel.StringType), cel.IntType, func(v ...ref.Val) ref.Val {
		return share(v[0], v[1], types.Int(million), cmp.Or(string(v[2].(types.String)), roundings[0]))
	}},
	"days": {ints(1), cel.DurationType, func(v ...ref.Val) ref.Val {
		span := v[0].(types.Int).Multiply(types.Int(24 * time.Hour))
		if nanos, fits := span.(types.Int); fits {
			return types.Duration{Duration: time.Duration(nanos)}
		}
		return span
	}},
	"is_set": {[]*cel.Type{cel.TimestampType}, cel.BoolType, func(v ...ref.Val) ref.Val {
		return types.Bool(isSet(v[0].(types.Timestamp).Time))
	}},
	"allocate": {[]*cel.Type{cel.IntType, intList}, intList, func(v ...ref.Val) ref.Val {
		parts, err := allocate(wide(v[0]), wideList(v[1]))
		if err != nil {
			return types.WrapErr(err)
		}
		return types.DefaultTypeAdapter.NativeToValue(parts)
	}},
}

// Functions declares them to CEL.
func Functions() (options []cel.EnvOption) {
	for name, f := range functions {
		options = append(options, cel.Function(name, cel.Overload(name, f.takes, f.gives, cel.FunctionBinding(f.call))))
	}
	return options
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

// million is the whole that a percentage is counted in.
const million = 1_000_000

// roundings are the ways to round, the default first. Up is away from zero.
var roundings = []string{"half_up", "half_even", "down", "up"}

// share is amount * part / whole, however large the product.
func share(amount, part, whole ref.Val, rounding string) ref.Val {
	switch {
	case whole == types.IntZero:
		return types.NewErr("division by zero")
	case !slices.Contains(roundings, rounding):
		return types.NewErr("the rounding %q is not one of %s", rounding, strings.Join(roundings, ", "))
	case amount == types.IntZero || part == types.IntZero:
		return types.IntZero
	}
	product, divisor := new(big.Int).Mul(wide(amount), wide(part)), wide(whole)
	quotient, remainder := new(big.Int).QuoRem(product, divisor, new(big.Int))
	half := remainder.Lsh(remainder, 1).CmpAbs(divisor)
	if rounding == "up" && remainder.Sign() != 0 || rounding == "half_up" && half >= 0 ||
		rounding == "half_even" && (half > 0 || half == 0 && quotient.Bit(0) == 1) {
		quotient.Add(quotient, big.NewInt(int64(product.Sign()*divisor.Sign())))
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
