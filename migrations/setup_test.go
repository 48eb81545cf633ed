package migrations_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"ledger/internal/service/local"
	"ledger/test/testkit"
)

func psql(server *local.Postgres, url, script string) *exec.Cmd {
	command := exec.Command(server.Program("psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", url)
	command.Stdin = strings.NewReader(script)
	return command
}

// printedSQL is the block of SQL in the manual that has some words.
func printedSQL(t *testing.T, words string) string {
	t.Helper()
	manual, err := os.ReadFile("../docs/operations.md")
	testkit.Check(t, err)
	for _, block := range regexp.MustCompile("(?s)```sql\n(.*?)```").FindAllStringSubmatch(string(manual), -1) {
		if strings.Contains(block[1], words) {
			return block[1]
		}
	}
	t.Fatalf("the manual has no SQL with %q", words)
	return ""
}

// The rules for CREATEROLE changed in Postgres 16, so .ci/run runs this on 15 and on 18.
func TestTheSetUpNeedsNoSuperuser(t *testing.T) {
	t.Parallel()
	server := testkit.OwnPostgres(t)
	root := testkit.EmptyDatabase(t, server)
	root.Do(`CREATE ROLE admin LOGIN CREATEROLE CREATEDB PASSWORD 'secret'`)
	url := func(role, database string) string {
		return testkit.Role{Name: role, Password: "secret"}.URL(server.Port, database)
	}
	asAdmin := func(database, sql string) {
		t.Helper()
		testkit.Run(t, psql(server, url("admin", database), strings.ReplaceAll(sql, "…", "secret"))).Expect(t, 0)
	}
	migrate := func(database string, flags ...string) testkit.Output {
		return testkit.Run(t, testkit.Command(t, append([]string{"migrate", "--grant-to=ledger_serve",
			"--database-url", url("ledger_owner", database)}, flags...)...))
	}
	doctor := func(database string, flags ...string) testkit.Output {
		return testkit.Run(t, testkit.Command(t, append([]string{"doctor", "--only=postgres", "--database-url", url("ledger_serve", database)}, flags...)...))
	}
	hint := func(said testkit.Output) string {
		return regexp.MustCompile("`([A-Z].*?)`").FindStringSubmatch(said.Stdout + said.Stderr)[1]
	}

	script := exec.Command("../deploy/compose/roles.sh")
	script.Env = []string{"PATH=" + server.Program("") + ":/usr/bin:/bin", "POSTGRES_USER=admin", "POSTGRES_DB=" + url("admin", "postgres"),
		"OWNER_PASSWORD=secret", "SERVE_PASSWORD=secret"}
	testkit.Run(t, script).Expect(t, 0)
	migrate("ledger").Expect(t, 0)
	asAdmin("postgres", `DROP DATABASE ledger; DROP ROLE ledger_owner, ledger_serve`)

	asAdmin("postgres", printedSQL(t, "CREATE DATABASE"))
	migrate("ledger").Expect(t, 0)
	doctor("ledger").Expect(t, 0, "can only add to the journal", "ok sequences")
	asAdmin("postgres", `ALTER DATABASE ledger SET synchronous_commit = off`)
	asAdmin("postgres", hint(doctor("ledger").Expect(t, 3, "unsafe synchronous_commit")))
	doctor("ledger").Expect(t, 0)

	const inBooks = "--database-schema=books"
	asAdmin("postgres", `CREATE DATABASE shop; REVOKE TEMPORARY ON DATABASE shop FROM PUBLIC`)
	asAdmin("shop", hint(migrate("shop", "--database-schema=other").Expect(t, 1, "CREATE SCHEMA")))
	asAdmin("shop", printedSQL(t, "CREATE SCHEMA"))
	asAdmin("shop", hint(migrate("shop", inBooks).Expect(t, 1, "GRANT CONNECT, TEMPORARY")))
	migrate("shop", inBooks).Expect(t, 0)
	migrate("shop", "--database-schema=other").Expect(t, 0)
	doctor("shop", inBooks).Expect(t, 0, "can only add to the journal")
	asAdmin("shop", printedSQL(t, "SET search_path"))
	doctor("shop").Expect(t, 0, "can only add to the journal")
}
