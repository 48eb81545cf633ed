package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
)

// lastFetchByName is the last version of the fetch request that needs no topic id.
const lastFetchByName = 12

// Probe is a client that can also read single records, to see whether a log is still the one that was read.
type Probe struct {
	*kgo.Client
	decompressor *decompressor
}

// Probe makes a Probe. It connects on first use.
func (c Cluster) Probe() (*Probe, error) {
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.Fetch.Int16(), lastFetchByName)
	client, err := c.Client(kgo.MaxVersions(versions))
	return &Probe{client, c.decompressor()}, err
}

// RecordAt reads the record at an offset, though it be aborted or a transaction's marker. It returns nil if the log has
// none there, and a placeholder if its batch is unreadable.
func (p *Probe) RecordAt(ctx context.Context, log Log, offset int64) (*kgo.Record, error) {
	if offset < log.Start || offset >= log.End {
		return nil, nil
	}
	wanted := kmsg.NewFetchRequestTopicPartition()
	wanted.Partition, wanted.FetchOffset, wanted.PartitionMaxBytes = log.Partition, offset, 1 // the first batch comes whole
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{Topic: log.Topic, Partitions: []kmsg.FetchRequestTopicPartition{wanted}}}
	response, err := request.RequestWith(ctx, p.Broker(int(log.Leader)))
	if err != nil {
		return nil, err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, cmp.Or(kerr.ErrorForCode(response.ErrorCode), errors.New("a fetch was answered without its partition"))
	}

	options := kgo.ProcessFetchPartitionOpts{KeepControlRecords: true, Offset: offset, Topic: log.Topic, Partition: log.Partition}
	fetched, _ := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], p.decompressor, nil)
	if batch, unreadable := errors.AsType[*kgo.ErrDecompressTooLarge](fetched.Err); unreadable {
		return placeholder(batch, log.TopicID), nil
	} else if fetched.Err != nil {
		return nil, fmt.Errorf("offset %d of %q, partition %d: %w", offset, log.Topic, log.Partition, fetched.Err)
	}
	if len(fetched.Records) == 0 || fetched.Records[0].Offset != offset {
		return nil, nil // compaction has removed it
	}
	return fetched.Records[0], nil
}
