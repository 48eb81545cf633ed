package ledger

import (
	"cmp"
	"fmt"
	"time"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/interpreter"
)

// scope is one event on its way through its rule, and all that the rule's expressions can read.
// It keeps the first refusal, after which its results mean nothing.
type scope struct {
	Booking // as far as it is worked out
	rule    *Type
	refusal *Refusal

	before     Totals
	event      *Event // as it was read
	ifShort    IfShort
	flags      Flags
	books      Books
	recounting bool // the content is final, and takes no defaults
	defaulted  bool // a default was put into the content

	parts   []*scope // of an event that is split
	whole   *scope   // for one of those
	started []Timer
	undone  map[string]Values // by part

	row   *tableRow // the last that was read
	lets  []ref.Val
	item  Values // of the list that a line goes through
	index int

	madeBy       []*lineRule // for each of Lines
	madeByBuffer [6]*lineRule
	visible      []*variable // to the expression that is being evaluated
}

func (s *scope) refuse(reason Reason, format string, args ...any) {
	if s.refusal == nil {
		s.refusal = Refuse(reason, format, args...)
	}
}

// refuseForNow refuses a mismatch that a later event of the subject may lift.
func (s *scope) refuseForNow(format string, args ...any) {
	if s.refusal == nil {
		s.refuse(Mismatch, format, args...)
		s.refusal.Provisional = true
	}
}

// adopt takes a part's refusal, if it has one.
func (s *scope) adopt(refusal *Refusal) { s.refusal = cmp.Or(s.refusal, refusal) }

// fail refuses an event for which the rule itself goes wrong.
func (s *scope) fail(at place, format string, args ...any) {
	s.refuse(RuleFailed, "the rule for %s fails (%s): %s", s.rule.Name, at, fmt.Sprintf(format, args...))
}

// ResolveName implements CEL's Activation.
func (s *scope) ResolveName(name string) (any, bool) {
	for _, v := range s.visible {
		if v.name == name {
			return v.read(s), true
		}
	}
	return nil, false
}

// Parent implements CEL's Activation.
func (*scope) Parent() interpreter.Activation { return nil }

// evaluate gives an error value if the expression fails.
func (s *scope) evaluate(e *expression) ref.Val {
	if e.shortcut != nil {
		if value := e.shortcut(s); !failed(value) {
			return value
		}
	}
	value, err := e.run(s)
	if err != nil {
		s.fail(e.place, "%s gives %v", e.text, err)
		return types.WrapErr(err)
	}
	return value
}

// holds evaluates a condition. No condition always holds.
func (s *scope) holds(e *expression) bool { return e == nil || s.evaluate(e) == types.True }

func (s *scope) number(e *expression) int64 {
	number, _ := s.evaluate(e).(types.Int)
	return int64(number)
}

// amount is a number that is posted or added to a total.
func (s *scope) amount(e *expression) int64 {
	number := s.number(e)
	if number > MaxTotal || number < -MaxTotal {
		s.fail(e.place, "%s gives %d: the limit is 10^18", e.text, number)
		return 0
	}
	return number
}

func (s *scope) time(e *expression) time.Time {
	moment, _ := s.evaluate(e).(types.Timestamp)
	return moment.Time
}

func (s *scope) text(e *expression) string {
	text, _ := s.evaluate(e).(types.String)
	return string(text)
}
