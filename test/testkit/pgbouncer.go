package testkit

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"ledger/internal/service/local"
	"ledger/migrations"
)

// Role is a login that has no rights but those that it is given.
type Role struct{ Name, Password string }

// NewRole makes a role on a server.
func NewRole(ctx context.Context, server *local.Postgres) (Role, error) {
	role := Role{uniqueName("role_"), rand.Text()}
	connection, err := pgx.Connect(ctx, server.URL("postgres"))
	if err != nil {
		return role, err
	}
	_, err = connection.Exec(ctx, fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", role.Name, role.Password))
	return role, errors.Join(err, connection.Close(ctx))
}

// URL names a database on a port of this machine.
func (r Role) URL(port int, database string) string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%d/%s", r.Name, r.Password, port, database)
}

// PgBouncer pools the connections to one server, in transaction mode.
type PgBouncer struct {
	*local.Process
	Port int
}

// Stop ends it.
func (b *PgBouncer) Stop() {
	if b.Process != nil {
		b.End(syscall.SIGKILL)
		_ = os.RemoveAll(b.Dir)
	}
}

// StartPgBouncer starts a pooler for some roles. Given a CA and a certificate, it insists on TLS on both sides.
func StartPgBouncer(ctx context.Context, server *local.Postgres, ca, own *Certificate, roles ...Role) (*PgBouncer, error) {
	return StartPgBouncerWith(ctx, server, nil, ca, own, roles...)
}

// StartPgBouncerWith is StartPgBouncer with more lines for pgbouncer.ini.
func StartPgBouncerWith(ctx context.Context, server *local.Postgres, settings []string, ca, own *Certificate, roles ...Role) (*PgBouncer, error) {
	b := &PgBouncer{Port: local.FreePort()}
	// Round robin moves a client to another connection as often as it can, which is what breaks a careless one.
	files := map[string]string{"pgbouncer.ini": fmt.Sprintf(`[databases]
* = host=localhost port=%d
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %d
unix_socket_dir =
auth_type = scram-sha-256
auth_file = users
pool_mode = transaction
max_client_conn = 500
server_round_robin = 1
server_idle_timeout = 5
%s
`, server.Port, b.Port, strings.Join(settings, "\n"))}
	for _, role := range roles {
		files["users"] += fmt.Sprintf("%q %q\n", role.Name, role.Password)
	}
	if ca != nil {
		files["ca"], files["cert"], files["key"] = ca.Cert, own.Cert, own.Key
		files["pgbouncer.ini"] += `client_tls_sslmode = require
client_tls_cert_file = cert
client_tls_key_file = key
server_tls_sslmode = verify-full
server_tls_ca_file = ca
`
	}
	dir, err := os.MkdirTemp("", "ledger-pgbouncer-")
	if err != nil {
		return b, err
	}
	// Like Postgres, it refuses to run as root.
	if err := errors.Join(server.HandOver(dir), writeFor(server, dir, files)); err != nil {
		return b, err
	}
	command := exec.Command("pgbouncer", "pgbouncer.ini")
	command.Dir, command.SysProcAttr = dir, &syscall.SysProcAttr{Credential: server.Owner()}
	if b.Process, err = local.StartProcess(command, filepath.Join(dir, "log"), syscall.SIGKILL); err != nil {
		return b, err
	}
	return b, b.Await(ctx, func() error {
		connection, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", b.Port))
		if err != nil {
			return err
		}
		return connection.Close()
	})
}

// writeFor writes files that only the user who runs a server may read.
func writeFor(server *local.Postgres, dir string, files map[string]string) (err error) {
	for name, content := range files {
		path := filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(path, []byte(content), 0o600), server.HandOver(path))
	}
	return err
}

// TLSPostgres starts a server that refuses plaintext from all but its superuser.
func TLSPostgres(t testing.TB, own *Certificate) *local.Postgres {
	t.Helper()
	server := OwnPostgres(t)
	server.Stop()
	Check(t, writeFor(server, filepath.Join(server.Dir, "data"), map[string]string{
		"server.crt": own.Cert, "server.key": own.Key,
		"pg_hba.conf": "host all ledger 127.0.0.1/32 scram-sha-256\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
	}))
	server.Settings = []string{"ssl=on"}
	Check(t, server.Start(t.Context()))
	return server
}

// throughPgBouncer has every `ledger serve` on the shared server go through PgBouncer, as the least-privilege role.
var throughPgBouncer = os.Getenv("LEDGER_TEST_PGBOUNCER") != ""

// sharedPooler gives a function that makes a database's URL for serving.
var sharedPooler = sync.OnceValues(func() (func(*Database) (string, error), error) {
	server, err := sharedPostgres()
	if err != nil {
		return nil, err
	}
	role, err := NewRole(context.Background(), server)
	if err != nil {
		return nil, err
	}
	pooler, err := StartPgBouncer(context.Background(), server, nil, nil, role)
	atExit(pooler.Stop)
	return func(db *Database) (string, error) {
		return role.URL(pooler.Port, db.Name), migrations.Up(db.t.Context(), db.Pool, migrations.Options{ServingRoles: []string{role.Name}})
	}, err
})
