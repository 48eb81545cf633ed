package deploy

import (
	"crypto/rand"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"ledger/api"
	"ledger/internal/broker/certs"
	"ledger/internal/service/client"
	"ledger/test/testkit"
)

func noSecrets(t *testing.T, said string, secrets ...string) {
	t.Helper()
	for _, secret := range secrets {
		if strings.Contains(said, secret) {
			t.Errorf("a secret is shown:\n%s", said)
		}
	}
}

func TestSecuredConnections(t *testing.T) {
	needPrograms(t)
	ca := testkit.NewCA(t)
	broker := testkit.StartSecuredKafka(t, ca)
	t.Run("the worked example", func(t *testing.T) { bookWithAllSecured(t, ca, broker) })
	t.Run("tokens that expire", func(t *testing.T) { bookPastATokensEnd(t, ca, broker) })
	t.Run("each way into Kafka", func(t *testing.T) { tryEachListener(t, ca, broker) })
}

func bookWithAllSecured(t *testing.T, ca *testkit.Certificate, broker *testkit.SecuredKafka) {
	server := testkit.TLSPostgres(t, ca.Issue(t))
	owner, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	serving, err := testkit.NewRole(t.Context(), server)
	testkit.Check(t, err)
	db := testkit.EmptyDatabase(t, server)
	db.Do("ALTER DATABASE " + db.Name + " OWNER TO " + owner.Name + "; REVOKE ALL ON DATABASE " + db.Name + " FROM PUBLIC")
	pooler, err := testkit.StartPgBouncer(t.Context(), server, ca, ca.Issue(t), owner, serving)
	t.Cleanup(pooler.Stop)
	testkit.Check(t, err)

	verified, token, own := "?sslmode=verify-full&sslrootcert="+ca.CertFile, rand.Text(), ca.Issue(t)
	ledger := func(args ...string) *exec.Cmd {
		command := testkit.Command(t, args...)
		command.Env = append(command.Env, "LEDGER_LOG_LEVEL=debug",
			"LEDGER_DATABASE_URL_FILE="+testkit.File(t, serving.URL(pooler.Port, db.Name)+verified+"\n"),
			"LEDGER_KAFKA_BROKERS="+broker.SASL, "LEDGER_KAFKA_CA_FILE="+ca.CertFile, "LEDGER_KAFKA_SASL=SCRAM-SHA-512",
			"LEDGER_KAFKA_USERNAME="+broker.Username, "LEDGER_KAFKA_PASSWORD_FILE="+testkit.File(t, broker.Password+"\n"),
			"LEDGER_TOKENS_FILE="+testkit.File(t, "on-call:operator:"+token+"\n"),
			"LEDGER_HTTP_CERT_FILE="+own.CertFile, "LEDGER_HTTP_KEY_FILE="+own.KeyFile)
		return command
	}
	var said strings.Builder
	do := func(args ...string) testkit.Output {
		output := testkit.Run(t, ledger(args...))
		said.WriteString(output.Stdout + output.Stderr)
		return output
	}

	for range 2 {
		do("migrate", "--grant-to", serving.Name, "--database-url", owner.URL(pooler.Port, db.Name)+verified).Expect(t, 0)
	}
	testkit.Equal(t, "locks left with the pooler", db.Count("pg_locks WHERE locktype = 'advisory'"), 0)
	t.Log(do("doctor", "--create-topics", "--partitions=3").Expect(t, 3, "can only add to the journal", "ok tls: verified").Stdout)
	do("doctor", "--only=postgres", "--database-url", serving.URL(server.Port, db.Name)+verified).Expect(t, 0, "ok tls: verified")
	do("doctor", "--only=postgres", "--database-url", serving.URL(server.Port, db.Name)+"?sslmode=disable").Expect(t, 1, "no encryption")
	do("doctor", "--only=postgres", "--database-url", serving.URL(pooler.Port, db.Name)+"?sslmode=verify-full&sslrootcert="+testkit.NewCA(t).CertFile).
		Expect(t, 1, "unknown authority")

	service := testkit.Start(t, ledger("serve", "--retry-backoff=100ms"))
	authorities, err := certs.Authorities(ca.CertFile)
	testkit.Check(t, err)
	service.Client = client.Client{URL: strings.Replace(service.URL, "http:", "https:", 1), Token: token, Transport: client.Trusting(authorities)}
	service.Ready()
	do("send", testkit.File(t, strings.Join(append(workedExample, `{"id":"e6"}`), "\n"))).Expect(t, 0)
	service.Drain()
	testkit.Equal(t, "balances", service.Balances(), workedBalances)
	testkit.Post[api.Letter](service, "/v1/dlq/"+service.Letters()[0].ID+"/discard", `{"note":"a test","redact":true}`)
	t.Log(service.Run("", "balance", "--ca-file", ca.CertFile).Expect(t, 0, "12.60").Stdout)
	service.Stop()

	if strings.Contains(service.Said(), "must wait") {
		t.Errorf("something failed on the way:\n%s", service.Said())
	}
	noSecrets(t, said.String()+service.Said(), owner.Password, serving.Password, broker.Password, token)
}

func oauthFlags(ca *testkit.Certificate, issuer *testkit.Issuer, secret, audience string) []string {
	return []string{
		"--kafka-ca-file", ca.CertFile, "--kafka-sasl=oauthbearer", "--kafka-username", issuer.ClientID, "--kafka-password", secret,
		"--kafka-token-url", issuer.TokenURL, "--kafka-token-ca-file", ca.CertFile, "--kafka-token-scope=payments",
		"--kafka-token-param=audience=" + audience, "--kafka-extension=logicalCluster=c1",
	}
}

func bookPastATokensEnd(t *testing.T, ca *testkit.Certificate, broker *testkit.SecuredKafka) {
	w, issuer := testkit.NewWorldOn(t, testkit.SharedPostgres(t), broker.Cluster, 1), broker.Issuer
	service := w.Serve(append(oauthFlags(ca, issuer, issuer.Secret, "kafka"), "--kafka-brokers", broker.SASL, "--log-level=debug")...)
	w.Publish(workedExample[0], "poison")
	service.Drain()

	firstTokensEnd := time.Now().Add(testkit.TokenLife)
	testkit.Eventually(t, "every token so far has expired", func() bool { return time.Now().After(firstTokensEnd) })
	w.Publish(append(workedExample[1:], "more poison")...)
	service.Drain()
	testkit.Equal(t, "balances", service.Balances(), workedBalances)
	testkit.Equal(t, "dead letters on their topic", len(w.ReadTopic(w.Topic+".dlq")), 2)
	service.Stop()
	noSecrets(t, service.Said(), append(issuer.Issued(), issuer.Secret)...)
}

func tryEachListener(t *testing.T, ca *testkit.Certificate, broker *testkit.SecuredKafka) {
	w := testkit.NewWorldOn(t, testkit.SharedPostgres(t), broker.Cluster, 1)
	trust, wrongPassword := "--kafka-ca-file="+ca.CertFile, rand.Text()
	as := func(own *testkit.Certificate) []string {
		return []string{trust, "--kafka-cert-file", own.CertFile, "--kafka-key-file", own.KeyFile}
	}
	login := func(mechanism, password string) []string {
		return []string{trust, "--kafka-sasl", mechanism, "--kafka-username", broker.Username, "--kafka-password", password}
	}
	for _, way := range []struct {
		name, address string
		flags         []string
		fix           string // empty if it works
	}{
		{"TLS", broker.TLS, []string{trust}, ""},
		{"mutual TLS", broker.MutualTLS, as(ca.Issue(t)), ""},
		{"PLAIN", broker.SASL, login("plain", broker.Password), ""},
		{"SCRAM-SHA-256", broker.SASL, login("scram-sha-256", broker.Password), ""},
		{"SCRAM-SHA-512", broker.SASL, login("scram-sha-512", broker.Password), ""},
		{"OAUTHBEARER", broker.SASL, oauthFlags(ca, broker.Issuer, broker.Issuer.Secret, "kafka"), ""},
		{"a wrong client secret", broker.SASL, oauthFlags(ca, broker.Issuer, wrongPassword, "kafka"), "status 401, invalid_client"},
		{"a token for another audience", broker.SASL, oauthFlags(ca, broker.Issuer, broker.Issuer.Secret, "other"), "invalid_token"},
		{"an unknown CA", broker.TLS, []string{"--kafka-tls"}, "--kafka-ca-file"},
		{"no TLS", broker.TLS, nil, "--kafka-tls"},
		{"no certificate", broker.MutualTLS, []string{trust}, "--kafka-cert-file"},
		{"no login", broker.SASL, []string{trust}, "--kafka-sasl"},
		{"a wrong PLAIN password", broker.SASL, login("plain", wrongPassword), "--kafka-password"},
		{"a wrong SCRAM password", broker.SASL, login("scram-sha-512", wrongPassword), "--kafka-password"},
	} {
		t.Run(way.name, func(t *testing.T) {
			do := func(args ...string) testkit.Output {
				output := w.Run(slices.Concat(args, way.flags, []string{"--kafka-brokers", way.address})...)
				noSecrets(t, output.Stdout+output.Stderr, append(broker.Issuer.Issued(), broker.Issuer.Secret, broker.Password, wrongPassword)...)
				return output
			}
			if way.fix != "" {
				t.Log(do("doctor", "--only=kafka").Expect(t, 1, "failed reachable", way.fix).Stdout)
				return
			}
			do("send", testkit.File(t, workedExample[0])).Expect(t, 0, "Sent 1 event")
			do("check").Expect(t, 0, "liabilities:merchants:m_1")
		})
	}
}
