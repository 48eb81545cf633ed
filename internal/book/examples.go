package book

import (
	"context"
	"fmt"
	"math/big"
	"slices"

	"ledger/internal/broker"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
)

// RunExample books one of a rulebook's examples in empty books, and lists how the result differs from what it expects.
func RunExample(ctx context.Context, rules *ledger.Rulebook, example ledger.Example, flags ledger.Flags) (failures []string, err error) {
	memory := NewMemory(Settings{Flags: flags, Schedule: dlq.Schedule{MaxRetries: dlq.DefaultRetries}}, rules)
	for i, event := range example.Events {
		if err := memory.Read(ctx, Record{broker.Message{Value: event}, dlq.Origin{Offset: int64(i + 1)}}); err != nil {
			return nil, err
		}
	}
	report, err := memory.Finish()

	var dead []ledger.Reason
	for _, letter := range report.Dead {
		dead = append(dead, letter.Reason)
	}
	if slices.Sort(dead); !slices.Equal(dead, example.Dead) {
		failures = append(failures, fmt.Sprintf("the dead letters are %v, and the example expects %v", dead, example.Dead))
		for _, letter := range report.Dead {
			failures = append(failures, fmt.Sprintf("event %d is dead as %s: %s", letter.Offset, letter.Reason, letter.Error))
		}
	}
	expected := map[ledger.BalanceKey]*big.Int{}
	for key, amount := range example.Balances {
		expected[key] = big.NewInt(amount)
	}
	for _, d := range Differences(expected, report.Nets()) {
		failures = append(failures, fmt.Sprintf("%s %s is %s, and the example expects %s", d.Account, d.Currency, d.After, d.Before))
	}
	return failures, err
}
