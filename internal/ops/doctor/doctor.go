// Package doctor looks for what in the set-up of Postgres and Kafka could stop the ledger or lose money.
package doctor

import (
	"fmt"
	"time"
)

// patience is how long one server has to answer all that it is asked.
const patience = 15 * time.Second

// Level is how much a finding matters.
type Level string

// The levels, from the least to the most.
const (
	OK     Level = "ok"
	Advice Level = "advice" // nothing is lost by leaving it
	Unsafe Level = "unsafe" // it works until the day that it loses something
	Failed Level = "failed" // the service cannot work
)

// Reachable is the name of the first check of each server. If it fails, no other is made.
const Reachable = "reachable"

// Finding is the result of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"` // postgres, kafka or a topic
	Check   string `json:"check"`
	Found   string `json:"found"`
	Risk    string `json:"risk,omitzero"`
	Mend    string `json:"mend,omitzero"`
}

// report collects the findings about one subject.
type report struct {
	subject  string
	findings []Finding
}

// check notes what was found. Only if that is bad do the level, the risk and the mend apply.
func (r *report) check(name string, found any, bad bool, level Level, risk, mend string) {
	if !bad {
		level, risk, mend = OK, "", ""
	}
	r.findings = append(r.findings, Finding{level, r.subject, name, fmt.Sprint(found), risk, mend})
}

func (r *report) fine(name string, found any) { r.check(name, found, false, OK, "", "") }

func (r *report) failed(name string, err error, mend string) {
	r.check(name, err, true, Failed, "", mend)
}
