package registry

import (
	"math"
	"math/big"
	"strconv"

	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// What Avro and Protobuf have in common, as JSON.

var (
	tooLong = ledger.Refuse(ledger.TooLarge, "as JSON it is past the limit of %d bytes", ledger.MaxBytes)
	tooDeep = ledger.Refuse(ledger.TooLarge, "the event is nested more than %d deep", ledger.MaxDepth)
)

// appendFloat always writes a decimal point, so that a double is never taken for a count of minor units.
func appendFloat(to []byte, number float64, bits int) []byte {
	switch {
	case math.IsNaN(number) || math.IsInf(number, 0):
		return rawjson.AppendQuote(to, strconv.FormatFloat(number, 'f', -1, bits))
	case number == math.Trunc(number):
		return strconv.AppendFloat(to, number, 'f', 1, bits)
	}
	return strconv.AppendFloat(to, number, 'f', -1, bits)
}

// maxDecimalSize bounds a decimal's bytes and its scale, since the cost of formatting grows faster than its length.
const maxDecimalSize = 256

// appendDecimal writes a number that is stored in two's complement, with all its digits.
func appendDecimal(to, raw []byte, scale int) ([]byte, *ledger.Refusal) {
	if len(raw) > maxDecimalSize || max(scale, -scale) > maxDecimalSize {
		return to, ledger.Refuse(ledger.TooLarge, "a decimal has more than %d bytes or places", maxDecimalSize)
	}
	unscaled := new(big.Int).SetBytes(raw)
	if len(raw) > 0 && raw[0] >= 0x80 {
		unscaled.Sub(unscaled, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(n, 0))), nil) }
	return append(to, new(big.Rat).SetFrac(unscaled.Mul(unscaled, power(-scale)), power(scale)).FloatString(max(scale, 0))...), nil
}
