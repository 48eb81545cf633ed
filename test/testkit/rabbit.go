package testkit

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"ledger/internal/service/local"
)

// rabbitServer is 1 for Debian's RabbitMQ, or the path of another one's rabbitmq-server script.
var rabbitServer = os.Getenv("LEDGER_TEST_RABBITMQ")

// RabbitMQ is a server of one test's own.
type RabbitMQ struct {
	URL string

	t           testing.TB
	dir, script string
	environment []string
	server      *local.Process
}

// StartRabbitMQ starts a server on loopback, with further lines of rabbitmq.conf. It skips the test unless
// LEDGER_TEST_RABBITMQ is set.
func StartRabbitMQ(t testing.TB, settings string) *RabbitMQ {
	t.Helper()
	if rabbitServer == "" {
		t.Skip("needs RabbitMQ: see `make test-rabbitmq`")
	}
	port, epmdPort := local.FreePort(), strconv.Itoa(local.FreePort())
	r := &RabbitMQ{t: t, dir: t.TempDir(), script: rabbitServer, URL: fmt.Sprintf("amqp://ledger:hunter2@127.0.0.1:%d/", port)}
	if !filepath.IsAbs(r.script) {
		r.script = "/usr/lib/rabbitmq/bin/rabbitmq-server" // the one on PATH changes user, and uses the machine's folders
	}
	settings = fmt.Sprintf("listeners.tcp.1 = 127.0.0.1:%d\ndefault_user = ledger\ndefault_pass = hunter2\n%s\n", port, settings)
	Check(t, cmp.Or(os.WriteFile(r.dir+"/rabbitmq.conf", []byte(settings), 0o600), os.WriteFile(r.dir+"/plugins", []byte("[]."), 0o600)))
	r.environment = append(os.Environ(), "HOME="+r.dir, "ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+epmdPort,
		"RABBITMQ_NODENAME=ledger@localhost", fmt.Sprint("RABBITMQ_DIST_PORT=", local.FreePort()),
		"RABBITMQ_CONF_ENV_FILE="+r.dir+"/none", "RABBITMQ_CONFIG_FILE="+r.dir+"/rabbitmq.conf", "RABBITMQ_ENABLED_PLUGINS_FILE="+r.dir+"/plugins",
		"RABBITMQ_MNESIA_BASE="+r.dir+"/data", "RABBITMQ_LOG_BASE="+r.dir, "RABBITMQ_LOGS=-",
		"RABBITMQ_ALLOW_INPUT=1", // the script then becomes the server, so a signal reaches it
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=-noinput +sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}")

	// Erlang would otherwise start a port mapper that outlives the test.
	mapper := exec.Command("epmd")
	mapper.Env = r.environment
	epmd, err := local.StartProcess(mapper, r.dir+"/epmd.log", syscall.SIGKILL)
	Check(t, err)
	t.Cleanup(func() {
		r.Kill()
		epmd.End(syscall.SIGKILL)
	})
	Check(t, epmd.Await(t.Context(), func() error { return exec.Command("epmd", "-port", epmdPort, "-names").Run() }))
	r.Start()
	return r
}

// Start starts a server that is not running, and waits until it takes connections.
func (r *RabbitMQ) Start() {
	r.t.Helper()
	command := exec.Command(r.script)
	command.Env, command.Dir = r.environment, r.dir
	var err error
	r.server, err = local.StartProcess(command, r.dir+"/server.log", syscall.SIGKILL)
	Check(r.t, err)
	Check(r.t, r.server.Await(r.t.Context(), func() error {
		connection, err := amqp.Dial(r.URL)
		if err != nil {
			return err
		}
		return connection.Close()
	}))
}

// Kill ends the server without warning.
func (r *RabbitMQ) Kill() { r.server.End(syscall.SIGKILL) }

// Channel opens a connection that ends with a test.
func (r *RabbitMQ) Channel(t testing.TB) *amqp.Channel {
	t.Helper()
	connection, err := amqp.Dial(r.URL)
	Check(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	Check(t, err)
	Check(t, channel.Confirm(false))
	return channel
}
