package registry

import (
	"bytes"
	"encoding/base64"
	"strconv"
	"time"

	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"

	avro "github.com/confluentinc/confluent-avro-go/v2"
)

var limited = avro.WithReaderConfig(avro.Config{MaxByteSliceSize: ledger.MaxBytes}.Freeze())

// translator writes Avro out as the JSON that its producer would have sent. It walks the schema itself, because the
// library's decoder builds the whole value first, and five bytes of Avro can be a list of a billion nulls.
type translator struct {
	in      *avro.Reader
	out     []byte
	refusal *ledger.Refusal
}

func toJSON(schema avro.Schema, payload []byte) ([]byte, *ledger.Refusal) {
	t := translator{in: avro.NewReader(nil, 0, limited).Reset(payload), out: make([]byte, 0, 256)}
	t.value(schema, 1)
	if !t.stopped() {
		if t.in.Peek(); t.in.Error == nil {
			t.misfit("bytes are left over")
		}
	}
	return t.out, t.refusal
}

func (t *translator) misfit(cause any) {
	t.refusal = ledger.Refuse(ledger.Malformed, "it is not Avro of that schema: %v", cause)
}

// stopped is checked before each value. Every value writes something, so the output limit also bounds the time.
func (t *translator) stopped() bool {
	switch {
	case t.refusal != nil:
	case t.in.Error != nil:
		t.misfit(t.in.Error)
	case len(t.out) > ledger.MaxBytes:
		t.refusal = tooLong
	}
	return t.refusal != nil
}

func (t *translator) value(schema avro.Schema, depth int) {
	if t.stopped() {
		return
	}
	switch schema := schema.(type) {
	case *avro.RefSchema:
		t.value(schema.Schema(), depth)
	case *avro.UnionSchema:
		if branch, ok := choose(t, schema.Types()); ok {
			t.value(branch, depth)
		}
	case *avro.EnumSchema:
		symbol, _ := choose(t, schema.Symbols())
		t.text(symbol)
	case *avro.RecordSchema:
		t.nest("{}", depth, func() {
			for _, field := range schema.Fields() {
				t.member(field.Name(), field.Type(), depth)
			}
		})
	case *avro.MapSchema:
		t.nest("{}", depth, func() { t.blocks(func() { t.member(t.in.ReadString(), schema.Values(), depth) }) })
	case *avro.ArraySchema:
		t.nest("[]", depth, func() { t.blocks(func() { t.element(schema.Items(), depth) }) })
	case *avro.FixedSchema:
		if schema.Size() < 0 || schema.Size() > ledger.MaxBytes {
			t.misfit("a fixed field is larger than any message")
			return
		}
		raw := make([]byte, schema.Size())
		t.in.Read(raw)
		t.binary(raw, schema.Logical())
	case *avro.PrimitiveSchema:
		t.primitive(schema)
	default:
		t.out = append(t.out, "null"...)
	}
}

func choose[T any](t *translator, choices []T) (choice T, ok bool) {
	index := t.in.ReadLong()
	if index < 0 || index >= int64(len(choices)) {
		t.misfit("a union or an enum has no choice " + strconv.FormatInt(index, 10))
		return choice, false
	}
	return choices[index], true
}

func (t *translator) nest(brackets string, depth int, fill func()) {
	if depth > ledger.MaxDepth {
		t.refusal = tooDeep
		return
	}
	t.out = append(t.out, brackets[0])
	fill()
	t.out = append(bytes.TrimSuffix(t.out, []byte(",")), brackets[1])
}

func (t *translator) member(name string, schema avro.Schema, depth int) {
	t.text(name)
	t.out = append(t.out, ':')
	t.element(schema, depth)
}

func (t *translator) element(schema avro.Schema, depth int) {
	t.value(schema, depth+1)
	t.out = append(t.out, ',')
}

// blocks reads the items of an array or a map, which come in counted runs.
func (t *translator) blocks(item func()) {
	for !t.stopped() {
		count, _ := t.in.ReadBlockHeader()
		if count == 0 {
			return
		}
		for ; count != 0 && !t.stopped(); count-- {
			item()
		}
	}
}

func (t *translator) text(text string) { t.out = rawjson.AppendQuote(t.out, text) }

func (t *translator) primitive(schema *avro.PrimitiveSchema) {
	switch schema.Type() {
	case avro.Boolean:
		t.out = strconv.AppendBool(t.out, t.in.ReadBool())
	case avro.Int, avro.Long:
		t.whole(t.in.ReadLong(), schema)
	case avro.Float:
		t.out = appendFloat(t.out, float64(t.in.ReadFloat()), 32)
	case avro.Double:
		t.out = appendFloat(t.out, t.in.ReadDouble(), 64)
	case avro.String:
		t.text(t.in.ReadString())
	case avro.Bytes:
		t.binary(t.in.ReadBytes(), schema.Logical())
	default:
		t.out = append(t.out, "null"...)
	}
}

const zoneless = "2006-01-02T15:04:05.999999999"

// moments are the logical types that count time since 1970. Those written without a zone are read in --time-zone.
var moments = map[string]struct {
	at     func(int64) time.Time
	layout string
}{
	"date":                   {func(days int64) time.Time { return time.Unix(days*24*60*60, 0) }, time.DateOnly},
	"timestamp-millis":       {time.UnixMilli, time.RFC3339Nano},
	"timestamp-micros":       {time.UnixMicro, time.RFC3339Nano},
	"timestamp-nanos":        {unixNano, time.RFC3339Nano},
	"local-timestamp-millis": {time.UnixMilli, zoneless},
	"local-timestamp-micros": {time.UnixMicro, zoneless},
	"local-timestamp-nanos":  {unixNano, zoneless},
}

func unixNano(count int64) time.Time { return time.Unix(0, count) }

func (t *translator) whole(number int64, schema *avro.PrimitiveSchema) {
	name, _ := schema.Prop("logicalType").(string) // where the library leaves a logical type that it does not know
	if logical := schema.Logical(); logical != nil {
		name = string(logical.Type())
	}
	if moment, isTime := moments[name]; isTime {
		t.text(moment.at(number).UTC().Format(moment.layout))
	} else {
		t.out = strconv.AppendInt(t.out, number, 10)
	}
}

// binary writes a decimal with all its digits, and other bytes in base64.
func (t *translator) binary(raw []byte, logical avro.LogicalSchema) {
	if decimal, isDecimal := logical.(*avro.DecimalLogicalSchema); isDecimal {
		t.out, t.refusal = appendDecimal(t.out, raw, decimal.Scale())
	} else {
		t.text(base64.StdEncoding.EncodeToString(raw))
	}
}
