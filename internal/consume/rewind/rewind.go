// Package rewind moves a stopped group's offsets back, so that it reads part of the topic again.
package rewind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"ledger/internal/broker/kafka"
	"ledger/internal/consume/offsets"
)

// Move is what a rewind does to one partition.
type Move struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	From      int64  `json:"from"`
	To        int64  `json:"to"`
}

// Plan says where each partition would resume after a rewind to a time. None moves forward, or before the offset at which
// the ledger began. It refuses while the group has members, since they would keep their current positions.
func Plan(ctx context.Context, admin *kadm.Client, group string, topics []string, since time.Time, stored []*offsets.Partition) ([]Move, error) {
	groups, err := admin.DescribeGroups(ctx, group)
	if err := cmp.Or(err, groups.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	if members := groups[group].Members; len(members) > 0 {
		return nil, fmt.Errorf("the group %q has %d active members, one on %s: stop every `ledger serve`, and if one was killed "+
			"wait for its --session-timeout", group, len(members), members[0].ClientHost)
	}
	logs, err := kafka.Logs(ctx, admin, topics)
	if err != nil {
		return nil, err
	}
	commits, err := kafka.FetchCommits(ctx, admin, group)
	if err != nil {
		return nil, err
	}
	targets, err := admin.ListOffsetsAfterMilli(ctx, max(since.UnixMilli(), 0), topics...)
	if err := cmp.Or(err, targets.Error()); err != nil {
		return nil, err
	}

	var moves []Move
	for _, log := range logs {
		// Without the database, only Kafka's own offset says how far the group has come.
		p := cmp.Or(offsets.Match(stored, log), &offsets.Partition{Next: log.End})
		from := p.Resume(commits.At(log.Topic, log.Partition), log.Start)
		to := min(from, p.Resume(targets[log.Topic][log.Partition].Offset, log.Start))
		moves = append(moves, Move{log.Topic, log.Partition, from, to})
	}
	return moves, nil
}

// Apply commits the moves to Kafka. Postgres keeps the furthest offsets, and a partition resumes at the lower of the two.
func Apply(ctx context.Context, admin *kadm.Client, group string, moves []Move) error {
	var commits kadm.Offsets
	for _, move := range moves {
		commits.AddOffset(move.Topic, move.Partition, move.To, offsets.NoEpoch)
	}
	return admin.CommitAllOffsets(ctx, group, commits)
}
