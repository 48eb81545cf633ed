package testkit

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/gorillamux"
	"github.com/go-json-experiment/json"

	"ledger/api"
	"ledger/internal/service/client"
	"ledger/internal/service/local"
)

// Instance is a running `ledger serve` or `ledger dev`.
type Instance struct {
	*local.Process
	client.Client
	t       testing.TB
	peakKiB int
}

// Serve starts an instance with short retries, which args may override, and waits until it is ready.
func (w *World) Serve(args ...string) *Instance {
	w.T.Helper()
	command := w.Command(append([]string{"serve"}, args...)...)
	command.Env = append(command.Env, "LEDGER_MAX_RETRIES=2", "LEDGER_RETRY_BACKOFF=20ms", "LEDGER_SESSION_TIMEOUT=6s")
	return Start(w.T, command).Ready()
}

// Start runs a command that serves the API, on a free port.
func Start(t testing.TB, command *exec.Cmd) *Instance {
	t.Helper()
	return StartOn(t, "127.0.0.1", command)
}

// StartOn is Start for a command that has another address.
func StartOn(t testing.TB, host string, command *exec.Cmd) *Instance {
	t.Helper()
	address := fmt.Sprint(host, ":", local.FreePort())
	command.Env = append(command.Env, "LEDGER_HTTP_ADDR="+address)
	process, err := local.StartProcess(command, filepath.Join(t.TempDir(), "ledger.log"), syscall.SIGKILL)
	Check(t, err)
	i := &Instance{Process: process, Client: client.Client{URL: "http://" + address}, t: t}
	t.Cleanup(func() {
		i.End(syscall.SIGKILL)
		if log := i.Said(); strings.Contains(log, "DATA RACE") || strings.Contains(log, "panic") {
			t.Errorf("the service raced or panicked:\n%s", log[max(len(log)-20000, 0):])
		} else if t.Failed() {
			t.Logf("the log of %s ends:\n%s", address, i.Tail())
		}
	})
	return i
}

// Ready waits until the instance says that it is.
func (i *Instance) Ready() *Instance {
	i.t.Helper()
	Check(i.t, i.Await(i.t.Context(), func() error {
		_, err := i.Bytes(i.t.Context(), http.MethodGet, "/readyz", nil, nil)
		return err
	}))
	return i
}

// Said is the instance's whole log.
func (i *Instance) Said() string {
	text, _ := os.ReadFile(i.Log)
	return string(text)
}

// Stop shuts the instance down as an orchestrator would, and checks that it leaves cleanly.
func (i *Instance) Stop() {
	i.t.Helper()
	if i.End(syscall.SIGTERM); !i.ProcessState.Success() {
		i.t.Fatalf("after SIGTERM: %v\n%s", i.ProcessState, i.Tail())
	}
}

// PeakMemory is the most resident memory that the process has had, in MiB. Only Linux tells, and only while the
// process runs: after that it is the last answer. The figure that a wait gives would count the parent's memory too.
func (i *Instance) PeakMemory() int {
	i.t.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", i.Process.Process.Pid))
	if found := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status); found != nil {
		i.peakKiB, err = strconv.Atoi(string(found[1]))
	}
	if i.peakKiB == 0 {
		i.t.Fatal("the process's memory cannot be read: ", err)
	}
	return i.peakKiB >> 10
}

// Until waits for a status that satisfies a condition.
func (i *Instance) Until(what string, holds func(api.Status) bool) (status api.Status) {
	i.t.Helper()
	Eventually(i.t, what, func() bool {
		var err error
		status, err = client.Get[api.Status](i.t.Context(), i.Client, "/v1/status", nil)
		return err == nil && holds(status)
	})
	return status
}

// CaughtUp waits until the topic has been read.
func (i *Instance) CaughtUp() api.Status {
	i.t.Helper()
	return i.Until("the topic is read", func(s api.Status) bool { return s.Lag != nil && *s.Lag == 0 })
}

// Drain waits until the topic has been read, nothing waits or is due, and the outbox is empty.
func (i *Instance) Drain() api.Status {
	i.t.Helper()
	return i.Until("the ledger has drained", func(s api.Status) bool {
		return s.Lag != nil && *s.Lag+s.Waiting+s.OutboxDepth == 0 && (s.TimersDue == nil || *s.TimersDue == 0)
	})
}

// Run runs one of the API's command-line clients against this instance, from the instance's own binary.
func (i *Instance) Run(stdin string, args ...string) Output {
	i.t.Helper()
	command := commandOf(i.t, i.Path, args...)
	command.Env, command.Stdin = append(command.Env, "LEDGER_URL="+i.URL, "LEDGER_TOKEN="+i.Token), strings.NewReader(stdin)
	return Run(i.t, command)
}

// Document is the OpenAPI document.
var Document = sync.OnceValue(func() *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromData(api.Document)
	if err != nil {
		panic(err)
	}
	return document
})

var router = sync.OnceValue(func() routers.Router {
	router, err := gorillamux.NewRouter(Document())
	if err != nil {
		panic(err)
	}
	return router
})

// Request sends one request, and checks that the reply fits the OpenAPI document. It is safe in a goroutine.
func (i *Instance) Request(method, path, body string, headers ...string) (status int, reply []byte) {
	i.t.Helper()
	request, err := http.NewRequestWithContext(i.t.Context(), method, i.URL+path, strings.NewReader(body))
	if err != nil {
		i.t.Error(err)
		return 0, nil
	}
	if i.Token != "" {
		request.Header.Set("Authorization", "Bearer "+i.Token)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if request.Header.Set(name, value); name == "Host" {
			request.Host = value
		}
	}
	response, err := (&http.Client{Transport: i.Transport}).Do(request)
	if err == nil {
		reply, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	if err != nil {
		i.t.Error(err)
		return 0, nil
	}
	if route, _, err := router().FindRoute(request); err == nil {
		if err := openapi3filter.ValidateResponse(i.t.Context(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, Route: route},
			Status:                 response.StatusCode, Header: response.Header, Body: io.NopCloser(bytes.NewReader(reply)),
			Options: &openapi3filter.Options{IncludeResponseStatus: true},
		}); err != nil {
			i.t.Errorf("%s %s does not fit the document: %.1500v", method, path, err)
		}
	}
	return response.StatusCode, reply
}

// Call sends a request that must get a status, and decodes the reply.
func Call[Reply any](i *Instance, want int, method, path, body string) (reply Reply) {
	i.t.Helper()
	status, text := i.Request(method, path, body)
	if status != want {
		i.t.Fatalf("%s %s: status %d, not %d: %s", method, path, status, want, text)
	}
	Check(i.t, json.Unmarshal(text, &reply, api.Lenient))
	return reply
}

// Get reads a document.
func Get[Reply any](i *Instance, path string) Reply {
	i.t.Helper()
	return Call[Reply](i, http.StatusOK, http.MethodGet, path, "")
}

// Post sends a request that must succeed.
func Post[Reply any](i *Instance, path, body string) Reply {
	i.t.Helper()
	return Call[Reply](i, http.StatusOK, http.MethodPost, path, body)
}

// Balances gives those that are not zero, as "account CURRENCY", through the API.
func (i *Instance) Balances() map[string]int64 {
	i.t.Helper()
	list, err := client.GetAll[api.Balance](i.t.Context(), i.Client, "/v1/balances", nil, 0)
	Check(i.t, err)
	balances := map[string]int64{}
	for _, b := range list.Items {
		if b.Balance.Sign() != 0 {
			balances[b.Account+" "+b.Currency] = b.Balance.Int64()
		}
	}
	return balances
}

// Letters lists all open dead letters.
func (i *Instance) Letters() []api.Letter {
	i.t.Helper()
	list, err := client.GetAll[api.Letter](i.t.Context(), i.Client, "/v1/dlq", nil, 0)
	Check(i.t, err)
	return list.Items
}
