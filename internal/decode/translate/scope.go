package translate

import (
	"errors"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"

	"ledger/internal/broker"
	"ledger/internal/ledger"
)

// scope is what expressions read, for one item of one message.
type scope struct {
	mapping *Mapping
	message *broker.Message
	body    ref.Val
	item    ref.Val
	index   int
	known   map[string]ref.Val // the lets that have been read
}

// given are the names that every mapping has.
var given = []string{"message", "item", "index", "headers"}

// ResolveName implements interpreter.Activation. A let is evaluated when it is first read.
func (s *scope) ResolveName(name string) (any, bool) {
	switch name {
	case "message":
		return s.body, true
	case "item":
		return s.item, true
	case "index":
		return types.Int(s.index), true
	case "headers":
		headers := map[string]string{}
		for _, header := range s.message.Headers {
			headers[strings.ToLower(header.Name)] = string(header.Value)
		}
		return headers, true
	}
	if s.known[name] == nil {
		value, err := s.eval(s.mapping.lets[name])
		if err != nil {
			value = types.WrapErr(err)
		}
		if s.known == nil {
			s.known = map[string]ref.Val{}
		}
		s.known[name] = value
	}
	return s.known[name], true
}

// Parent implements interpreter.Activation.
func (s *scope) Parent() interpreter.Activation { return nil }

func (s *scope) eval(e *expression) (ref.Val, error) {
	value, _, err := e.program.Eval(s)
	if text, is := value.(types.String); is && len(text) > ledger.MaxBytes {
		err = errors.New("a value is longer than a message may be")
	}
	if err == nil {
		return value, nil
	}
	cause := err.Error()
	if strings.HasPrefix(cause, "no such overload") {
		cause = "a value is missing, or is not of the kind that this needs"
	}
	return nil, e.fault("%s fails: %.300s", strings.Join(strings.Fields(e.text), " "), cause)
}

// holds evaluates a condition. No condition holds, and null does not.
func (s *scope) holds(condition *expression) (bool, error) {
	if condition == nil {
		return true, nil
	}
	value, err := s.eval(condition)
	if _, is := value.(types.Bool); err == nil && !is && value != types.NullValue {
		return false, condition.fault("%s is not true or false", condition.text)
	}
	return value == types.True, err
}
