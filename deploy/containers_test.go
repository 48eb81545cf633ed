package deploy

import (
	"crypto/rand"
	"debug/elf"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"ledger/test/testkit"
)

// These tests need no container engine, and so build no image and start no container.

func TestTheDockerfilesBuildGivesAStaticBinary(t *testing.T) {
	needPrograms(t)
	binary := filepath.Join(t.TempDir(), "ledger")
	line := regexp.MustCompile(`(?m)^RUN (.* go build .*)$`).FindStringSubmatch(read(t, "Dockerfile"))[1]
	run(t, "sh", "-c", "cd .. && VERSION=1.2.3 && "+strings.Replace(line, "out/ledger", binary, 1))
	if said := run(t, binary, "version"); !strings.HasPrefix(said, "ledger 1.2.3, schema ") {
		t.Error(said)
	}
	file, err := elf.Open(binary)
	testkit.Check(t, err)
	defer func() { _ = file.Close() }()
	libraries, err := file.ImportedLibraries()
	testkit.Check(t, err)
	testkit.Equal(t, "shared libraries", libraries, []string{})
}

func TestCompose(t *testing.T) {
	needPrograms(t)
	type service struct {
		Command     []string
		Environment map[string]string
		Volumes     []struct{ Type, Source string }
	}
	secrets := testkit.File(t, run(t, "compose/env.sh"))
	services := parse[struct{ Services map[string]service }](t, run(t, "docker-compose", "--env-file", secrets, "config")).Services
	for _, service := range services {
		for _, volume := range service.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Error(err)
			}
		}
	}

	// Run the file's own script, commands and variables against the test's servers.
	server, broker := testkit.OwnPostgres(t), testkit.SharedBroker(t)
	addresses := strings.NewReplacer("@postgres/", fmt.Sprintf("@127.0.0.1:%d/", server.Port),
		"kafka-1:19092,kafka-2:19092,kafka-3:19092", broker.Brokers[0], ":9464", freeAddress())
	as := func(name string, command *exec.Cmd) *exec.Cmd {
		for variable, value := range services[name].Environment {
			command.Env = append(command.Env, variable+"="+addresses.Replace(value))
		}
		return command
	}
	roles := exec.Command("compose/roles.sh")
	roles.Env = []string{"PATH=" + server.Program("") + ":/usr/bin:/bin", "POSTGRES_USER=ledger", "POSTGRES_DB=" + server.URL("postgres")}
	testkit.Run(t, as("postgres", roles)).Expect(t, 0)
	testkit.Run(t, as("migrate", testkit.Command(t, services["migrate"].Command...))).Expect(t, 0)
	topics := func(more ...string) testkit.Output {
		return testkit.Run(t, as("topics", testkit.Command(t, append(services["topics"].Command, more...)...)))
	}
	topics().Expect(t, 1, "could not be created") // there is one broker here
	topics("--replication-factor=1", "--partitions=1").Expect(t, 3)

	consumer := testkit.Start(t, as("ledger-1", testkit.Command(t, "serve"))).Ready()
	consumer.Token = strings.Split(services["ledger-1"].Environment["LEDGER_TOKENS"], ":")[2]
	testkit.Run(t, as("topics", testkit.Command(t, "send", testkit.File(t, strings.Join(workedExample, "\n"))))).Expect(t, 0)
	consumer.Drain()
	testkit.Equal(t, "balances", consumer.Balances(), workedBalances)
}

// A real API server with no nodes admits the manifests, under the restricted pod security standard.
func TestKubernetes(t *testing.T) {
	needPrograms(t)
	store, peer, address := "http://"+freeAddress(), "http://"+freeAddress(), freeAddress()
	start(t, answers(store+"/health"), "etcd", "--data-dir", t.TempDir(), "--unsafe-no-fsync",
		"--listen-client-urls", store, "--advertise-client-urls", store,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)

	ca, token := testkit.NewCA(t), rand.Text()
	own := ca.Issue(t)
	kubectl := func(args ...string) *exec.Cmd {
		return exec.Command("kubectl", append([]string{"--kubeconfig", os.DevNull, "--cache-dir", t.TempDir(), "--server", "https://" + address,
			"--certificate-authority", ca.CertFile, "--token", token, "--warnings-as-errors"}, args...)...)
	}
	host, port, err := net.SplitHostPort(address)
	testkit.Check(t, err)
	ready := func() error { return kubectl("get", "--raw", "/readyz").Run() }
	start(t, ready, "kube-apiserver", "--etcd-servers", store, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24",
		"--tls-cert-file", own.CertFile, "--tls-private-key-file", own.KeyFile,
		"--token-auth-file", testkit.File(t, token+",test,test,system:masters\n"), "--service-account-issuer=ledger-test",
		"--service-account-key-file", own.CertFile, "--service-account-signing-key-file", own.KeyFile)

	testkit.Run(t, kubectl("label", "namespace", "default", "pod-security.kubernetes.io/warn=restricted")).Expect(t, 0)
	testkit.Run(t, kubectl("apply", "--kustomize", "kubernetes", "--validate=strict")).Expect(t, 0,
		"job.batch/ledger-migrate created", "deployment.apps/ledger created", "service/ledger created", "poddisruptionbudget.policy/ledger created")
}
