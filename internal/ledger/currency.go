package ledger

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/bojanz/currency"
)

// withdrawn holds the exponents of ISO 4217 codes that are out of use. Old payments are still refunded in them.
var withdrawn = map[string]int{
	"ANG": 2, "ATS": 2, "AZM": 2, "BEF": 0, "BGN": 2, "BYR": 0, "CSD": 2, "CUC": 2, "CYP": 2, "DEM": 2, "EEK": 2,
	"ESP": 0, "FIM": 2, "FRF": 2, "GHC": 2, "GRD": 0, "HRK": 2, "IEP": 2, "ITL": 0, "LTL": 2, "LUF": 0, "LVL": 2,
	"MRO": 2, "MTL": 2, "MZM": 2, "NLG": 2, "PTE": 0, "ROL": 2, "SDD": 2, "SIT": 2, "SKK": 2, "SLL": 2, "STD": 2,
	"TMM": 2, "TRL": 0, "VEB": 2, "VEF": 2, "ZMK": 2, "ZWD": 2, "ZWL": 2,
}

// Assets are the units that a rulebook declares beside the currencies, with their decimal places. Nil declares none.
type Assets map[string]int

// Exponent is the number of decimal places in the minor unit of an ISO 4217 currency or of an asset.
func (a Assets) Exponent(code string) (places int, known bool) {
	if places, known = a[code]; known {
		return places, true
	}
	return Exponent(code)
}

// Exponent is the number of decimal places in a currency's ISO 4217 minor unit.
func Exponent(code string) (places int, known bool) {
	if digits, current := currency.GetDigits(code); current {
		return int(digits), true
	}
	places, known = withdrawn[code]
	return places, known
}

// Money writes an amount as messages give it: 1260 USD is "12.60 USD".
func (a Assets) Money(minor int64, code string) string {
	if code == "" {
		return fmt.Sprint(minor, " minor units")
	}
	return a.Major(big.NewInt(minor), code) + " " + code
}

// Major writes an amount of minor units as an exact decimal: 1260 USD is "12.60".
func (a Assets) Major(minor *big.Int, code string) string {
	places, _ := a.Exponent(code)
	unit, _ := new(big.Int).SetString("1"+strings.Repeat("0", places), 10)
	return new(big.Rat).SetFrac(minor, unit).FloatString(places)
}
