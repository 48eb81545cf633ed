// Package doctor finds Postgres and Kafka settings that could stop the ledger or lose money.
package doctor

import (
	"fmt"
	"time"
)

// checkTimeout bounds all the checks of one server.
const checkTimeout = 15 * time.Second

// Level is a finding's severity.
type Level string

// The levels, from least to most severe.
const (
	OK     Level = "ok"
	Advice Level = "advice" // ignoring it loses no data
	Unsafe Level = "unsafe" // it works, but a failure can lose data
	Failed Level = "failed" // the service cannot work
)

// Reachable is the name of the first check of each server. If it fails, no other is made.
const Reachable = "reachable"

// Finding is the result of one check.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"` // postgres, kafka, a topic or a group
	Check   string `json:"check"`
	Found   string `json:"found"`
	Risk    string `json:"risk,omitzero"`
	Fix     string `json:"mend,omitzero"`
}

// report collects the findings about one subject.
type report struct {
	subject  string
	findings []Finding
}

// check records a finding. The level, the risk and the fix apply only if bad is true.
func (r *report) check(name string, found any, bad bool, level Level, risk, fix string) {
	if !bad {
		level, risk, fix = OK, "", ""
	}
	r.findings = append(r.findings, Finding{level, r.subject, name, fmt.Sprint(found), risk, fix})
}

func (r *report) fine(name string, found any) { r.check(name, found, false, OK, "", "") }

func (r *report) failed(name string, err error, fix string) {
	r.check(name, err, true, Failed, "", fix)
}
