package testkit

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
)

// SecuredKafka is one node of Apache Kafka that also has protected listeners. Its Cluster is the plaintext one.
type SecuredKafka struct {
	*ApacheKafka
	TLS, MutualTLS, SASL string  // addresses; the last is over TLS too
	Username, Password   string  // for PLAIN and both kinds of SCRAM
	Issuer               *Issuer // for OAUTHBEARER
}

// StartSecuredKafka starts a node that ends with the test.
func StartSecuredKafka(t testing.TB, ca *Certificate) *SecuredKafka {
	t.Helper()
	NeedApacheKafka(t)
	k := &SecuredKafka{TLS: freeAddress(), MutualTLS: freeAddress(), SASL: freeAddress(), Username: "ledger", Password: rand.Text()}
	own := ca.Issue(t)
	k.Issuer = StartIssuer(t, own)
	k.ApacheKafka = &ApacheKafka{
		javaOptions:   []string{"-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls=" + k.Issuer.KeysURL},
		dir:           t.TempDir(),
		moreListeners: fmt.Sprintf(",TLS://%s,MUTUAL://%s,LOGIN://%s", k.TLS, k.MutualTLS, k.SASL),
		moreSettings: strings.Join([]string{
			"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,TLS:SSL,MUTUAL:SSL,LOGIN:SASL_SSL",
			"ssl.keystore.type=PEM", "ssl.keystore.location=" + File(t, own.Key+own.Cert),
			"ssl.truststore.type=PEM", "ssl.truststore.location=" + ca.CertFile,
			"listener.name.mutual.ssl.client.auth=required",
			"listener.name.login.sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER",
			"listener.name.login.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;",
			"listener.name.login.oauthbearer.sasl.server.callback.handler.class=" +
				"org.apache.kafka.common.security.oauthbearer.OAuthBearerValidatorCallbackHandler",
			"listener.name.login.oauthbearer.connections.max.reauth.ms=3600000", // so a connection ends with its token
			"sasl.oauthbearer.jwks.endpoint.url=" + k.Issuer.KeysURL,
			"sasl.oauthbearer.expected.issuer=" + k.Issuer.TokenURL, "sasl.oauthbearer.expected.audience=kafka",
			"sasl.oauthbearer.clock.skew.seconds=0",
			fmt.Sprintf("listener.name.login.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_%s=%q;", k.Username, k.Password),
			"listener.name.login.scram-sha-256.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
			"listener.name.login.scram-sha-512.sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required;",
		}, "\n"),
	}
	t.Cleanup(k.Stop)
	Check(t, k.start(t.Context(), 1))

	client, err := k.Client()
	Check(t, err)
	defer client.Close()
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := kadm.NewClient(client).AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{
			{User: k.Username, Mechanism: mechanism, Iterations: 4096, Password: k.Password},
		})
		Check(t, err)
		Check(t, altered.Error())
	}
	return k
}
