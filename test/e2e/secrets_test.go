package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func TestNoErrorHoldsASecret(t *testing.T) {
	w := world(t, 1)
	const secret = "hunter2"
	server := fmt.Sprint("127.0.0.1:", testkit.SharedPostgres(t).Port)
	own := testkit.NewCA(t).Issue(t)
	for _, c := range []struct {
		variables, args string
		status          int
		says            string
	}{
		{"", "doctor --database-url postgres://ledger:hunter2@" + server, 1, "password authentication failed"},
		{"", "migrate --database-url postgres://" + server + "/hunter2@" + server + "/x", 1, "percent-encoded"},
		{"", "migrate --database-url postgres://me:x@hunter2@" + server + "/x", 1, "percent-encoded"},
		{"", "migrate --database-url postgres://me:hunter2@" + server + "/x?sslmode=verify-full&sslrootcert=/missing", 1, "/missing"},
		{"", "migrate postgres://me:hunter2@" + server, 2, "unexpected argument"},
		{"", "status --url http://me:hunter2%zz@" + server, 1, "--url"},
		{"", "doctor --kafka-brokers me:hunter2@" + server, 2, "--kafka-username"},
		{"", "verify --kafka-brokers " + server + ",me:hunter2@" + server, 2, "--kafka-username"},
		{"LEDGER_KAFKA_BROKERS=me:hunter2@" + server, "serve", 2, "--kafka-username"},
		{"", "doctor --kafka-password -hunter2", 2, "--kafka-password"},
		{"", "doctor --kafka-password hunter2", 2, "--kafka-username"},
		{"", "doctor --kafka-username me --kafka-password hunter2", 2, "scram-sha-512"},
		{"", "doctor --kafka-cert-file " + own.CertFile + " --kafka-key-file hunter2", 2, "the key file cannot be read"},
		{"", "doctor --kafka-ca-file " + testkit.File(t, secret), 2, "holds no certificate"},
		{"", "serve --http-cert-file " + own.CertFile, 2, "both the certificate and its key"},
		{"", "serve --http-cert-file " + own.CertFile + " --http-key-file " + testkit.File(t, secret), 2, "in PEM"},
		{"LEDGER_TOKENS_FILE=me:operator:hunter2", "serve", 2, "LEDGER_TOKENS_FILE names cannot be read"},
		{"LEDGER_TOKENS_FILE=" + testkit.File(t, "\n"), "serve", 2, "is empty"},
		{"LEDGER_TOKENS_FILE=" + testkit.File(t, secret), "serve", 2, "token 1 is not"},
		{"LEDGER_DATABASE_URL_FILE=" + testkit.File(t, secret), "serve", 2, "keep one"},
		{"LEDGER_KAFKA_PASSWORD=hunter2 LEDGER_TOKENS=hunter2 LEDGER_DATABASE_URL=hunter2", "serve --help", 0, "--kafka-password"},
	} {
		command := w.Command(strings.Fields(c.args)...)
		command.Env = append(command.Env, strings.Fields(c.variables)...)
		if said := testkit.Run(t, command).Expect(t, c.status, c.says); strings.Contains(said.Stdout+said.Stderr, secret) {
			t.Errorf("%s shows the secret: %s%s", c.args, said.Stdout, said.Stderr)
		}
	}
}

func TestHTTPSReloadsARenewedCertificate(t *testing.T) {
	w := world(t, 1)
	ca, nextCA := testkit.NewCA(t), testkit.NewCA(t)
	own, renewed := ca.Issue(t), nextCA.Issue(t)
	service := testkit.Start(t, w.Command("serve", "--http-cert-file", own.CertFile, "--http-key-file", own.KeyFile))
	service.URL = strings.Replace(service.URL, "http:", "https:", 1)
	testkit.Eventually(t, "HTTPS is served", func() bool { return service.Run("", "status", "--ca-file", ca.CertFile).Status == 0 })
	service.Run("", "status").Expect(t, 1, "is not trusted (see --ca-file)")

	testkit.Check(t, os.Rename(renewed.CertFile, own.CertFile))
	service.Run("", "status", "--ca-file", ca.CertFile).Expect(t, 0)
	testkit.Check(t, os.Rename(renewed.KeyFile, own.KeyFile))
	service.Run("", "status", "--ca-file", nextCA.CertFile).Expect(t, 0)
}

func TestAliveWithoutKafkaOrPostgres(t *testing.T) {
	t.Parallel()
	nobody := fmt.Sprint("127.0.0.1:", local.FreePort())
	service := testkit.Start(t, testkit.Command(t, "serve", "--kafka-brokers", nobody, "--database-url", "postgres://me:hunter2@"+nobody))
	testkit.Eventually(t, "both are named in the log", func() bool { return strings.Count(service.Said(), `"check":"reachable"`) >= 2 })
	alive, _ := service.Request(http.MethodGet, "/healthz", "")
	ready, _ := service.Request(http.MethodGet, "/readyz", "")
	testkit.Equal(t, "liveness and readiness", []int{alive, ready}, []int{http.StatusOK, http.StatusServiceUnavailable})
	if service.Stop(); strings.Contains(service.Said(), "hunter2") {
		t.Error(service.Said())
	}
}
