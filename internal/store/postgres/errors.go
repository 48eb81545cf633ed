package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// ErrRaced says that another transaction changed something between our reading it and our writing it.
var ErrRaced = errors.New("another transaction got there first")

// RacedUnlessFound returns ErrRaced if an optimistic update matched no row.
func RacedUnlessFound(tag pgconn.CommandTag) error {
	if tag.RowsAffected() == 0 {
		return ErrRaced
	}
	return nil
}

// Fault is the class of an error, which decides the response to it.
type Fault int

// The faults.
const (
	// Outage: nothing is wrong with the events, so wait and retry. Every unknown error is an outage, including a failed
	// COMMIT: on the retry, the idempotency records show whether it took effect.
	Outage Fault = iota
	// Race: another transaction won, so read its result and decide again.
	Race
	// Data: Postgres refuses something in one of the events.
	Data
)

// Blame classifies an error. It is the only place that tells a bad event from an outage.
func Blame(err error) Fault {
	if errors.Is(err, ErrRaced) {
		return Race
	}
	switch code := Code(err); {
	case code == "":
		return Outage
	case code == "23505", code == "40001", code == "40P01": // unique violation, serialization failure, deadlock
		return Race
	case code == "2200H": // a sequence ran out, whatever the event
		return Outage
	case code[:2] == "22", code[:2] == "23", code == "P0001": // bad value, constraint, a trigger's RAISE
		return Data
	}
	return Outage
}

// Unavailable reports whether an error is one that waiting, or an operator, can end. Any other is a bug.
func Unavailable(err error) bool {
	if code := Code(err); code != "" {
		return slices.Contains(unavailableCodes, code[:2]) || slices.Contains(unavailableCodes, code) || Blame(err) == Race
	}
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	_, network := errors.AsType[net.Error](err) // a deadline is one too
	return connecting || network || slices.ContainsFunc(
		[]error{ErrRaced, context.Canceled, pgconn.ErrConnClosed, io.EOF, io.ErrUnexpectedEOF},
		func(known error) bool { return errors.Is(err, known) })
}

// unavailableCodes are SQLSTATEs and their classes.
var unavailableCodes = []string{
	"08", "28", "3D", "3F", // the connection, the login, the database, the schema
	"53", "55", "57", "58", // resources, locks, a timeout or a shutdown, the disk
	"25006", "25P03", "25P04", // read-only, and the server's limits on a transaction's time
	"42501", "42P01", // a missing privilege or table
}

// Code is the SQLSTATE with which Postgres answered, if it did.
func Code(err error) string {
	if failure, answered := errors.AsType[*pgconn.PgError](err); answered {
		return failure.Code
	}
	return ""
}

// LockTimedOut reports whether a statement gave up waiting for a lock.
func LockTimedOut(err error) bool { return Code(err) == "55P03" }

// TimedOut reports whether a statement or its transaction ran out of time, by our limit or the server's.
func TimedOut(err error) bool {
	_, connecting := errors.AsType[*pgconn.ConnectError](err)
	return !connecting && errors.Is(err, context.DeadlineExceeded) || slices.Contains([]string{"57014", "25P03", "25P04"}, Code(err))
}

// ReadOnly reports whether the server takes no writes.
func ReadOnly(err error) bool { return Code(err) == "25006" }

// Denied reports whether the role lacks a privilege.
func Denied(err error) bool { return Code(err) == "42501" }
