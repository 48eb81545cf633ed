package reconcile

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype/zeronull"

	"ledger/internal/finance/report"
	"ledger/internal/store/journal"
	"ledger/internal/store/postgres"
)

const (
	tables = `
	CREATE TEMPORARY TABLE reported (
		line bigint, type text, reference text, currency text, amount bigint, net_currency text, net bigint, date timestamptz,
		day_first timestamptz, alias text, line_id text, of_payment boolean, fee bigint,
		payment_ids text[] COLLATE "C") ON COMMIT DROP;
	CREATE TEMPORARY TABLE findings (
		line bigint, type text, reference text, currency text, amount bigint, net_currency text, net bigint, date timestamptz,
		payment_id text, result text, note text, event_number bigint, event_id text, booked_currency text, booked_amount bigint,
		letter_id text, settlement bytea) ON COMMIT DROP;
	SET LOCAL enable_seqscan = off`
	rowColumns     = "line, type, reference, currency, amount, net_currency, net"
	findingColumns = rowColumns + ", date, payment_id, result, note, event_number, event_id, booked_currency, booked_amount, letter_id, settlement"
)

func writeRow(r *report.Row, row postgres.Row) postgres.Row {
	return row.Bigint(r.Line).Text(r.Type).Text(r.Reference).Text(r.Currency).Bigint(r.Amount).Text(r.NetCurrency).Bigint(r.Net).Time(r.Date)
}

func (f *Finding) rowTargets(more ...any) []any {
	return append([]any{
		&f.Line, &f.Type, &f.Reference, &f.Currency, &f.Amount, &f.NetCurrency, &f.Net, (*zeronull.Timestamptz)(&f.Date), &f.PaymentID,
	}, more...)
}

func stage(ctx context.Context, tx pgx.Tx, file *report.Reader) (count int64, err error) {
	for ended := false; !ended; {
		var rows []*report.Row
		for ids := 0; !ended && len(rows) < batchRows && ids < batchIDs; ids += len(file.IDColumns) {
			row, err := file.Next()
			if ended = errors.Is(err, io.EOF); err != nil && !ended {
				return 0, err
			}
			if !ended {
				rows = append(rows, row)
			}
		}
		count += int64(len(rows))
		if err := postgres.Insert(ctx, tx, "reported",
			rowColumns+", date, day_first, alias, line_id, of_payment, fee, payment_ids", rows,
			func(r *report.Row, row postgres.Row) {
				writeRow(r, row).Time(r.DayFirst).Text(r.Alias).Text(r.LineID).Boolean(r.OfPayment).Bigint(r.Fee).Texts(r.PaymentIDs)
			}); err != nil {
			return 0, err
		}
	}
	return count, nil
}

// chooseIDColumn picks the column in which the report's first rows name the most known payments.
func chooseIDColumn(ctx context.Context, tx pgx.Tx) (column int, err error) {
	err = tx.QueryRow(ctx, `SELECT coalesce((
		SELECT place - 1 FROM (SELECT payment_ids FROM reported WHERE of_payment LIMIT 5000) AS sample,
			unnest(payment_ids) WITH ORDINALITY AS named (payment_id, place)
		WHERE payment_id <> '' GROUP BY place
		ORDER BY count((SELECT 1 FROM payments WHERE id = payment_id AND NOT payout)) DESC, place LIMIT 1), 0)`).Scan(&column)
	return column, err
}

// declareSorted opens a cursor on the rows, sorted by payment. A row with no id in the chosen column uses the next best.
// An id that names no payment may be the reference of one.
func declareSorted(ctx context.Context, tx pgx.Tx, idColumn int, dates *report.Dates) error {
	date := "CASE WHEN date = day_first THEN date END"
	if dates.DayFirst != dates.MonthFirst {
		date = map[bool]string{true: "day_first", false: "date"}[dates.DayFirst]
	}
	id := fmt.Sprintf(`coalesce(nullif(payment_ids[%d], ''), (array_remove(payment_ids, ''))[1], '')`, idColumn+1)
	unknown := `of_payment AND NOT EXISTS (SELECT FROM payments WHERE id = ` + id + ` AND NOT payout)`
	if err := FindReferences(ctx, tx, `SELECT unnest(payment_ids) FROM reported WHERE `+unknown); err != nil {
		return err
	}
	_, err := tx.Exec(ctx, `DECLARE sorted NO SCROLL CURSOR FOR
		SELECT `+rowColumns+`, `+date+`, coalesce(found.payment_id, `+id+`) AS payment_id, coalesce(found.name, alias), line_id,
			of_payment, fee
		FROM reported LEFT JOIN LATERAL (
			SELECT * FROM referenced WHERE name = ANY(payment_ids) AND `+unknown+`
				ORDER BY name <> `+id+`, name LIMIT 1) AS found ON true
		ORDER BY payment_id, line`)
	return err
}

func fetchSorted(ctx context.Context, tx pgx.Tx) ([]*Finding, error) {
	return postgres.Collect(ctx, tx, func(f *Finding) []any { return f.rowTargets(&f.Alias, &f.LineID, &f.OfPayment, &f.Fee) },
		fmt.Sprintf(`FETCH %d FROM sorted`, batchRows))
}

func store(ctx context.Context, tx pgx.Tx, findings []*Finding) error {
	return postgres.Insert(ctx, tx, "findings", findingColumns, findings, func(f *Finding, row postgres.Row) {
		writeRow(&f.Row, row).Text(f.PaymentID).Text(string(f.Result)).Text(f.Note).Bigint(f.EventNumber).Text(f.EventID).
			Text(f.BookedCurrency).Bigint(f.BookedAmount).Text(f.LetterID).Bytes(f.Settlement)
	})
}

// addUnreported finds the events of a period that no row was paired with. It groups rather than joins, because
// a temporary table has no statistics by which to plan a join.
func addUnreported(ctx context.Context, tx pgx.Tx, options Options) error {
	var types []string
	var directions []int64
	for eventType := range options.Rules.Types {
		if direction := report.Direction[CountsAs(options.Rules, eventType)]; direction != 0 {
			types, directions = append(types, eventType), append(directions, direction)
		}
	}
	_, err := tx.Exec(ctx, `INSERT INTO findings (`+findingColumns+`)
		SELECT 0, type, reference, currency, amount * direction, currency, 0, occurred_at, payment_id, @result, '', number, id,
			currency, amount * direction, '', NULL
		FROM (SELECT max(payment_number) AS payment_number, event_number FROM (
					SELECT payment_number, event_number FROM (`+journal.Occurring+`) AS occurring
					UNION ALL SELECT NULL, event_number FROM findings) AS mentions
				GROUP BY event_number HAVING count(payment_number) = count(*)) AS unpaired,
			LATERAL (SELECT * FROM events WHERE (payment_number, number) = (unpaired.payment_number,
				unpaired.event_number) LIMIT 1) AS e
			JOIN unnest(@types::text[], @directions::bigint[]) AS reportable (type, direction) USING (type)
		WHERE lower(@processor) IN ('', lower(processor)) AND details -> 'reversed_by' IS NULL`,
		pgx.NamedArgs{
			"from": options.From, "to": options.To, "processor": options.Processor, "result": MissingFromReport,
			"types": types, "directions": directions,
		})
	return err
}

func sumUp(ctx context.Context, tx pgx.Tx) ([]*Total, error) {
	return postgres.Collect(ctx, tx, func(t *Total) []any {
		return []any{&t.Result, &t.Currency, &t.Count, journal.Whole{Int: &t.Amount}, journal.Whole{Int: &t.Net}}
	}, `SELECT result, part.currency, sum(part.count), sum(part.amount), sum(part.net)
		FROM findings, LATERAL (VALUES (currency, 1, amount, 0), (net_currency, 0, 0, net)) AS part (currency, count, amount, net)
		GROUP BY 1, 2 ORDER BY 2, 1`)
}

// Each calls visit for each finding, differences first. onlyNotable skips matched rows that have no note. A limit of 0
// means no limit.
func (c *Comparison) Each(ctx context.Context, onlyNotable bool, limit int, visit func(*Finding) error) error {
	rows, err := c.tx.Query(ctx, `SELECT `+findingColumns+` FROM findings
		WHERE NOT ($1 AND result = 'matched' AND note = '' AND settlement IS NULL)
		ORDER BY result IN ('matched', 'no_payment'), line = 0, line, date, event_number LIMIT nullif($2::bigint, 0)`, onlyNotable, limit)
	if err != nil {
		return err
	}
	var f Finding
	_, err = pgx.ForEachRow(rows, f.rowTargets(&f.Result, &f.Note, &f.EventNumber, &f.EventID, &f.BookedCurrency,
		&f.BookedAmount, &f.LetterID,
		&f.Settlement), func() error { return visit(&f) })
	return err
}
