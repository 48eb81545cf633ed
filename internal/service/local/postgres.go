package local

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/cenkalti/backoff/v5"
	"github.com/jackc/pgx/v5"

	"ledger/internal/store/postgres"
)

// Postgres is a server whose files are all in one folder.
type Postgres struct {
	Dir      string
	Port     int      // 0 takes a free one
	Settings []string // name=value

	bin    string
	owner  *syscall.Credential // the user to run as if we are root, since Postgres refuses root
	server *Process
}

// URL names one of its databases. The password is in a file, so the URL may be shown.
func (p *Postgres) URL(database string) string {
	passfile := strings.NewReplacer("+", "%20", "%2F", "/").Replace(url.QueryEscape(filepath.Join(p.Dir, "pgpass")))
	return fmt.Sprintf("postgres://ledger@127.0.0.1:%d/%s?sslmode=disable&passfile=%s", p.Port, database, passfile)
}

// Program is the path of one of Postgres's programs.
func (p *Postgres) Program(name string) string { return filepath.Join(p.bin, name) }

// Start makes the data folder if there is none, and returns once the server takes connections.
// It removes the PG* variables from this process's environment.
func (p *Postgres) Start(ctx context.Context) error {
	unsetPGVariables()
	if err := p.prepare(ctx); err != nil {
		return err
	}
	if _, err := os.Stat(filepath.Join(p.Dir, "data")); errors.Is(err, fs.ErrNotExist) {
		if err := p.initialize(ctx); err != nil {
			return err
		}
	}

	command, dir, err := p.command("postgres")
	if err != nil {
		return err
	}
	defer closeAll(command.ExtraFiles)
	command.Args = append(command.Args, "-D", dir+"/data", "-p", strconv.Itoa(p.Port), "-h", "127.0.0.1", "-k", "")
	for _, setting := range p.Settings {
		command.Args = append(command.Args, "-c", setting)
	}
	if p.server, err = StartProcess(command, filepath.Join(p.Dir, "postgres.log"), syscall.SIGINT); err != nil {
		return err
	}
	return p.server.Await(ctx, func() error {
		connection, err := pgx.Connect(ctx, p.URL("postgres"))
		if err == nil {
			return connection.Close(ctx)
		}
		if strings.HasPrefix(postgres.Code(err), "28") { // the login is refused, and waiting will not change that
			return backoff.Permanent(err)
		}
		return err
	})
}

// unsetPGVariables drops the user's settings, which are meant for another server. They must leave the whole process:
// Postgres's programs inherit them, and pgx reads them each time that it parses a URL.
func unsetPGVariables() {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "PG") {
			_ = os.Unsetenv(name) // never fails on Unix
		}
	}
}

// Stop shuts the server down cleanly.
func (p *Postgres) Stop() { p.server.End(syscall.SIGINT) }

// Crash ends the server at once, so that its next start must recover.
func (p *Postgres) Crash() { p.server.End(syscall.SIGQUIT) }

// CreateDatabase makes a database as a copy of another, unless it exists.
func (p *Postgres) CreateDatabase(ctx context.Context, name, template string) error {
	connection, err := pgx.Connect(ctx, p.URL("postgres"))
	if err != nil {
		return err
	}
	defer func() { _ = connection.Close(ctx) }()
	var exists bool
	if err := connection.QueryRow(ctx, `SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)`, name).Scan(&exists); err != nil || exists {
		return err
	}
	_, err = connection.Exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()+" TEMPLATE "+pgx.Identifier{template}.Sanitize())
	return err
}

func (p *Postgres) prepare(ctx context.Context) (err error) {
	if p.Dir, err = filepath.Abs(p.Dir); err != nil {
		return err
	}
	if p.Port == 0 {
		p.Port = FreePort()
	}
	written, _ := os.ReadFile(filepath.Join(p.Dir, "data", "PG_VERSION")) // there is none on the first start
	major, _ := strconv.Atoi(strings.TrimSpace(string(written)))
	if p.bin, err = findPostgres(ctx, major); err != nil {
		return err
	}
	if err := os.MkdirAll(p.Dir, 0o700); err != nil || os.Geteuid() != 0 {
		return err
	}

	nobody, err := user.Lookup("nobody")
	if err != nil {
		return fmt.Errorf("root cannot run Postgres, and there is no other user to: %w", err)
	}
	uid, _ := strconv.Atoi(nobody.Uid)
	gid, _ := strconv.Atoi(nobody.Gid)
	p.owner = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return p.HandOver(p.Dir)
}

// Owner is the user that the server runs as, or nil for the current user.
func (p *Postgres) Owner() *syscall.Credential { return p.owner }

// HandOver makes the server's user the owner of a file.
func (p *Postgres) HandOver(path string) error {
	if p.owner == nil {
		return nil
	}
	return os.Chown(path, int(p.owner.Uid), int(p.owner.Gid))
}

// command prepares one of Postgres's programs, and returns the path by which it reaches Dir. Other users often cannot
// enter root's folders, so then Dir is passed as an open file descriptor.
func (p *Postgres) command(program string) (command *exec.Cmd, dir string, err error) {
	command = exec.Command(p.Program(program))
	command.Dir, command.Env = "/", append(os.Environ(), "LC_ALL=C")
	command.SysProcAttr = &syscall.SysProcAttr{Credential: p.owner}
	if p.owner == nil {
		return command, p.Dir, nil
	}
	folder, err := os.Open(p.Dir)
	command.ExtraFiles = []*os.File{folder}
	return command, "/proc/self/fd/3", err
}

func closeAll(files []*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// initialize makes the data folder under a temporary name, so that an interrupted one never looks complete.
func (p *Postgres) initialize(ctx context.Context) error {
	password, passwordFile, fresh := rand.Text(), filepath.Join(p.Dir, "password"), filepath.Join(p.Dir, "fresh")
	defer func() { _ = os.Remove(passwordFile) }()
	if err := errors.Join(
		os.RemoveAll(fresh),
		os.WriteFile(filepath.Join(p.Dir, "pgpass"), []byte("*:*:*:ledger:"+password+"\n"), 0o600),
		os.WriteFile(passwordFile, []byte(password), 0o600), p.HandOver(passwordFile),
	); err != nil {
		return err
	}

	command, dir, err := p.command("initdb")
	if err != nil {
		return err
	}
	defer closeAll(command.ExtraFiles)
	command.Args = append(command.Args, "-D", dir+"/fresh", "--username=ledger", "--pwfile="+dir+"/password",
		"--auth=scram-sha-256", "--encoding=UTF8", "--locale=C")
	if said, err := command.CombinedOutput(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("initdb: %w\n%s", err, said))
	}
	return os.Rename(fresh, filepath.Join(p.Dir, "data"))
}
