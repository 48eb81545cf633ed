package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"ledger/internal/book"
	"ledger/internal/finance/verify"
	"ledger/internal/ledger"
	"ledger/internal/store/replica"
	"ledger/internal/store/rulebooks"
)

type verifyCommand struct {
	databaseFlags
	replicaFlag
	Expect       []string `placeholder:"SEQ:HASH" help:"A head that verify printed before, and that you kept elsewhere; may be repeated."`
	Since        string   `placeholder:"close|SEQ:HASH" help:"Check only what was booked after the last close, or after a head that verify printed before."`
	KafkaBrokers []string `placeholder:"HOST:PORT" help:"Also read the topic from these brokers, and check that each record has an outcome."`
	Topic        []string `default:"payment-events" help:"With --kafka-brokers, a topic whose records must all have an outcome; may be repeated."`
	kafkaClientFlags
	readingFlags
	registryFlags
	outputFlags
}

// Validate is called by the parser.
func (c *verifyCommand) Validate() error { return c.clusterAt(c.KafkaBrokers).Check() }

type verdict struct {
	Sound      bool        `json:"sound"`
	Fault      string      `json:"fault,omitzero"`
	Head       string      `json:"head,omitzero"`
	Entries    int64       `json:"entries"`
	Events     int64       `json:"events"`
	Payments   int64       `json:"payments"`
	Records    *int64      `json:"records,omitzero"`
	After      int64       `json:"after,omitzero"`
	Receivable *verify.Tie `json:"receivable,omitzero"`
}

func (c verifyCommand) Run(ctx context.Context) error {
	decoder, decoderErr := c.decoder()
	schemas, registryErr := c.registry()
	expected, expectErr := parseHeads(c.Expect)
	since, sinceErr := c.since()
	if err := cmp.Or(decoderErr, registryErr, expectErr, sinceErr); err != nil {
		return err
	}
	pool, err := openBooks(ctx, c.DatabaseURL)
	if err != nil {
		return err
	}
	defer pool.Close()
	if len(c.Mapping)+len(c.Preset) > 0 {
		rules, err := new(rulebooks.Cache).Current(ctx, pool)
		if err != nil {
			return err
		}
		if err := decoder.Mapping.Check(rules); err != nil {
			return usage("--mapping: %w", err)
		}
	}

	reads := replica.Router{Primary: pool}
	if reads.Replica, err = replica.Open(ctx, c.replicaURL(c.schemaFlag)); err != nil {
		return usage("%w", err)
	}
	defer reads.Close()

	var shown progress
	verifier := verify.Verifier{
		Expected: expected, Since: since, SinceClose: c.Since != "" && since == nil, Cluster: c.clusterAt(c.KafkaBrokers), Topics: c.Topic,
		Settings: book.Settings{Decoder: decoder, Registry: schemas}, Progress: shown.show,
	}
	proof, err := verifier.Verify(ctx, reads.Snapshots(ctx))
	shown.clear()
	found, faulty := errors.AsType[verify.Fault](err)
	if faulty {
		return cmp.Or(c.show(verdict{Fault: string(found)}, nil, func() {}), error(exitError{found, exitDifferences}))
	}
	result := verdict{Sound: true, Entries: proof.Head.Seq, Events: proof.Events, Payments: proof.Payments, After: proof.After, Receivable: &proof.Receivable}
	if result.Entries > 0 {
		result.Head = fmt.Sprintf("%d:%x", proof.Head.Seq, proof.Head.Hash)
	}
	records := "not read: see --kafka-brokers"
	if len(c.KafkaBrokers) > 0 {
		result.Records, records = &proof.Records, fmt.Sprint(proof.Records, ", each with an outcome")
	}
	return c.show(result, err, func() {
		if proof.After == 0 {
			fmt.Println("The books are sound.")
		} else {
			fmt.Printf("The books are sound after entry %d. Earlier entries were not read.\n", proof.After)
		}
		facts("Entries", result.Entries, "Events", result.Events, "Payments and payouts", result.Payments, "Records", records, "Head", result.Head)
		printTie(proof.Receivable, proof.Assets)
	})
}

func printTie(tie verify.Tie, assets ledger.Assets) {
	accounts := newTable("ACCOUNT", "CURRENCY", ">BALANCE", ">PAYMENTS", ">UNEXPLAINED")
	for _, a := range tie.Accounts {
		if a.Unexplained.Sign() != 0 {
			accounts.add(a.Account, a.Currency, assets.Major(a.Balance, a.Currency), assets.Major(a.Unsettled, a.Currency),
				assets.Major(a.Unexplained, a.Currency))
		}
	}
	if len(accounts.rows) == 1 {
		fmt.Println("Receivable equals what its payments have unsettled.")
		return
	}
	fmt.Print("\nReceivable differs from what its payments have unsettled:\n\n")
	accounts.print("")
	entries := newTable(">SEQ", "EVENT", "TYPE", "ACCOUNT", ">DEBIT")
	for _, e := range tie.Entries {
		entries.add(e.Seq, e.EventID, e.Type, e.Account, money(assets, e.Amount, e.Currency))
	}
	if tie.EntryCount > 0 {
		fmt.Printf("\n%s posted to it for no payment. The latest:\n\n", plural(tie.EntryCount, "line"))
	}
	entries.print("\nNo entry that was read explains that: look at earlier manual entries, and at imported payments' opening balance.")
}

// since is nil without the flag, and for the last close.
func (c verifyCommand) since() (*verify.Mark, error) {
	if c.Since == "" || strings.EqualFold(c.Since, "close") {
		return nil, nil
	}
	if mark, valid := parseHead(c.Since); valid {
		return &mark, nil
	}
	return nil, usage("--since is %q: give close, or a head as verify printed it", c.Since)
}

func parseHead(head string) (_ verify.Mark, valid bool) {
	number, digits, _ := strings.Cut(strings.TrimSpace(head), ":")
	seq, seqErr := strconv.ParseInt(number, 10, 64)
	hash, hashErr := hex.DecodeString(digits)
	return verify.Mark{Seq: seq, Hash: hash}, seqErr == nil && hashErr == nil && seq >= 1 && len(hash) == sha256.Size
}

func parseHeads(heads []string) (map[int64][]byte, error) {
	hashes := map[int64][]byte{}
	for _, head := range heads {
		mark, valid := parseHead(head)
		if !valid || hashes[mark.Seq] != nil {
			return nil, usage("--expect is %q: give each head once, as verify printed it: a seq, a colon and 64 hex digits", head)
		}
		hashes[mark.Seq] = mark.Hash
	}
	return hashes, nil
}

// progress draws a bar for each step on a terminal, and elsewhere writes a line every ten seconds.
type progress struct {
	step string
	bar  *progressbar.ProgressBar
	said time.Time
}

func (p *progress) show(step string, done, total int64) {
	if step != p.step {
		p.clear()
		p.step, p.said = step, cmp.Or(p.said, time.Now())
		p.bar = progressbar.NewOptions64(cmp.Or(total, 1), progressbar.OptionSetWriter(os.Stderr), progressbar.OptionShowCount(),
			progressbar.OptionSetDescription(step), progressbar.OptionSetVisibility(isTerminal(os.Stderr)), progressbar.OptionClearOnFinish())
	}
	_ = p.bar.Set64(done) // a progress bar error must not stop the command
	if !isTerminal(os.Stderr) && time.Since(p.said) > 10*time.Second {
		p.said = time.Now()
		fmt.Fprintf(os.Stderr, "checking %s: %d done\n", step, done)
	}
}

func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Finish()
	}
}
