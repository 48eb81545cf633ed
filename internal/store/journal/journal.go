// Package journal stores the books: the journal, each account's statement, and the balances.
package journal

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math/big"
	"time"

	"ledger/internal/ledger"

	"github.com/jackc/pgx/v5/pgtype"
)

// Entry is one balanced movement of money, in one currency.
type Entry struct {
	Seq           int64
	PaymentNumber int64
	EventNumber   int64
	Key           ledger.Key
	Type          string
	Subject       ledger.Subject
	BookedAt      time.Time
	OccurredAt    time.Time
	Seal          int64
	Reverses      int64  // the seq of the entry that this one undoes, or 0
	Mirrors       *Entry // in an entry that is not posted yet, gives Reverses: that entry may have no seq yet either
	Currency      string
	Accounts      []string
	Amounts       []int64 // debits are positive
}

// Chain returns the hash that follows previous once this entry is booked. It covers money, ids and times, and not
// metadata. Hashes are kept outside the ledger, so what goes into one must never change.
func (e *Entry) Chain(previous []byte) [sha256.Size]byte {
	var buffer [512]byte
	text := append(buffer[:0], previous...)
	number := func(n int64) { text = binary.AppendVarint(text, n) }
	word := func(s string) { text = append(binary.AppendVarint(text, int64(len(s))), s...) }

	number(e.Seq)
	number(e.Reverses)
	number(e.BookedAt.UnixMicro())
	number(e.OccurredAt.UnixMicro())
	for _, s := range [...]string{e.Key.ID, e.Key.Source, e.Type, e.Subject.StoredID(), e.Currency} {
		word(s)
	}
	for i, account := range e.Accounts {
		word(account)
		number(e.Amounts[i])
	}
	return sha256.Sum256(text)
}

// SealOf is the part of a hash that is stored with its entry.
func SealOf(hash [sha256.Size]byte) int64 {
	return int64(binary.BigEndian.Uint64(hash[:]))
}

// Balance is all that has been posted to a balance key. Its totals have no upper bound.
type Balance struct {
	ledger.BalanceKey
	Debits, Credits big.Int
}

// Add posts one line.
func (b *Balance) Add(amount int64) {
	if amount > 0 {
		b.Debits.Add(&b.Debits, big.NewInt(amount))
	} else {
		b.Credits.Add(&b.Credits, big.NewInt(-amount))
	}
}

// Net is the balance, positive on the account's normal side.
func (b *Balance) Net() *big.Int {
	if ledger.DebitNormal(b.Account) {
		return new(big.Int).Sub(&b.Debits, &b.Credits)
	}
	return new(big.Int).Sub(&b.Credits, &b.Debits)
}

// Clone makes a copy that later lines do not change.
func (b *Balance) Clone() *Balance {
	clone := &Balance{BalanceKey: b.BalanceKey}
	clone.Debits.Set(&b.Debits)
	clone.Credits.Set(&b.Credits)
	return clone
}

// Targets is where a row of account, currency, debits and credits is scanned.
func (b *Balance) Targets() []any {
	return []any{&b.Account, &b.Currency, Whole{&b.Debits}, Whole{&b.Credits}}
}

// Whole lets pgx scan a numeric that has no fraction into a big.Int.
type Whole struct{ *big.Int }

// ScanNumeric implements pgtype.NumericScanner.
func (w Whole) ScanNumeric(n pgtype.Numeric) error {
	if n.Int == nil || n.Exp < 0 {
		return fmt.Errorf("a total is not a whole number: %v", n)
	}
	w.Mul(n.Int, new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n.Exp)), nil))
	return nil
}

// Numeric is a big.Int as pgx sends it.
func Numeric(n *big.Int) pgtype.Numeric {
	return pgtype.Numeric{Int: n, Valid: true}
}
