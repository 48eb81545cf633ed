// Command ledger books payment events from Kafka into a double-entry ledger in Postgres.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
	_ "time/tzdata" // --time-zone must work on a machine without a zone database

	"github.com/alecthomas/kong"
	"github.com/rs/zerolog"
	"golang.org/x/term"

	"ledger/internal/service"
)

type commands struct {
	LogLevel zerolog.Level `help:"debug, info, warn or error." default:"info"`

	Serve   serveCommand   `cmd:"" group:"Run" help:"Book the topic and serve the API."`
	Dev     devCommand     `cmd:"" group:"Run" help:"Serve with a Postgres and a broker of its own."`
	Migrate migrateCommand `cmd:"" group:"Run" help:"Bring the database's schema up to date."`
	Doctor  doctorCommand  `cmd:"" group:"Run" help:"Check the set-up of Postgres and Kafka, and say how to fix it."`
	Send    sendCommand    `cmd:"" group:"Run" help:"Publish a file of JSON Lines, each keyed by its payment."`
	Relay   relayCommand   `cmd:"" group:"Run" help:"Publish a payment service's outbox table."`
	Check   checkCommand   `cmd:"" group:"Run" help:"Show the outcomes and balances that a file or a topic would give. Writes nothing."`
	Version versionCommand `cmd:"" group:"Run" help:"Show this binary's version, and the schema that it needs."`

	Rules   rulesCommand   `cmd:"" group:"Run" help:"Show, test and apply the rules that say what each event books."`
	Mapping mappingCommand `cmd:"" group:"Run" help:"Show the presets that read processors' webhooks."`

	Balance balanceCommand `cmd:"" group:"Ask" help:"Show balances."`
	Payment paymentCommand `cmd:"" group:"Ask" help:"Show the totals and history of a payment, or of another subject."`
	Find    findCommand    `cmd:"" group:"Ask" help:"Find payments by merchant, reference or order."`
	Status  statusCommand  `cmd:"" group:"Ask" help:"Show whether the books are complete."`

	Merchant  merchantCommand  `cmd:"" group:"Sellers" help:"Show what a merchant is owed, and when it becomes available."`
	Statement statementCommand `cmd:"" group:"Sellers" help:"Show a merchant's statement for a period."`
	Payouts   payoutsCommand   `cmd:"" group:"Sellers" help:"List who can be paid, and show what a payout covers."`

	Import      importCommand      `cmd:"" group:"Cash" help:"Book a processor's report or a bank statement, each row once."`
	Differences differencesCommand `cmd:"" group:"Cash" help:"List, assign, match and write off what imported files and the books disagree on."`
	Cash        cashCommand        `cmd:"" group:"Cash" help:"Show where the money is, from receivable to the bank."`

	Close   closeCommand   `cmd:"" group:"Month end" help:"Show a month's checklist and close it, so that its figures never change."`
	Reopen  reopenCommand  `cmd:"" group:"Month end" help:"Undo the latest close."`
	Periods periodsCommand `cmd:"" group:"Month end" help:"List the months, and who closed each."`
	Report  reportCommand  `cmd:"" group:"Month end" help:"Show a balance sheet, an income statement or another report of a period."`
	Post    postCommand    `cmd:"" group:"Month end" help:"Post a journal or a reversal under your own name."`
	Approve approveCommand `cmd:"" group:"Month end" help:"List the manual entries that wait for a second operator, or approve one."`

	Verify    verifyCommand    `cmd:"" group:"Prove" help:"Recompute and verify the ledger, and report the first fault."`
	Reconcile reconcileCommand `cmd:"" group:"Prove" help:"Compare a processor's settlement report with the books. Writes nothing."`
	Unsettled unsettledCommand `cmd:"" group:"Prove" help:"List the payments that the processor has not settled."`
	Late      lateCommand      `cmd:"" group:"Prove" help:"List the entries that were booked after a close but belong before it."`
	Export    exportCommand    `cmd:"" group:"Prove" help:"Write the journal, a statement or the trial balance, as CSV or for hledger."`

	DLQ    dlqCommand    `cmd:"" group:"Fix" name:"dlq" help:"List, show, replay and discard dead letters."`
	Redact redactCommand `cmd:"" group:"Fix" help:"Erase an event's metadata, and the stored bytes of its letters."`
	Gaps   gapsCommand   `cmd:"" group:"Fix" help:"List and acknowledge records that Kafka lost."`
	Rewind rewindCommand `cmd:"" group:"Fix" help:"Move a stopped group back, to read the topic again."`
}

const (
	exitFailed      = 1
	exitUsage       = 2
	exitDifferences = 3
)

// exitError ends the program with a status other than exitFailed.
type exitError struct {
	error
	status int
}

func usage(format string, args ...any) error {
	return exitError{fmt.Errorf(format, args...), exitUsage}
}

func newParser(cli *commands) *kong.Kong {
	return kong.Must(cli, kong.Name("ledger"), kong.DefaultEnvars("LEDGER"), kong.Resolvers(kong.ResolverFunc(fromFile)),
		kong.Description("Books payment events from Kafka into a double-entry ledger in Postgres, each exactly once."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, NoExpandSubcommands: true}))
}

func main() {
	var cli commands
	arguments := os.Args[1:]
	if len(arguments) == 0 {
		arguments = []string{"--help"}
	} else if arguments[0] == "help" {
		arguments = append(arguments[1:], "--help")
	}
	command, err := newParser(&cli).Parse(arguments)
	if err != nil {
		err = usage("%s (see --help)", withoutSecrets(err.Error(), arguments))
	} else {
		logger := newLogger(cli.LogLevel)
		log.SetFlags(0)
		log.SetOutput(logger) // net/http reports failed handshakes there
		command.BindTo(logger.WithContext(untilSignaled()), (*context.Context)(nil))
		err = command.Run()
	}
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "ledger:", printable(err.Error(), '\n'))
	if _, wrongFlag := errors.AsType[service.FlagError](err); wrongFlag {
		os.Exit(exitUsage)
	}
	if exit, chosen := errors.AsType[exitError](err); chosen {
		os.Exit(exit.status)
	}
	os.Exit(exitFailed)
}

// untilSignaled returns a context that the first signal cancels. A second signal exits at once, which loses nothing.
func untilSignaled() context.Context {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func newLogger(level zerolog.Level) zerolog.Logger {
	zerolog.TimeFieldFormat = time.RFC3339Nano
	logger := zerolog.New(os.Stderr)
	if isTerminal(os.Stderr) {
		logger = zerolog.New(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly})
	}
	return logger.Level(level).With().Timestamp().Logger()
}

// tuneCollector trades a little memory for speed. Booking allocates fast and keeps little, so by default the collector
// would run hundreds of times a second. GOGC and GOMEMLIMIT override this.
func tuneCollector() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetGCPercent(400)
		debug.SetMemoryLimit(160 << 20)
	}
}
