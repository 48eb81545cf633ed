package console

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"ledger/api"
)

const (
	mostTextShown = 32 << 10
	mostHexShown  = 2 << 10
	mostEdited    = 256 << 10 // the largest event
	// Indented text grows with the square of its depth, so only JSON within an event's depth limit is indented.
	deepestIndented = 32
)

// payload is stored bytes as a page shows them.
type payload struct {
	Text string
	Hex  bool
	Size int
	Cut  bool // Text holds only their start
}

func showPayload(stored api.Bytes) payload {
	raw := bytesOf(stored)
	if stored.Hex == "" {
		return showJSON(raw)
	}
	return payload{Text: hex.Dump(raw[:min(len(raw), mostHexShown)]), Hex: true, Size: len(raw), Cut: len(raw) > mostHexShown}
}

func showJSON(raw jsontext.Value) payload {
	text := indent(raw)
	return payload{Text: clip(mostTextShown, text), Size: len(raw), Cut: len(text) > mostTextShown}
}

func bytesOf(stored api.Bytes) []byte {
	raw, _ := hex.DecodeString(stored.Hex) // the API wrote it
	return append(raw, stored.Text...)
}

// indent formats JSON without rewriting numbers or strings. Other text is unchanged.
func indent(raw []byte) string {
	decoder := jsontext.NewDecoder(bytes.NewReader(raw), api.Lenient)
	for {
		_, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil || decoder.StackDepth() > deepestIndented {
			return string(raw)
		}
	}
	indented := jsontext.Value(bytes.Clone(raw))
	if indented.Indent(jsontext.WithIndent("  ")) != nil {
		return string(raw)
	}
	return string(indented)
}

// draft is the initial text of a correction. It is empty if the message is too large or is not meant as JSON. A byte that
// a form cannot carry is written \xNN, which is not JSON, so it cannot be booked unnoticed.
func draft(stored api.Bytes) string {
	raw := bytesOf(stored)
	switch {
	case len(raw) > mostEdited, stored.Hex != "" && !bytes.HasPrefix(raw, []byte("{")):
		return ""
	case stored.Hex == "":
		return indent(raw)
	}
	var text strings.Builder
	for len(raw) > 0 {
		c, size := utf8.DecodeRune(raw)
		if c == utf8.RuneError && size == 1 || unicode.IsControl(c) && !strings.ContainsRune("\t\r\n", c) {
			fmt.Fprintf(&text, `\x%02x`, raw[:size])
		} else {
			text.WriteRune(c)
		}
		raw = raw[size:]
	}
	return text.String()
}

// A browser changes the line endings in a form.
var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func isEdited(typed string, original api.Bytes) bool {
	typed = strings.TrimSpace(lineEnds.Replace(typed))
	return typed != "" && typed != strings.TrimSpace(lineEnds.Replace(draft(original)))
}

// correctionOf returns what was typed as an event, or nil if that is empty or the untouched draft.
func correctionOf(typed string, original api.Bytes) (jsontext.Value, error) {
	if typed = lineEnds.Replace(typed); !isEdited(typed, original) {
		return nil, nil
	}
	correction := jsontext.Value(typed)
	err := correction.Format()
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		line := 1 + strings.Count(typed[:min(int(syntax.ByteOffset), len(typed))], "\n")
		return nil, refuse(http.StatusBadRequest, "the correction is not JSON, on line %d: %v", line, cmp.Or(syntax.Err, err))
	}
	if err != nil || correction.Kind() != '{' {
		return nil, refuse(http.StatusBadRequest, "the correction must be one event, as a JSON object")
	}
	return correction, nil
}
