package deploy

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"ledger/api"
	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func TestAlertRules(t *testing.T) {
	needPrograms(t)
	run(t, "promtool", "check", "config", "prometheus/prometheus.yml")
	run(t, "promtool", "test", "rules", "prometheus/alerts_test.yml")
}

func freeAddress() string { return fmt.Sprint("127.0.0.1:", local.FreePort()) }

func get(address string) (string, error) {
	response, err := http.Get(address)
	if err != nil {
		return "", err
	}
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), errors.Join(err, response.Body.Close())
}

// start runs a server until the test ends, and waits until it is ready.
func start(t *testing.T, ready func() error, program string, args ...string) {
	t.Helper()
	process, err := local.StartProcess(exec.Command(program, args...), filepath.Join(t.TempDir(), "log"), syscall.SIGKILL)
	testkit.Check(t, err)
	t.Cleanup(func() { process.End(syscall.SIGKILL) })
	testkit.Check(t, process.Await(t.Context(), ready))
}

func answers(address string) func() error {
	return func() error {
		_, err := get(address)
		return err
	}
}

// monitoring is Prometheus and Alertmanager on our configuration, with other addresses and shorter intervals.
type monitoring struct {
	t          *testing.T
	prometheus string
	mu         sync.Mutex
	posts      []string // what the receiver in Slack's place has been sent
}

func monitor(t *testing.T, instances ...*testkit.Instance) *monitoring {
	m := &monitoring{t: t, prometheus: freeAddress()}
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		m.mu.Lock()
		defer m.mu.Unlock()
		m.posts = append(m.posts, string(body))
		_, _ = io.WriteString(w, "ok")
	}))
	t.Cleanup(receiver.Close)

	alertmanager := freeAddress()
	settings := adapt(t, "alertmanager/alertmanager.yml", "/run/secrets/slack_webhook_url", testkit.File(t, receiver.URL),
		"group_wait: 30s", "group_wait: 0s", "group_interval: 5m", "group_interval: 1s")
	start(t, answers("http://"+alertmanager+"/-/ready"), "prometheus-alertmanager", "--config.file="+settings,
		"--web.listen-address="+alertmanager, "--cluster.listen-address=", "--storage.path="+t.TempDir())

	var targets []string
	for _, instance := range instances {
		targets = append(targets, strings.TrimPrefix(instance.URL, "http://"))
	}
	rules, err := filepath.Abs("prometheus/alerts.yml")
	testkit.Check(t, err)
	settings = adapt(t, "prometheus/prometheus.yml", "ledger-1:9464, ledger-2:9464", strings.Join(targets, ", "),
		"alertmanager:9093", alertmanager, "alerts.yml", rules, "15s", "1s", "12s", "1s")
	start(t, answers("http://"+m.prometheus+"/-/ready"), "prometheus", "--config.file="+settings,
		"--web.listen-address="+m.prometheus, "--storage.tsdb.path="+t.TempDir())
	return m
}

// query returns the value of each series that an expression finds.
func (m *monitoring) query(expression string) (values []string) {
	m.t.Helper()
	body, err := get("http://" + m.prometheus + "/api/v1/query?query=" + url.QueryEscape(expression))
	testkit.Check(m.t, err)
	type series struct{ Value []any }
	for _, found := range parse[struct{ Data struct{ Result []series } }](m.t, body).Data.Result {
		values = append(values, fmt.Sprint(found.Value[1]))
	}
	return values
}

func (m *monitoring) await(expression, value string) {
	m.t.Helper()
	testkit.Eventually(m.t, expression+" is "+value, func() bool { return strings.Join(m.query(expression), " ") == value })
}

type attachment struct{ Title, Text, Color string }

func (m *monitoring) awaitPost(title string) (found attachment) {
	m.t.Helper()
	testkit.Eventually(m.t, "Slack is told "+title, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		for _, post := range m.posts {
			if found = parse[struct{ Attachments []attachment }](m.t, post).Attachments[0]; found.Title == title {
				m.t.Log(post)
				return true
			}
		}
		return false
	})
	return found
}

// dashboard returns each panel's queries by its title, with Grafana's variables filled in.
func dashboard(t *testing.T) map[string][]string {
	type panel struct {
		Title   string
		Targets []struct{ Expr string }
	}
	variables, queries := strings.NewReplacer("$job", "ledger", "$__rate_interval", "1m"), map[string][]string{}
	for _, panel := range parse[struct{ Panels []panel }](t, read(t, "grafana/dashboard.json")).Panels {
		for _, target := range panel.Targets {
			queries[panel.Title] = append(queries[panel.Title], variables.Replace(target.Expr))
		}
	}
	return queries
}

func TestMonitoring(t *testing.T) {
	needPrograms(t)
	w := testkit.NewWorld(t, 3)
	first := w.Serve()
	m, panels := monitor(t, first, w.Serve(), w.Serve()), dashboard(t)
	m.await(panels["Instances up"][0], "3")

	// A poison message raises one alert, and discarding it resolves the alert.
	w.Publish("not JSON")
	firing := m.awaitPost("[FIRING] LedgerDeadLetters (ledger, warning)")
	testkit.Equal(t, "the notification", []string{firing.Color, strings.TrimSpace(firing.Text)}, []string{"danger",
		"Open dead letters: 1. Their money is not in the books. <https://git.example/ledger/blob/main/docs/runbook.md#dead-letters|Runbook>"})
	m.await("ledger_dlq_depth", "1 1 1")
	testkit.Equal(t, "the dashboard's count", m.query(panels["Dead letters"][0]), []string{"1"})

	first.Run("", "dlq", "discard", first.Letters()[0].ID, "--note", "a test").Expect(t, 0)
	testkit.Equal(t, "the color", m.awaitPost("[RESOLVED] LedgerDeadLetters (ledger, warning)").Color, "good")

	// Lag grows while booking is stuck.
	w.DB.Do(`ALTER TABLE journal RENAME TO out_of_reach`)
	for _, lag := range []string{"5", "10"} {
		w.Publish(workedExample...)
		m.await(panels["Lag"][0], lag)
	}
	w.DB.Do(`ALTER TABLE out_of_reach RENAME TO journal`)
	first.Until("booking continues", func(s api.Status) bool { return s.Seq == 5 })
	m.await(panels["Lag"][0], "0")

	// Every query of the dashboard finds data.
	for title, queries := range panels {
		for _, query := range queries {
			testkit.Eventually(t, title+" shows something: "+query, func() bool { return len(m.query(query)) > 0 })
		}
	}

	// Every metric that a rule names is served.
	for _, metric := range regexp.MustCompile(`\bledger_\w+`).FindAllString(read(t, "prometheus/alerts.yml"), -1) {
		if len(m.query(metric)) == 0 {
			t.Errorf("no instance serves %s", metric)
		}
	}
}
