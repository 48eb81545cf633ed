package doctor

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/internal/store/postgres"
	"ledger/migrations"
)

const (
	oldestPostgres = 15
	grantFix       = "Run `ledger migrate --grant-to ROLE` as the tables' owner, and serve as that role."
)

// Postgres examines a database as the URL's role sees it. It changes nothing.
func Postgres(ctx context.Context, url string) []Finding {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	r := &report{subject: "postgres"}
	pool, err := postgres.Open(ctx, url, 0)
	if err != nil {
		r.failed(Reachable, err, "Correct --database-url.")
		return r.findings
	}
	defer pool.Close()

	if wrong, is := errors.AsType[migrations.VersionError](migrations.CheckSchema(ctx, pool)); is {
		r.fine(Reachable, "yes")
		r.failed("schema", wrong, "") // the error says how
		return r.findings
	}
	var settings map[string]string
	var role, database string
	if err := pool.QueryRow(ctx, `SELECT json_object_agg(name, current_setting(name)), quote_ident(session_user), quote_ident(current_database())
		FROM unnest($1::text[]) AS name`, []string{
		"server_version", "server_version_num", "server_encoding", "transaction_read_only", "fsync", "synchronous_commit", "full_page_writes",
	}).Scan(&settings, &role, &database); err != nil {
		if refusal, answered := errors.AsType[*pgconn.PgError](err); answered {
			r.failed(Reachable, refusal, "Postgres runs, and refuses this login: check the role, password, database and sslmode in --database-url.")
		} else {
			r.failed(Reachable, err, "Check that Postgres runs, and the host, port and sslmode in --database-url.")
		}
		return r.findings
	}
	r.fine(Reachable, "yes")
	r.serverSettings(settings, role, database)
	config := pool.Config().ConnConfig
	verified := config.TLSConfig != nil && (!config.TLSConfig.InsecureSkipVerify || config.TLSConfig.VerifyPeerCertificate != nil)
	r.encryption(verified, []string{config.Host}, "Add sslmode=verify-full to --database-url, with sslrootcert=FILE for a private CA.")
	if r.schema(ctx, pool) && r.role(ctx, pool) {
		r.sequences(ctx, pool)
	}
	return r.findings
}

func (r *report) serverSettings(settings map[string]string, role, database string) {
	number, _ := strconv.Atoi(settings["server_version_num"])
	r.check("version", settings["server_version"], number/10000 < oldestPostgres, Failed,
		"Booking uses SQL that this version lacks.", "Use PostgreSQL "+strconv.Itoa(oldestPostgres)+" or later.")
	r.check("server_encoding", settings["server_encoding"], settings["server_encoding"] != "UTF8", Unsafe,
		"Ids in other scripts may be refused or garbled.", "Make the database with ENCODING 'UTF8' TEMPLATE template0.")
	r.check("transaction_read_only", settings["transaction_read_only"], settings["transaction_read_only"] == "on", Failed,
		"Nothing can be booked.", "Name the primary in --database-url, and turn default_transaction_read_only off.")
	for _, durable := range []struct{ name, risk string }{
		{"fsync", "A power cut can corrupt the books."},
		{"full_page_writes", "A power cut can corrupt the books, unless the storage never tears a page."},
		{"synchronous_commit", "A crash can undo bookings and operators' decisions that were already reported."},
	} {
		fix := "On a managed server, turn it on in the provider's settings. Elsewhere, as a superuser: " +
			"ALTER SYSTEM SET " + durable.name + " = on; SELECT pg_reload_conf();"
		if durable.name == "synchronous_commit" { // this setting of the role overrides those of the database and the server
			fix = "Run `ALTER ROLE " + role + " IN DATABASE " + database + " SET synchronous_commit = on`, which needs no superuser, " +
				"and check that --database-url does not set it. You can also change the server's default. " + fix
		}
		r.check(durable.name, settings[durable.name], settings[durable.name] == "off", Unsafe, durable.risk, fix)
	}
}

func (r *report) schema(ctx context.Context, pool *pgxpool.Pool) (fits bool) {
	found, err := migrations.Found(ctx, pool)
	if err == nil {
		err = migrations.Check(ctx, pool)
	}
	_, wrongVersion := errors.AsType[migrations.VersionError](err)
	refusal, refused := errors.AsType[*pgconn.PgError](err)
	switch {
	case err == nil:
		r.fine("schema", "version "+strconv.Itoa(found))
	case wrongVersion:
		r.failed("schema", err, "") // the error says how
	case refused && refusal.Code == "42501": // insufficient privilege
		r.failed("privileges", err, grantFix)
	default:
		r.failed("schema", err, "Run `ledger doctor` again once Postgres answers.")
	}
	return err == nil
}

func (r *report) role(ctx context.Context, pool *pgxpool.Pool) (canServe bool) {
	var role string
	var mayRewrite bool
	lacking, err := migrations.Lacking(ctx, pool)
	if err == nil {
		err = pool.QueryRow(ctx, `SELECT current_user, has_table_privilege('journal', 'UPDATE, DELETE, TRUNCATE')`).Scan(&role, &mayRewrite)
	}
	switch {
	case err != nil:
		r.failed("privileges", err, grantFix)
	case len(lacking) > 0:
		r.check("privileges", role+" lacks "+strings.Join(lacking, ", "), true, Failed, "", grantFix)
	case mayRewrite:
		r.check("privileges", role+" has more privileges than `serve` needs", true, Advice, "Only triggers keep it from changing the journal.", grantFix)
	default:
		r.fine("privileges", role+" can only add to the journal")
	}
	return err == nil && len(lacking) == 0
}
