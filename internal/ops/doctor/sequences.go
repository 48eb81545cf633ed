package doctor

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"

	"ledger/migrations"
)

func (r *report) sequences(ctx context.Context, pool *pgxpool.Pool) {
	sequences, err := migrations.Sequences(ctx, pool)
	var behind, hidden []string
	for _, sequence := range sequences {
		if sequence.Behind {
			behind = append(behind, sequence.Name)
		} else if sequence.Hidden {
			hidden = append(hidden, sequence.Name)
		}
	}
	switch {
	case err != nil:
		r.failed("sequences", err, "Run `ledger doctor` again once Postgres answers.")
	case len(behind) > 0:
		r.check("sequences", "behind their tables: "+strings.Join(behind, ", "), true, Failed,
			"They would give out numbers that are in use. Logical replication does not copy sequences.",
			"Stop the instances, and run `ledger migrate` as the tables' owner.")
	case len(hidden) > 0:
		r.check("sequences", "this role cannot read "+strings.Join(hidden, ", "), true, Advice,
			"After a move by logical replication, they could be behind their tables.", grantFix)
	default:
		r.fine("sequences", "ahead of their tables")
	}
}
