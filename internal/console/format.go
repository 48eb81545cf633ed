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

// functions are those of the templates that do not depend on the rules.
var functions = template.FuncMap{
	"link":       link,
	"count":      count,
	"plain":      plain,
	"counted":    counted,
	"moment":     moment,
	"ago":        func(then time.Time) string { return age(time.Since(then)) },
	"clip":       clip,
	"sentence":   sentence,
	"words":      func(name any) string { return strings.ReplaceAll(fmt.Sprint(name), "_", " ") },
	"label":      label,
	"hasPrefix":  strings.HasPrefix,
	"segments":   func(account string) []string { return strings.SplitAfter(account, ":") },
	"payload":    showPayload,
	"metadata":   showJSON,
	"fix":        func(reason ledger.Reason) string { return fixes[reason] },
	"checkLink":  checkLink,
	"join":       strings.Join,
	"sum":        func(a, b int64) int64 { return a + b },
	"difference": func(before, after *big.Int) *big.Int { return new(big.Int).Sub(after, before) },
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

// label turns a name of the rulebook's, such as gift_card, into a heading.
func label(name string) string {
	return strings.TrimSuffix(sentence(strings.ReplaceAll(name, "_", " ")), ".")
}

// plain writes a number for an address.
func plain(number int64) string { return strconv.FormatInt(number, 10) }
