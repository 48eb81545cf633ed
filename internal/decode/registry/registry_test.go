package registry_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/decode/registry"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

// written is what the scripts in testdata made with other libraries.
type written struct {
	Replies            map[string]jsontext.Value
	Payment, InHeaders []broker.Message
	Kinds              []byte
}

func load(t *testing.T) (written, *registry.Client) { return loadFile(t, "testdata/avro.json") }

func loadFile(t *testing.T, name string) (w written, client *registry.Client) {
	text, err := os.ReadFile(name)
	testkit.Check(t, err)
	testkit.Check(t, json.Unmarshal(text, &w))
	return w, serve(t, func(reply http.ResponseWriter, r *http.Request) { _, _ = reply.Write(w.Replies[r.URL.Path]) })
}

func serve(t *testing.T, handler http.HandlerFunc) *registry.Client {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := registry.New(strings.Replace(server.URL, "//", "//keyname:hunter2%2F@", 1) + "/")
	testkit.Check(t, err)
	return client
}

func answering(t *testing.T, status int, body string) *registry.Client {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	})
}

func prepared(t *testing.T, client *registry.Client, m broker.Message) *decode.Settings {
	t.Helper()
	decoder := &decode.Settings{Rules: ledger.Standard()}
	testkit.Check(t, client.Prepare(t.Context(), decoder, &m))
	return decoder
}

func read(t *testing.T, client *registry.Client, m broker.Message) decode.Reading {
	t.Helper()
	return prepared(t, client, m).Decode(&m)
}

func framed(payload string) broker.Message {
	return broker.Message{Value: []byte("\x00\x00\x00\x00\x07" + payload)}
}

func refused(t *testing.T, reading decode.Reading, reason ledger.Reason, phrase string) {
	t.Helper()
	if r := reading.Refusal; r == nil || r.Reason != reason || !strings.Contains(r.Message, phrase) {
		t.Errorf("wanted %s with %q, got %+v", reason, phrase, r)
	}
}

func TestAvroFromAnotherLibraryReadsAsItsJSON(t *testing.T) {
	w, client := load(t)
	for i, clean := range []string{
		`{"id":"evt_1","type":"payment.authorized","payment_id":"pay_1","merchant_id":"m_1","amount":10000,"currency":"USD","occurred_at":"2026-03-01T10:00:00.123Z"}`,
		`{"id":"evt_2","type":"payment.captured","payment_id":"pay_1","amount":10000,"fee":320,"currency":"USD","occurred_at":"2026-03-01T10:00:00.123Z","metadata":{"note":"café"}}`,
		`{"id":"evt_3","type":"payment.refunded","payment_id":"pay_1","amount":2500,"fee":80,"occurred_at":"2026-03-01T10:00:00.123456Z"}`,
	} {
		reading := read(t, client, w.Payment[i])
		testkit.Equal(t, clean, reading.Event, read(t, nil, broker.Message{Value: []byte(clean)}).Event)
		testkit.Equal(t, "readable", reading.Readable(), true)
	}

	text, refusal := prepared(t, client, broker.Message{Value: w.Kinds}).Schemas[decode.SchemaID{Number: 4}](w.Kinds[5:])
	testkit.Equal(t, "refusal", refusal, (*ledger.Refusal)(nil))
	testkit.Equal(t, "every kind of value", string(text), `{"total":{"value":90071992547409.93,"currency":"USD"},"back":-1.005,`+
		`"local":"2026-03-01T10:00:00.123456","nanos":"2026-03-01T10:00:00.123456789Z","day":"2026-03-01",`+
		`"doubles":[1000.0,10.1,"NaN"],"single":0.1,"flag":true,"raw":"/wA=","next":{"next":{"next":null}}}`)
}

func TestAvroThatARegistryAcceptsIsRead(t *testing.T) {
	client := answering(t, http.StatusOK, fmt.Sprintf(`{"schema":%q}`, `{"type":"record","name":"Paid","namespace":"com.my-shop","fields":[
		{"name":"id","type":["string","null"],"default":null}, {"name":"type","type":"string","default":null},
		{"name":"payment_id","type":"string"}, {"name":"default","type":["null","com.my-shop.Paid"],"default":7}]}`))
	reading := read(t, client, framed("\x00\x04e1\x1epayment.created\x04p1\x00"))
	testkit.Equal(t, "event", []any{reading.Refusal, reading.ID, reading.Subject.ID}, []any{(*ledger.Refusal)(nil), "e1", "p1"})
}

func TestWhatCannotBeReadNamesItsCause(t *testing.T) {
	long := func(n int64) string { return string(binary.AppendVarint(nil, n)) }
	const list = `{"type":"record","name":"L","fields":[{"name":"next","type":["null","L"]}]}`
	for _, c := range []struct {
		kind, schema, payload string
		reason                ledger.Reason
		phrase                string
	}{
		{"JSON", `{}`, `{"id":`, ledger.Malformed, "not valid JSON"},
		{"AVRO", `{"type":"nonsense"}`, "x", ledger.Malformed, "not a valid Avro schema"},
		{"AVRO", `"string"`, long(9) + "short", ledger.Malformed, "not Avro of that schema"},
		{"AVRO", `"string"`, long(1) + "long", ledger.Malformed, "left over"},
		{"AVRO", `"string"`, long(1 << 40), ledger.Malformed, "not Avro of that schema"},
		{"AVRO", list, long(2), ledger.Malformed, "no choice 2"},
		{"AVRO", list, strings.Repeat(long(1), 100_000), ledger.TooLarge, "deep"},
		{"AVRO", `{"type":"array","items":"null"}`, long(1 << 60), ledger.TooLarge, "limit"},
		{"AVRO", `{"type":"fixed","name":"F","size":2000000000}`, "x", ledger.Malformed, "fixed"},
		{"AVRO", `{"type":"bytes","logicalType":"decimal","precision":999999999,"scale":999999999}`, long(1) + "x", ledger.TooLarge, "decimal"},
		{"AVRO", `{"type":"map","values":"string"}`, long(1) + long(2) + "id" + long(2) + "e\xfe" + long(0), ledger.Invalid, "UTF-8"},
	} {
		client := answering(t, http.StatusOK, fmt.Sprintf(`{"schemaType":%q,"schema":%q}`, c.kind, c.schema))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		refused(t, read(t, client, framed(c.payload)), c.reason, c.phrase)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 16<<20 {
			t.Errorf("%s took %d bytes", c.schema, allocated)
		}
	}
}

func TestAFailingRegistryIsAnOutageThatKeepsThePasswordOut(t *testing.T) {
	clients := []*registry.Client{
		answering(t, http.StatusOK, "<html>"), answering(t, http.StatusOK, "{}"),
		serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }),
		serve(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }),
	}
	for _, status := range []int{401, 403, 404, 429, 500, 503} {
		clients = append(clients, answering(t, status, fmt.Sprintf(`{"error_code":%d,"message":"keyname:hunter2"}`, status)))
	}
	for i, client := range clients {
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		err := client.Prepare(ctx, &decode.Settings{}, new(framed("x")))
		cancel()
		if err == nil || strings.Contains(err.Error(), "hunter2") || strings.Contains(err.Error(), "keyname") {
			t.Errorf("registry %d: %v", i, err)
		}
	}
	for _, address := range []string{"me:hunter2@host", "http://me:hunter2%zz@host", "http://me:1/hunter2@host", "http://me:1#hunter2@host"} {
		if _, err := registry.New(address); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestAMissingSchemaIsAskedForAgainAndAFoundOneIsNot(t *testing.T) {
	var requests atomic.Int32
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch user, password, _ := r.BasicAuth(); {
		case user != "keyname" || password != "hunter2/":
			w.WriteHeader(http.StatusUnauthorized)
		case requests.Add(1) == 1:
			http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
		default:
			_, _ = w.Write([]byte(`{"schema":"\"string\""}`))
		}
	})
	const text = `{"id":"e1","type":"payment.created","payment_id":"p1"}`
	message := framed(string(binary.AppendVarint(nil, int64(len(text)))) + text)
	refused(t, read(t, client, message), ledger.Malformed, "schema 7: the registry has no such schema")
	testkit.Equal(t, "ids", []string{read(t, client, message).ID, read(t, client, message).ID}, []string{"e1", "e1"})
	testkit.Equal(t, "framed JSON", read(t, client, broker.Message{Value: []byte("\x00\x00\x00\x00\x08" + text)}).ID, "e1")
	testkit.Equal(t, "requests", requests.Load(), int32(2))
}

func TestMutatedAvroIsRefusedOrBecomesJSON(t *testing.T) {
	w, client := load(t)
	random := rand.New(rand.NewPCG(1, 1))
	for _, value := range [][]byte{w.Payment[1].Value, w.Payment[2].Value, w.Kinds} {
		schema := prepared(t, client, broker.Message{Value: value}).Schemas[decode.SchemaID{Number: int(value[4])}]
		for range 10_000 {
			payload := slices.Clone(value[5:])
			for range 1 + random.IntN(3) {
				payload[random.IntN(len(payload))] = byte(random.Uint32())
			}
			if text, refusal := schema(payload); refusal == nil && !jsontext.Value(text).IsValid(jsontext.AllowInvalidUTF8(true)) {
				t.Fatalf("%q became %q", payload, text)
			}
		}
	}
}
