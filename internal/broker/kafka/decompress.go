package kafka

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
)

// DefaultBatchLimit is the most memory that the records of one compressed batch may take.
const DefaultBatchLimit = 32 << 20

// What a record and a header take in memory, beside their bytes. It is more than a small value does.
const (
	recordOverhead = 200
	headerOverhead = 40
)

// SizeOf is the memory that a record takes.
func SizeOf(record *kgo.Record) int {
	size := recordOverhead + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		size += headerOverhead + len(header.Key) + len(header.Value)
	}
	return size
}

const scratchBytes = 2 << 20

var errNoRoom = errors.New("the buffer is too small")

// decompressor expands one batch at a time, so that many brokers cannot each fill the limit at once.
type decompressor struct {
	limit int

	mu      sync.Mutex
	scratch []byte
	gzip    gzip.Reader
	lz4     *lz4.Reader
	zstd    *zstd.Decoder
}

func (c Cluster) decompressor() *decompressor {
	// The options are constant and valid. Without a reader it starts no goroutine, so it needs no Close.
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
	return &decompressor{limit: cmp.Or(c.BatchLimit, DefaultBatchLimit), lz4: lz4.NewReader(nil), zstd: decoder}
}

// Decompress implements kgo.Decompressor.
func (d *decompressor) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	records, _, err := d.decompress(compressed, codec)
	return records, err
}

// decompress also says how much memory the records will take. It fails only with kgo.ErrMaxDecompress, for which the
// client names the batch's offsets. That includes a damaged batch: its checksum was right, so it would come again.
func (d *decompressor) decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, int, error) {
	if d.scratch == nil {
		d.scratch = make([]byte, min(scratchBytes, d.limit))
	}
	records, err := d.expand(d.scratch, compressed, codec)
	if err == nil {
		records = slices.Clone(records)
	}
	for size := len(d.scratch); errors.Is(err, errNoRoom) && size < d.limit; {
		size = min(4*size, d.limit)
		records, err = d.expand(make([]byte, size), compressed, codec)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("%w: %w", kgo.ErrMaxDecompress, err)
	}
	extra := overhead(records)
	if len(records)+extra > d.limit {
		return nil, 0, kgo.ErrMaxDecompress
	}
	return records, cap(records) + extra, nil
}

// expand decompresses into a buffer, and stops when that is full.
func (d *decompressor) expand(buffer, compressed []byte, codec kgo.CompressionCodecType) (records []byte, err error) {
	switch codec {
	case kgo.CodecGzip:
		if err := d.gzip.Reset(bytes.NewReader(compressed)); err != nil {
			return nil, err
		}
		return fill(buffer, &d.gzip)
	case kgo.CodecLz4:
		d.lz4.Reset(bytes.NewReader(compressed))
		return fill(buffer, d.lz4)
	case kgo.CodecSnappy:
		records, err = xerial.DecodeCapped(buffer, compressed) // with Java's framing, or without
	case kgo.CodecZstd:
		records, err = d.zstd.DecodeAll(compressed, buffer[:0])
	default:
		err = fmt.Errorf("unknown codec %d", codec)
	}
	if errors.Is(err, xerial.ErrDstTooSmall) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errNoRoom
	}
	return records, err
}

// fill is not io.ReadFull, which reports a stream that was cut short just as one that has ended.
func fill(buffer []byte, stream io.Reader) ([]byte, error) {
	for filled := 0; filled < len(buffer); {
		count, err := stream.Read(buffer[filled:])
		if filled += count; errors.Is(err, io.EOF) {
			return buffer[:filled], nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errNoRoom
}

// overhead is what the client will allocate for some encoded records. An empty header takes 2 bytes on the wire and 40
// in memory, so a limit on the bytes alone would not do.
func overhead(records []byte) (total int) {
	for batch := (kbin.Reader{Src: records}); len(batch.Src) > 0; {
		record := kbin.Reader{Src: batch.VarintBytes()}
		record.Int8()        // attributes
		record.Varlong()     // time
		record.Varint()      // offset
		record.VarintBytes() // key
		record.VarintBytes() // value
		headers := record.VarintArrayLen()
		if !record.Ok() {
			break // as the client does
		}
		total += recordOverhead + headerOverhead*max(int(headers), 0)
	}
	return total
}
