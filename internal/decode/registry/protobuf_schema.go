package registry

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"ledger/internal/decode"
	"ledger/internal/ledger"
)

// builtIn declares files that a registry knows by itself, and so does not list as references. The library has those of
// google/protobuf.
var builtIn = map[string]string{
	"confluent/meta.proto": `syntax = "proto3"; package confluent; import "google/protobuf/descriptor.proto";
		message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
		extend google.protobuf.FileOptions { Meta file_meta = 1088; }
		extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
		extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
		extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
		extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }`,
	"confluent/type/decimal.proto": `syntax = "proto3"; package confluent.type;
		message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }`,
	"google/type/money.proto": `syntax = "proto3"; package google.type;
		message Money { string currency_code = 1; int64 units = 2; int32 nanos = 3; }`,
	"google/type/decimal.proto": `syntax = "proto3"; package google.type; message Decimal { string value = 1; }`,
	"google/type/date.proto": `syntax = "proto3"; package google.type;
		message Date { int32 year = 1; int32 month = 2; int32 day = 3; }`,
}

// compileProtobuf reads with the messages of the last file.
func compileProtobuf(files []file) decode.Schema {
	const root = "the-registered-schema.proto"
	texts := map[string]string{root: files[len(files)-1].text}
	for _, f := range files[:len(files)-1] {
		texts[f.name] = f.text
	}
	resolve := func(name string) (protocompile.SearchResult, error) {
		for _, known := range []map[string]string{texts, builtIn} {
			if text, found := known[name]; found {
				return sourceOf(name, text), nil
			}
		}
		return protocompile.SearchResult{}, fmt.Errorf("it imports %s, which is not among its references", name)
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	compiled, err := compiler.Compile(context.Background(), root) // it does no I/O, and a timeout must not be cached as a fault
	if err != nil {
		return refusing("it is not a valid Protobuf schema: %.200s", err.Error())
	}
	return func(payload []byte) ([]byte, *ledger.Refusal) {
		message, payload, err := cutIndexes(compiled[0], payload)
		if err != nil {
			return nil, notProtobuf(err)
		}
		return protobufToJSON(message, payload)
	}
}

// sourceOf takes both forms in which producers register a file: its text, or its descriptor in base64.
func sourceOf(name, text string) protocompile.SearchResult {
	var descriptor descriptorpb.FileDescriptorProto
	if raw, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(raw, &descriptor) == nil {
		descriptor.Name = &name
		nameForJSON(descriptor.GetMessageType())
		return protocompile.SearchResult{Proto: &descriptor}
	}
	return protocompile.SearchResult{Source: strings.NewReader(text)}
}

// nameForJSON fills in what a client's descriptor leaves out, and the compiler insists on.
func nameForJSON(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.GetField() {
			field.JsonName = field.Name
		}
		nameForJSON(message.GetNestedType())
	}
}

// cutIndexes reads which message of a file was written: a count, and then one index for each level of nesting.
// A count of zero means the first message.
func cutIndexes(file protoreflect.FileDescriptor, payload []byte) (message protoreflect.MessageDescriptor, rest []byte, err error) {
	next := func() int64 {
		number, size := binary.Varint(payload)
		if size <= 0 {
			return -1
		}
		payload = payload[size:]
		return number
	}
	count, messages := next(), file.Messages()
	for level := range max(count, 1) {
		index := min(count, level) // the first message, or -1 if there is no count
		if count > 0 {
			index = next()
		}
		if index < 0 || index >= int64(messages.Len()) {
			return nil, nil, errors.New("its indexes name no message of the file")
		}
		message = messages.Get(int(index))
		messages = message.Messages()
	}
	return message, payload, nil
}
