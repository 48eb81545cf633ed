package registry_test

import (
	"encoding/binary"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"ledger/internal/broker"
	"ledger/internal/decode"
	"ledger/internal/ledger"
	"ledger/test/testkit"
)

// withNulls has a list of nulls in its metadata, and another that nothing reads.
const withNulls = `{"type":"record","name":"E","fields":[
	{"name":"id","type":"string"},{"name":"type","type":"string"},{"name":"payment_id","type":"string"},
	{"name":"metadata","type":{"type":"record","name":"M","fields":[{"name":"list","type":{"type":"array","items":"null"}}]}},
	{"name":"unread","type":{"type":"array","items":"null"}}]}`

func nulls(inMetadata, unread int64) broker.Message {
	var payload []byte
	for _, text := range []string{"e1", "payment.created", "p1"} {
		payload = append(binary.AppendVarint(payload, int64(len(text))), text...)
	}
	for _, count := range []int64{inMetadata, unread} {
		payload = append(binary.AppendVarint(payload, count), 0)
	}
	return framed(string(payload))
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAnEventKeepsLittleMoreThanItsMessage(t *testing.T) {
	client := answering(t, http.StatusOK, fmt.Sprintf(`{"schema":%q}`, withNulls))
	refused(t, read(t, client, nulls(50_000, 1)), ledger.TooLarge, "the limit for a message of that size is 4096")
	testkit.Equal(t, "the id on its letter", read(t, client, nulls(50_000, 1)).ID, "e1")
	testkit.Equal(t, "metadata within the limit", len(read(t, client, nulls(800, 1)).Metadata), len(`{"list":[]}`)+800*len("null,")-1)
	testkit.Equal(t, "metadata beside an unread list", string(read(t, client, nulls(1, 50_000)).Metadata), `{"list":[null]}`)

	for _, message := range []broker.Message{nulls(50_000, 1), nulls(1, 50_000)} {
		decoder, batch, before := prepared(t, client, message), make([]decode.Reading, 40), liveBytes()
		for i := range batch {
			batch[i] = decoder.Decode(&message)
		}
		if held := liveBytes() - before; held > 2<<20 {
			t.Errorf("%d messages of %d bytes hold %d bytes", len(batch), len(message.Value), held)
		}
		runtime.KeepAlive(batch)
	}
}

func TestWhatSchema1BookedStillReadsAsThatEvent(t *testing.T) {
	message := nulls(50_000, 1)
	decoder := prepared(t, answering(t, http.StatusOK, fmt.Sprintf(`{"schema":%q}`, withNulls)), message)
	var err error
	decoder.Rules, err = ledger.Schema1()
	testkit.Check(t, err)
	testkit.Equal(t, "refusal", decoder.Decode(&message).Refusal, (*ledger.Refusal)(nil))
}

func TestAForbiddenSchemaIsRefusedOnlyIfTheLoginCanReadSomethingElse(t *testing.T) {
	const text = `{"id":"e1","type":"payment.created","payment_id":"p1"}`
	const plain = `{"schema":"\"string\""}`
	const referring = `{"schema":"\"string\"","references":[{"name":"R","subject":"secret","version":1}]}`
	message := framed(string(binary.AppendVarint(nil, int64(len(text)))) + text)
	other := broker.Message{Value: []byte(strings.Replace(string(message.Value), "\x07", "\x08", 1))}

	var allowed atomic.Pointer[map[string]string]
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if reply, ok := (*allowed.Load())[r.URL.Path]; ok {
			_, _ = w.Write([]byte(reply))
		} else {
			http.Error(w, `{"error_code":40301,"message":"keyname is denied"}`, http.StatusForbidden)
		}
	})
	outage := func(when string, replies map[string]string) {
		t.Helper()
		allowed.Store(&replies)
		if err := client.Prepare(t.Context(), &decode.Settings{}, &message); err == nil || !strings.Contains(err.Error(), "403") {
			t.Errorf("%s: %v", when, err)
		}
	}
	deadLetter := func(replies map[string]string) {
		t.Helper()
		allowed.Store(&replies)
		refused(t, read(t, client, message), ledger.Malformed, "schema 7: the registry does not let this login read it")
	}

	outage("everything is forbidden", nil)
	outage("the login sees no subject", map[string]string{"/subjects": `[]`})
	deadLetter(map[string]string{"/subjects": `["other"]`})
	deadLetter(map[string]string{"/subjects": `["other"]`, "/schemas/ids/7": referring})

	allowed.Store(&map[string]string{"/schemas/ids/8": plain})
	testkit.Equal(t, "an event of another schema", read(t, client, other).ID, "e1")
	deadLetter(map[string]string{"/schemas/ids/8": plain})
	outage("the login is revoked after it has read a schema", nil)

	allowed.Store(&map[string]string{"/schemas/ids/7": plain})
	testkit.Equal(t, "the event, once access is granted", read(t, client, message).ID, "e1")
}

func TestALoginThatRecoversBetweenTwoRequestsRefusesNothing(t *testing.T) {
	var requests atomic.Int32
	client := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case requests.Add(1) == 1:
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/subjects":
			_, _ = w.Write([]byte(`["events-value"]`))
		default:
			_, _ = fmt.Fprintf(w, `{"schema":%q}`, withNulls)
		}
	})
	testkit.Equal(t, "refusal", read(t, client, nulls(1, 1)).Refusal, (*ledger.Refusal)(nil))
}
