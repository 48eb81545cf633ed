package dlq

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/paging"
	"ledger/internal/store/postgres"
)

// Find gives one letter with its message, or nil.
func Find(ctx context.Context, db postgres.DB, id string) (*Letter, error) {
	return postgres.First(query(ctx, db, selectShown+", "+messageColumns+` FROM letters WHERE id = $1`, id))
}

// Filter chooses letters. What is left zero does not restrict them.
type Filter struct {
	State        State
	Unbooked     bool // in any state but Resolved
	Pending      bool // Waiting or Open
	Unredacted   bool
	JobID        int64 // the letters of this bulk job
	Reference    string
	Reason       ledger.Reason
	Key          ledger.Key
	Subject      ledger.Subject
	Account      string    // that the letter is known to concern
	MerchantID   string    // with Account, a letter needs only one of the two
	Since, Until time.Time // of receipt; Until is exclusive
}

// Where is the filter as SQL, with placeholders that follow the arguments already given.
func (f Filter) Where(args []any) (string, []any) {
	conditions := []string{"true"}
	add := func(applies bool, condition string, values ...any) {
		if !applies {
			return
		}
		for _, value := range values {
			args = append(args, value)
			condition = strings.Replace(condition, "?", "$"+strconv.Itoa(len(args)), 1)
		}
		conditions = append(conditions, condition)
	}
	add(f.State != "", "state = ?", f.State)
	// A letter that was booked while it still waited was never a dead letter.
	add(f.State == Resolved, "dead_at IS NOT NULL")
	add(f.Unbooked, "state <> 'resolved'")
	add(f.Pending, "state IN ('waiting', 'open')")
	add(f.Unredacted, "NOT redacted")
	add(f.JobID != 0, "id IN (SELECT letter_id FROM replay_items WHERE replay_id = ?)", f.JobID)
	add(f.Reference != "", "reference <> '' AND reference = ?", f.Reference)
	add(f.Reason != "", "reason = ?", f.Reason)
	add(f.Key.ID != "", "event_id <> '' AND event_id = ? AND source = ?", f.Key.ID, f.Key.Source)
	add(f.Subject.ID != "", "payment_id <> '' AND payment_id = ? AND payout = ?", f.Subject.StoredID(), f.Subject.IsPayout())
	add(f.Account != "" && f.MerchantID == "", "accounts @> ARRAY[?::text]", f.Account)
	add(f.MerchantID != "", "(accounts @> ARRAY[?::text] OR merchant_id = ?)", f.Account, f.MerchantID)
	add(!f.Since.IsZero(), "received_at >= ?", f.Since)
	add(!f.Until.IsZero(), "received_at < ?", f.Until)
	return strings.Join(conditions, " AND "), args
}

// knownCurrency is SQL for a letter's currency. One that left it to its payment has the payment's, even if that has been
// booked only since, or is itself a letter.
const knownCurrency = `CASE WHEN letters.currency = '' AND letters.amount <> 0 AND letters.payment_id <> '' THEN coalesce(
		(SELECT nullif(p.currency, '') FROM payments AS p WHERE (p.id, p.payout) = (letters.payment_id, letters.payout)),
		(SELECT other.currency FROM letters AS other WHERE (other.payment_id, other.payout) = (letters.payment_id, letters.payout)
			AND other.payment_id <> '' AND other.currency <> '' AND other.state <> 'discarded' LIMIT 1),
		'') ELSE letters.currency END`

var (
	selectShown = strings.Replace(selectLetters, "currency", knownCurrency, 1)
	// selectListed leaves out the accounts too, of which a journal's letter can have a thousand.
	selectListed = strings.Replace(selectShown, "accounts", "NULL::text[]", 1)
)

// ListedBytes is SQL for about how much memory a row of letters takes in a list.
const ListedBytes = `1500 + octet_length(error)`

// List gives letters without their messages and accounts, in the order of their arrival, after the one that arrived as
// after.
func List(ctx context.Context, db postgres.DB, filter Filter, after int64, limit int) ([]*Letter, error) {
	where, args := filter.Where([]any{after, limit})
	return query(ctx, db, selectListed+` FROM letters WHERE arrival > $1 AND `+where+` ORDER BY arrival LIMIT $2`, args...)
}

// Page is List for one page, which may be short though more follow.
func Page(ctx context.Context, db postgres.DB, filter Filter, after int64, limit int) (letters []*Letter, more bool, err error) {
	where, args := filter.Where([]any{after})
	count, more, err := paging.Fit(ctx, db, limit,
		`SELECT `+ListedBytes+` FROM letters WHERE arrival > $1 AND `+where+` ORDER BY arrival`, args...)
	if err != nil || count == 0 {
		return nil, false, err
	}
	letters, err = List(ctx, db, filter, after, count)
	return letters, more, err
}

// Touching counts the waiting and open letters that are known to concern an account.
func Touching(ctx context.Context, db postgres.DB, account string) (count int64, err error) {
	err = db.QueryRow(ctx, `SELECT count(*) FROM letters WHERE state IN ('waiting', 'open') AND accounts @> ARRAY[$1::text]`,
		account).Scan(&count)
	return count, err
}

// TouchingEach is Touching for several accounts.
func TouchingEach(ctx context.Context, db postgres.DB, accounts []string) (map[string]int64, error) {
	rows, err := db.Query(ctx, `SELECT account, count(*) FROM letters, unnest(accounts) AS account
		WHERE state IN ('waiting', 'open') AND accounts && $1::text[] AND account = ANY($1) GROUP BY account`, accounts)
	if err != nil {
		return nil, err
	}
	counts, account, count := map[string]int64{}, "", int64(0)
	_, err = pgx.ForEachRow(rows, []any{&account, &count}, func() error {
		counts[account] = count
		return nil
	})
	return counts, err
}
