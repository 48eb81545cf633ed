// Package jsonl reads JSON Lines files, including those saved by editors and spreadsheets.
package jsonl

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxLine is far above the event size limit, so that an oversized event is still reported as too large.
const maxLine = 4 << 20

// Text decodes a file to UTF-8, using its byte-order mark if it has one.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Each calls visit for each non-blank line, numbered as in an editor. visit may keep the line.
func Each(file io.Reader, visit func(number int, line []byte) error) error {
	lines := bufio.NewScanner(Text(file))
	lines.Buffer(make([]byte, 64<<10), maxLine)
	number := 1
	for ; lines.Scan(); number++ {
		if line := bytes.TrimSpace(lines.Bytes()); len(line) > 0 {
			if err := visit(number, bytes.Clone(line)); err != nil {
				return err
			}
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB: write one event on each line", number, maxLine>>20)
	}
	return lines.Err()
}
