package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"ledger/api"
	"ledger/internal/dlq"
	"ledger/internal/ledger"
)

// CheckYear refuses the date of a typed entry if it is so far ahead that its year must be a slip.
func CheckYear(date string) error {
	if day, err := time.Parse(time.DateOnly, fmt.Sprintf("%.10s", date)); err == nil && day.After(time.Now().AddDate(1, 0, 0)) {
		return fmt.Errorf("the date %.10s is more than a year ahead: correct it", date)
	}
	return nil
}

// Post publishes an event, and waits until the consumer has read it.
func (c Client) Post(ctx context.Context, event any, patience time.Duration) (api.Event, error) {
	accepted, err := Call[api.Accepted](ctx, c, http.MethodPost, Path("events"), nil, event)
	if err != nil {
		return api.Event{}, err
	}
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		// The status comes first. An earlier event may have this id, and its outcome would be taken for this one's.
		status, err := Get[api.Status](ctx, c, Path("status"), nil)
		if err != nil {
			return api.Event{}, err
		}
		if !hasRead(status, accepted) {
			continue
		}
		read, err := Get[api.Event](ctx, c, Path("events", accepted.ID), Query{"source": accepted.Source})
		if problem, is := errors.AsType[*api.Problem](err); is && problem.Status == http.StatusNotFound {
			continue
		}
		if at := slices.IndexFunc(read.DeadLetters, func(l api.Letter) bool { return l.State == dlq.Open && isAt(l, accepted) }); at >= 0 {
			letter := read.DeadLetters[at]
			return api.Event{ID: read.ID, Source: read.Source, Outcome: ledger.Dead, Reason: letter.Reason, Error: letter.Error, LetterID: letter.ID}, err
		}
		return read, err
	}
	return api.Event{}, &api.Problem{Status: http.StatusGatewayTimeout,
		Detail: fmt.Sprintf("event %q is published, and has not been read yet: it is safe to post it again", accepted.ID)}
}

func hasRead(status api.Status, posted api.Accepted) bool {
	if posted.Offset == nil { // a queue
		return status.Lag != nil && *status.Lag == 0
	}
	return slices.ContainsFunc(status.Partitions, func(p api.PartitionStatus) bool {
		return p.Topic == posted.Topic && p.Partition == *posted.Partition && p.Position > *posted.Offset
	})
}

// isAt reports whether a letter may be the posted message. A conflict may be an earlier copy of it.
func isAt(letter api.Letter, posted api.Accepted) bool {
	return letter.Reason == ledger.Conflict || posted.Offset != nil && letter.Partition == *posted.Partition && letter.Offset == *posted.Offset
}
