package kafka

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func encoded(count int, record kmsg.Record) []byte {
	body := record.AppendTo(nil)[1:] // without its length, which was left at 0
	return bytes.Repeat(kbin.AppendVarintBytes(nil, body), count)
}

type packer func(plain []byte) ([]byte, kgo.CompressionCodecType)

func packers(t *testing.T) map[string]packer {
	all := map[string]packer{
		"snappy as Java frames it": func(plain []byte) ([]byte, kgo.CompressionCodecType) {
			return xerial.Encode(nil, plain), kgo.CodecSnappy
		},
		// As Java does, it states no size. Its window is larger than the limit.
		"zstd as a stream": func(plain []byte) ([]byte, kgo.CompressionCodecType) {
			var packed bytes.Buffer
			stream, _ := zstd.NewWriter(&packed, zstd.WithWindowSize(8<<20), zstd.WithEncoderConcurrency(1))
			_, err := stream.Write(plain)
			if err := errors.Join(err, stream.Flush(), stream.Close()); err != nil {
				t.Fatal(err)
			}
			return packed.Bytes(), kgo.CodecZstd
		},
	}
	for name, codec := range codecs {
		if compressor, _ := kgo.DefaultCompressor(codec); compressor != nil {
			all[name] = func(plain []byte) ([]byte, kgo.CompressionCodecType) {
				return compressor.Compress(new(bytes.Buffer), plain)
			}
		}
	}
	return all
}

func TestEveryCodecIsHeldToTheLimit(t *testing.T) {
	const limit = 3 << 20
	var text []byte
	for i := 0; len(text) < 2*limit; i++ {
		text = fmt.Appendf(text, `{"id":"e%d"}`, i)
	}
	value := func(size int) []byte { return encoded(1, kmsg.Record{Value: text[:size]}) }
	for name, pack := range packers(t) {
		d := Cluster{BatchLimit: limit}.decompressor()
		for what, plain := range map[string][]byte{
			"a large value": value(2 * limit),
			"many records":  encoded(limit/recordOverhead, kmsg.Record{}),
			"many headers":  encoded(1, kmsg.Record{Headers: make([]kmsg.Header, limit/headerOverhead)}),
		} {
			if _, err := d.Decompress(pack(plain)); !errors.Is(err, kgo.ErrMaxDecompress) {
				t.Errorf("%s, %s: %v", name, what, err)
			}
		}
		packed, codec := pack(value(100_000))
		if _, err := d.Decompress(packed[:len(packed)/2], codec); !errors.Is(err, kgo.ErrMaxDecompress) {
			t.Errorf("%s, cut short: %v", name, err)
		}
		for _, size := range []int{10, scratchBytes - 20, scratchBytes - 13, scratchBytes, limit - 300} {
			if got, err := d.Decompress(pack(value(size))); err != nil || !bytes.Equal(got, value(size)) {
				t.Errorf("%s, a value of %d bytes: %d bytes, %v", name, size, len(got), err)
			}
		}
	}
}
