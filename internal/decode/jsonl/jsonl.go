// Package jsonl reads files of JSON Lines as people save them.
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

// maxLine is far past the limit on an event, so that one that is too large is still reported as such.
const maxLine = 4 << 20

// Text reads a file as UTF-8, obeying its byte-order mark if it has one.
func Text(file io.Reader) io.Reader {
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop))
}

// Each visits the lines that are not blank, numbered as an editor would. A visitor may keep its line.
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
