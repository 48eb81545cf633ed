package rulebooks

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5"

	"ledger/internal/ledger"
	"ledger/internal/store/postgres"
)

// Cache keeps compiled versions of one database's rules. The zero Cache is ready to use.
type Cache struct {
	// Assumed stands in until the database has been read. Nil means the standard rules.
	Assumed *ledger.Rulebook

	mutex    sync.Mutex
	last     *ledger.Rulebook
	versions map[int32]*ledger.Rulebook
}

// Stamp tells versions apart. The number alone does not, since a restored database can use it again.
type Stamp struct {
	Number int32
	Digest string
}

// LatestStamp is SQL for the Stamp of the version in force, for those who read it along with something else.
const LatestStamp = `SELECT version, digest FROM rulebooks ORDER BY version DESC LIMIT 1`

// Of reports whether the stamp is that of some rules.
func (s Stamp) Of(rules *ledger.Rulebook) bool { return s == Stamp{rules.Version, rules.Digest} }

// Last gives the rules that were in force when the database was last asked. Before that, their Version is 0.
func (c *Cache) Last() *ledger.Rulebook {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if rules := cmp.Or(c.last, c.Assumed); rules != nil {
		return rules
	}
	return ledger.Standard()
}

// Current asks the database for the rules in force.
func (c *Cache) Current(ctx context.Context, db postgres.DB) (*ledger.Rulebook, error) {
	var stamp Stamp
	if err := db.QueryRow(ctx, LatestStamp).Scan(&stamp.Number, &stamp.Digest); errors.Is(err, pgx.ErrNoRows) {
		return nil, errNoRules
	} else if err != nil {
		return nil, err
	}
	if last := c.Last(); stamp.Of(last) {
		return last, nil
	}
	rules, err := Load(ctx, db, stamp.Number)
	if err != nil {
		return nil, err
	}
	rules.Digest = stamp.Digest // `ledger verify` is what compares it with the text
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.last, c.versions = rules, map[int32]*ledger.Rulebook{rules.Version: rules}
	return rules, nil
}

var errNoRules = errors.New("the database holds no rules: run `ledger migrate`")

// Version gives the rules that decided an event.
func (c *Cache) Version(ctx context.Context, db postgres.DB, number int32) (*ledger.Rulebook, error) {
	c.mutex.Lock()
	rules := c.versions[number]
	c.mutex.Unlock()
	if rules != nil {
		return rules, nil
	}
	rules, err := Load(ctx, db, number)
	if err != nil {
		return nil, err
	}
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.versions == nil {
		c.versions = map[int32]*ledger.Rulebook{}
	}
	c.versions[number] = rules
	return rules, nil
}
