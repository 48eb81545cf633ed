package console

import (
	"fmt"
	"html/template"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"ledger/internal/ledger"
)

var functions = template.FuncMap{
	"link":            link,
	"figure":          figure,
	"money":           money,
	"count":           count,
	"plain":           plain,
	"counted":         counted,
	"moment":          moment,
	"ago":             func(then time.Time) string { return age(time.Since(then)) },
	"clip":            clip,
	"sentence":        sentence,
	"words":           func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
	"hasPrefix":       strings.HasPrefix,
	"segments":        func(account string) []string { return strings.SplitAfter(account, ":") },
	"change":          change,
	"payload":         showPayload,
	"metadata":        showJSON,
	"merchantAccount": ledger.MerchantAccount,
	"mend":            func(reason ledger.Reason) string { return mends[reason] },
	"difference":      func(before, after *big.Int) *big.Int { return new(big.Int).Sub(after, before) },
}

// figure writes minor units, an int64 or a *big.Int, in major units with thousands separators.
func figure(minor any, currency string) string {
	total, isTotal := minor.(*big.Int)
	if !isTotal {
		total = big.NewInt(minor.(int64))
	}
	return group(ledger.Major(total, currency))
}

// money is a figure with its currency. Without one, where the decimal point goes is not known.
func money(minor any, currency string) string {
	if currency == "" {
		return figure(minor, "") + " minor units"
	}
	return figure(minor, currency) + "\u00a0" + currency
}

// change is money with its sign.
func change(minor *big.Int, currency string) string {
	if minor.Sign() > 0 {
		return "+" + money(minor, currency)
	}
	return money(minor, currency)
}

func count(whole any) string {
	if optional, ok := whole.(*int64); ok {
		whole = *optional
	}
	return group(fmt.Sprint(whole))
}

func counted(whole any, one, many string) string {
	if count(whole) == "1" {
		return "1 " + one
	}
	return count(whole) + " " + many
}

// group puts thousands separators into a decimal number.
func group(number string) string {
	whole, _, _ := strings.Cut(number, ".")
	for at := len(whole) - 3; at > 0 && whole[at-1] != '-'; at -= 3 {
		number = number[:at] + "," + number[at:]
	}
	return number
}

func moment(t time.Time) string { return t.UTC().Format(time.DateTime) }

func age(span time.Duration) string {
	switch {
	case span < time.Minute:
		return "just now"
	case span < 2*time.Hour:
		return fmt.Sprintf("%d min ago", span/time.Minute)
	case span < 2*day:
		return fmt.Sprintf("%d h ago", span/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", span/day)
	}
}

// clip shortens text to at most so many bytes, between characters.
func clip(most int, text string) string {
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// sentence makes one of an API's message, unless that begins with a field's name.
func sentence(message string) string {
	word, _, _ := strings.Cut(message, " ")
	if first, size := utf8.DecodeRuneInString(message); size > 0 && !strings.Contains(word, "_") {
		message = string(unicode.ToUpper(first)) + message[size:]
	}
	return strings.TrimSuffix(message, ".") + "."
}

// plain writes a number for an address.
func plain(number int64) string { return strconv.FormatInt(number, 10) }
