package api

import (
	"context"
	"net/http"

	"github.com/jackc/pgx/v5"

	"ledger/internal/consume/offsets"
	"ledger/internal/ops/status"
)

// GetStatus implements ServerInterface.
func (s *Server) GetStatus(w http.ResponseWriter, r *http.Request) {
	answer(w, r, http.StatusOK, func(ctx context.Context) (any, error) {
		now, err := s.Status.Read(ctx)
		lag := now.Queued
		shown := Status{
			Lag: &lag, Waiting: now.Waiting.Depth, DlqDepth: now.Dead.Depth, OutboxDepth: now.Outbox.Depth, Gaps: now.Gaps, Seq: now.Head.Seq,
			Partitions: each(now.Partitions, func(p status.Partition) PartitionStatus {
				lag += p.Lag()
				return PartitionStatus{Topic: p.Topic, Partition: p.Partition, Position: p.Position, End: p.End, Lag: p.Lag()}
			}),
		}
		if shown.AwaitingApproval = now.Approvals.Depth; now.KafkaError != nil {
			shown.Lag, shown.KafkaError = nil, now.KafkaError.Error()
		}
		if now.AMQPError != nil {
			shown.Lag, shown.AMQPError = nil, now.AMQPError.Error()
		}
		if now.Unpublished != nil {
			shown.Unpublished = &now.Unpublished.Depth
		}
		if s.Rules.Last().HasTimers || now.Timers.Depth > 0 {
			shown.TimersDue = &now.Timers.Depth
		}
		if shown.Importing = now.Importing; len(now.Differences) > 0 {
			shown.Differences = each(now.Differences, showDifferenceTotal)
		}
		shown.Circuits = map[string]string{}
		for _, breaker := range s.Status.Circuits {
			shown.Circuits[breaker.Dependency()] = breaker.State().String()
		}
		return shown, err
	})
}

func showGap(g *offsets.Gap) Gap {
	return Gap{
		ID: g.ID, Kind: string(g.Kind), Topic: g.Topic, Partition: g.Partition, FromOffset: g.From, ToOffset: g.To,
		FoundAt: g.FoundAt.UTC(), AcknowledgedAt: g.AcknowledgedAt.UTC(), AcknowledgedBy: g.AcknowledgedBy, Note: g.Note,
	}
}

// ListGaps implements ServerInterface.
func (s *Server) ListGaps(w http.ResponseWriter, r *http.Request, params ListGapsParams) {
	s.read(w, r, func(ctx context.Context, tx pgx.Tx) (any, error) {
		page, err := readPage(params.Limit, params.Cursor)
		if err != nil {
			return nil, err
		}
		gaps, err := offsets.Gaps(ctx, tx, params.Acknowledged, page.After, page.fetchLimit())
		gaps, next := cut(page, gaps, func(last *offsets.Gap) cursor { return cursor{After: last.ID} })
		return GapList{Items: each(gaps, showGap), Next: next}, err
	})
}

// AcknowledgeGap implements ServerInterface.
func (s *Server) AcknowledgeGap(w http.ResponseWriter, r *http.Request, id int64) {
	var request NoteRequest
	if !readJSON(w, r, &request) {
		return
	}
	s.change(w, r, http.StatusOK, func(ctx context.Context, tx pgx.Tx) (any, error) {
		if err := checkNote(request.Note, true); err != nil {
			return nil, err
		}
		gap, err := offsets.Acknowledge(ctx, tx, id, actor(r), request.Note)
		if err != nil {
			return nil, err
		}
		if gap == nil {
			return nil, problem(http.StatusNotFound, "there is no gap %d", id)
		}
		return showGap(gap), nil
	})
}
