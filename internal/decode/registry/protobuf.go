package registry

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"ledger/internal/decode/rawjson"
	"ledger/internal/ledger"
)

// protobufWriter writes a message out as the JSON that its producer would have sent. Protobuf's own JSON differs: it
// puts quotes around 64-bit numbers, writes a whole double as an integer, and has no limit on its size.
type protobufWriter struct {
	out     []byte
	refusal *ledger.Refusal
}

func notProtobuf(cause error) *ledger.Refusal {
	return ledger.Refuse(ledger.Malformed, "it is not Protobuf of that schema: %v", cause)
}

func protobufToJSON(descriptor protoreflect.MessageDescriptor, payload []byte) ([]byte, *ledger.Refusal) {
	message := dynamicpb.NewMessage(descriptor)
	if err := (proto.UnmarshalOptions{RecursionLimit: 4 * ledger.MaxDepth}).Unmarshal(payload, message); err != nil {
		return nil, notProtobuf(err)
	}
	var w protobufWriter
	w.message(message, 1)
	return w.out, w.refusal
}

func (w *protobufWriter) stopped() bool {
	if w.refusal == nil && len(w.out) > ledger.MaxBytes {
		w.refusal = tooLong
	}
	return w.refusal != nil
}

func (w *protobufWriter) nest(brackets string, depth int, fill func()) {
	if depth > ledger.MaxDepth {
		w.refusal = tooDeep
		return
	}
	w.out = append(w.out, brackets[0])
	fill()
	w.out = append(bytes.TrimSuffix(w.out, []byte(",")), brackets[1])
	w.stopped()
}

func (w *protobufWriter) member(name string, write func()) {
	w.out = append(rawjson.AppendQuote(w.out, name), ':')
	write()
	w.out = append(w.out, ',')
}

func (w *protobufWriter) message(m protoreflect.Message, depth int) {
	// The writer had this very schema, so an unknown field shows that the bytes are something else.
	if len(m.GetUnknown()) > 0 && m.Descriptor().ExtensionRanges().Len() == 0 {
		w.refusal = ledger.Refuse(ledger.Malformed, "it is not Protobuf of that schema: it has a field that %s lacks", m.Descriptor().FullName())
		return
	}
	if w.wellKnown(m, depth) {
		return
	}
	w.nest("{}", depth, func() {
		fields := m.Descriptor().Fields()
		for i := 0; i < fields.Len() && !w.stopped(); i++ {
			// A field without presence is not sent when it is zero, so a zero must be written for it.
			if f := fields.Get(i); m.Has(f) || !f.HasPresence() && !f.IsList() && !f.IsMap() {
				w.member(string(f.Name()), func() { w.field(f, m.Get(f), depth+1) })
			}
		}
	})
}

// wellKnown writes the messages that stand for a plain value, and reports whether m is one.
func (w *protobufWriter) wellKnown(m protoreflect.Message, depth int) bool {
	descriptor := m.Descriptor()
	value, scale := descriptor.Fields().ByName("value"), descriptor.Fields().ByName("scale")
	switch name := string(descriptor.FullName()); {
	case name == "confluent.type.Decimal" && value != nil && value.Kind() == protoreflect.BytesKind &&
		scale != nil && scale.Kind() == protoreflect.Int32Kind:
		w.out, w.refusal = appendDecimal(w.out, m.Get(value).Bytes(), int(m.Get(scale).Int()))
	case value != nil && (name == "google.type.Decimal" || descriptor.ParentFile().Path() == "google/protobuf/wrappers.proto"):
		w.field(value, m.Get(value), depth)
	case name == "google.protobuf.Timestamp" || name == "google.protobuf.Duration" || name == "google.protobuf.Struct":
		text, err := protojson.Marshal(m.Interface())
		if w.out = append(w.out, text...); err != nil {
			w.refusal = notProtobuf(err)
		}
	default:
		return false
	}
	return true
}

func (w *protobufWriter) field(f protoreflect.FieldDescriptor, value protoreflect.Value, depth int) {
	switch {
	case f.IsList():
		w.nest("[]", depth, func() {
			for i := 0; i < value.List().Len() && !w.stopped(); i++ {
				w.single(f, value.List().Get(i), depth+1)
				w.out = append(w.out, ',')
			}
		})
	case f.IsMap():
		keys := make([]protoreflect.MapKey, 0, value.Map().Len())
		for key := range value.Map().Range {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
		w.nest("{}", depth, func() {
			for i := 0; i < len(keys) && !w.stopped(); i++ {
				w.member(keys[i].String(), func() { w.single(f.MapValue(), value.Map().Get(keys[i]), depth+1) })
			}
		})
	default:
		w.single(f, value, depth)
	}
}

func (w *protobufWriter) single(f protoreflect.FieldDescriptor, value protoreflect.Value, depth int) {
	switch value := value.Interface().(type) {
	case protoreflect.Message:
		w.message(value, depth)
	case string:
		w.out = rawjson.AppendQuote(w.out, value)
	case []byte:
		w.out = rawjson.AppendQuote(w.out, base64.StdEncoding.EncodeToString(value))
	case float32:
		w.out = appendFloat(w.out, float64(value), 32)
	case float64:
		w.out = appendFloat(w.out, value, 64)
	case protoreflect.EnumNumber:
		if symbol := f.Enum().Values().ByNumber(value); symbol != nil {
			w.out = rawjson.AppendQuote(w.out, string(symbol.Name()))
		} else {
			w.out = strconv.AppendInt(w.out, int64(value), 10)
		}
	default: // true, false or a whole number
		w.out = append(w.out, protoreflect.ValueOf(value).String()...)
	}
}
