package ledger

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"cel.dev/cel-go/common/types"
)

// randomExpression gives a whole number or a condition over a and b.
func randomExpression(random *rand.Rand, isNumber bool, depth int) string {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	number := func() string { return randomExpression(random, true, depth-1) }
	condition := func() string { return randomExpression(random, false, depth-1) }
	switch roll := random.IntN(6); {
	case depth <= 0 && isNumber:
		return pick("a", "b", "0", "7", "-3")
	case isNumber && roll < 3:
		return "(" + number() + pick("+", "-", "*", "/") + " " + number() + ")"
	case isNumber && roll < 4:
		return pick("min", "max") + "(" + number() + "," + number() + ")"
	case isNumber && roll < 5:
		return fmt.Sprintf("share(%s, %s, %s)", number(), number(), number())
	case isNumber:
		return fmt.Sprintf("(%s ? %s : %s)", condition(), number(), number())
	case depth <= 0 || roll < 3:
		return "(" + number() + pick("<", "<=", ">", ">=", "==", "!=") + number() + ")"
	}
	return pick("(", "!(") + condition() + pick("&&", "||") + condition() + ")"
}

func TestAShortcutGivesWhatTheInterpreterGives(t *testing.T) {
	random, known := rand.New(rand.NewPCG(1, 1)), variables{}
	known.add(new(stateVariable("a", func(s *scope) int64 { return s.Content.Amount })))
	known.add(new(stateVariable("b", func(s *scope) int64 { return s.Content.Fee })))
	edges, taken := []int64{0, 1, -1, 7, math.MaxInt64, math.MinInt64}, 0
	for i := range 300 {
		text := randomExpression(random, i%2 == 0, 3)
		e, err := newExpression(text, known)
		if err != nil {
			continue // CEL computes constants at once, and one of them failed
		}
		for n := range len(edges) * len(edges) {
			s := new(scope)
			s.Content.Amount, s.Content.Fee = edges[n/len(edges)], edges[n%len(edges)]
			got := e.shortcut(s)
			if failed(got) {
				continue
			}
			taken++
			if want, err := e.run(s); err != nil || got.Equal(want) != types.True {
				t.Fatalf("%s with %d and %d gives %v, and CEL gives %v, %v", text, s.Content.Amount, s.Content.Fee, got, want, err)
			}
		}
	}
	if taken < 3000 {
		t.Errorf("the shortcut was taken only %d times", taken)
	}
}
