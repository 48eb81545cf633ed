-- This changes only the catalog. No row is read or rewritten, so the size of the books does not matter.

-- Bookings pause first, so that none holds one of the tables below while it waits for another.
-- A long read, such as `ledger verify`, would keep them paused, so the migration then gives up.
SET LOCAL lock_timeout = '5s';
LOCK head IN EXCLUSIVE MODE;

-- Every version of the rules. In books that schema 1 began, the first is the one that its binary had built in.
CREATE TABLE rulebooks (
    version     integer PRIMARY KEY,
    applied_at  timestamptz NOT NULL,
    after_seq   bigint NOT NULL,  -- the journal's last entry before this version
    empty_books boolean NOT NULL, -- no event had been decided, so the versions before this one left nothing
    name        text NOT NULL,
    actor       text NOT NULL,
    digest      text NOT NULL,
    source      text NOT NULL,    -- the team's file; empty for a shipped rulebook
    whole       text NOT NULL     -- with what it extends filled in. This is what runs.
);
CREATE TRIGGER rulebooks_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON rulebooks EXECUTE FUNCTION refuse_change();

-- One entry dated 1970 or 9999 makes its row of stretches overlap every time. These three tables describe the journal
-- with such outliers set apart. They begin empty, and `ledger serve` fills them in the background, in the order of seq.

-- Like stretches, but an entry whose time is outside the disorder is an outlier, and does not move the watermark.
CREATE TABLE trimmed_stretches (
    last_seq  bigint PRIMARY KEY,
    watermark timestamptz NOT NULL,
    disorder  tstzrange NOT NULL
);
CREATE INDEX trimmed_stretches_by_watermark ON trimmed_stretches (watermark, last_seq);
CREATE INDEX trimmed_stretches_by_disorder ON trimmed_stretches USING gist (disorder);

-- The start of a time's month, or of its century if that is not this one. Wrong dates then make few periods.
CREATE FUNCTION period_of(moment timestamptz) RETURNS timestamptz LANGUAGE sql STABLE PARALLEL SAFE
    RETURN date_trunc(CASE WHEN moment >= '2001-01-01 00:00Z' AND moment < '2101-01-01 00:00Z' THEN 'month' ELSE 'century' END,
        moment, 'UTC');

CREATE TABLE outliers (
    period      timestamptz,
    seq         bigint,
    occurred_at timestamptz NOT NULL,
    PRIMARY KEY (period, seq)
);

-- All that the outliers of one period have posted to an account, through the stretch that ends at last_seq.
CREATE TABLE outlier_totals (
    account  text COLLATE "C",
    currency text COLLATE "C",
    period   timestamptz,
    last_seq bigint,
    debits   numeric NOT NULL,
    credits  numeric NOT NULL,
    PRIMARY KEY (account, currency, period, last_seq)
);
CREATE TRIGGER trimmed_stretches_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON trimmed_stretches EXECUTE FUNCTION refuse_change();
CREATE TRIGGER outliers_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON outliers EXECUTE FUNCTION refuse_change();
CREATE TRIGGER outlier_totals_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON outlier_totals EXECUTE FUNCTION refuse_change();

-- The journal checks each entry of more than three lines with sum_of. As a query, Postgres had to start it anew for every
-- split order. This gives the same. As an SQL expression it would be parsed again for every INSERT, whatever its lines.
CREATE OR REPLACE FUNCTION sum_of(amounts bigint[]) RETURNS numeric LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
DECLARE
    total numeric := CASE WHEN cardinality(amounts) > 0 THEN 0 END;
    amount bigint;
BEGIN
    FOREACH amount IN ARRAY amounts LOOP
        total := total + amount;
    END LOOP;
    RETURN total;
END $$;

-- When to look at a subject's timers, which are stored with the subject. A row is deleted by the transaction that does so.
CREATE TABLE alarms (
    run_at     timestamptz, -- when it is due, or when it was set if that is later
    number     bigint,
    due        timestamptz NOT NULL,
    payout     boolean NOT NULL,
    payment_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (run_at, number)
);

-- What timers will take out of an account on a day in UTC. Kept in step with payments, so that a position never reads them.
CREATE TABLE upcoming (
    owner    text COLLATE "C", -- what fills the account's placeholders, such as a merchant's id
    role     text COLLATE "C",
    currency text COLLATE "C",
    day      timestamptz,
    amount   numeric NOT NULL,
    PRIMARY KEY (owner, role, currency, day)
) WITH (fillfactor = 50);

-- The subjects whose events had some value, for the names that the rules list under find_by.
CREATE TABLE lookups (
    number     bigint,
    payout     boolean NOT NULL,
    value      text COLLATE "C",
    name       text COLLATE "C",
    payment_id text COLLATE "C" NOT NULL,
    PRIMARY KEY (value, name, number)
);

-- A processor's report or a file of bank statements. The same file may be imported again, and then adds no item.
CREATE TABLE imports (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    imported_at timestamptz NOT NULL DEFAULT now(),
    actor       text NOT NULL,
    name        text NOT NULL,
    digest      text NOT NULL, -- SHA-256 of the file
    format      text NOT NULL,
    source      text NOT NULL, -- the processor, or the bank accounts
    notice      text NOT NULL,
    totals      jsonb NOT NULL DEFAULT '[]',          -- by kind of row and currency
    item_ids    int8multirange NOT NULL DEFAULT '{}' -- also those that an earlier file had
);
CREATE INDEX imports_by_digest ON imports (digest);

-- One thing that must agree with the books: a row of a report, a batch of rows, a bank's line, a statement, or a payout
-- that is in transit. Money that comes in is positive.
CREATE TABLE import_items (
    id           bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    import_id    bigint NOT NULL, -- the file that stated its amounts; 0 for a payout that no file has booked
    line         bigint NOT NULL DEFAULT 0,
    date         timestamptz NOT NULL,
    amount       bigint NOT NULL DEFAULT 0, -- in currency, the payment's
    gross        bigint NOT NULL DEFAULT 0, -- these three in net_currency
    fee          bigint NOT NULL DEFAULT 0,
    net          bigint NOT NULL DEFAULT 0,
    event_number bigint NOT NULL DEFAULT 0, -- the event that tells of the same money
    partner_id   bigint NOT NULL DEFAULT 0, -- a bank's line and a payout that are matched name each other; -1 if reversed
    written_off  bigint NOT NULL DEFAULT 0,
    accepted     boolean NOT NULL DEFAULT false, -- an operator has closed its difference
    payout       boolean NOT NULL DEFAULT false,
    ends_batch   boolean NOT NULL DEFAULT false,
    key          bytea NOT NULL UNIQUE, -- equal in every copy of its file. The ids of its events hold it.
    kind         text COLLATE "C" NOT NULL,
    source       text COLLATE "C" NOT NULL, -- the processor or the bank account
    payment_id   text COLLATE "C" NOT NULL DEFAULT '', -- or payout id, once the books have one of its names
    currency     text COLLATE "C" NOT NULL,
    net_currency text COLLATE "C" NOT NULL,
    account      text COLLATE "C" NOT NULL DEFAULT '', -- ours at the processor; for a payout, the one that it posted to
    batch        text COLLATE "C" NOT NULL DEFAULT '', -- for a bank's line, the first day whose closing balance has it
    reference    text COLLATE "C" NOT NULL DEFAULT '',
    alias        text COLLATE "C" NOT NULL DEFAULT '', -- for a payout, the word of its reference that a line may have
    line_id      text COLLATE "C" NOT NULL DEFAULT '', -- for a payout, its event's id
    word         text NOT NULL DEFAULT '',
    description  text NOT NULL DEFAULT '',
    names        text[] COLLATE "C" NOT NULL DEFAULT '{}', -- the ids that its payment may have; the words of a bank's line
    earlier      text[] -- the gross, fee and net that earlier files stated
) WITH (fillfactor = 90);
CREATE INDEX import_items_by_payment ON import_items (payment_id) WHERE payment_id <> '';
CREATE INDEX import_items_by_batch ON import_items (batch, source) WHERE batch <> '' AND kind <> 'line';
CREATE INDEX import_items_carried ON import_items (source) WHERE kind = 'carry';
CREATE INDEX import_items_at_bank ON import_items (source, net_currency) WHERE kind = 'line';
CREATE INDEX import_items_in_transit ON import_items (alias) WHERE kind = 'transit';
CREATE INDEX import_items_by_amount ON import_items (kind, net_currency, net, date) WHERE kind IN ('line', 'transit');

CREATE TABLE bank_statements (
    item_id   bigint PRIMARY KEY,
    account   text COLLATE "C" NOT NULL,
    currency  text COLLATE "C" NOT NULL,
    number    bigint NOT NULL,
    opened_on date NOT NULL,
    closed_on date NOT NULL,
    balanced  boolean NOT NULL, -- false if the file gives no balances
    opening   bigint NOT NULL,
    entries   bigint NOT NULL,
    closing   bigint NOT NULL
);

-- The items that must be compared with the books. Those that sum up others come last.
CREATE TABLE import_queue (
    sums_up boolean,
    item_id bigint,
    PRIMARY KEY (sums_up, item_id)
);

-- The events that items need. Each is stored before it is published, and deleted once it has an outcome.
CREATE TABLE import_events (
    item_id  bigint,
    event_id text COLLATE "C",
    sent_at  timestamptz,
    key      bytea NOT NULL,
    value    bytea NOT NULL,
    PRIMARY KEY (item_id, event_id)
);

-- An item is compared again when an entry is booked that has one of these as its id, payment, reference or account.
CREATE TABLE import_watches (
    item_id bigint,
    name    text COLLATE "C",
    PRIMARY KEY (item_id, name)
);
CREATE INDEX import_watches_by_name ON import_watches (name);

-- A dry run with its file, kept for a day so that the console can import it without a second upload.
CREATE TABLE import_previews (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now(),
    import_id  bigint NOT NULL DEFAULT 0,
    request    bytea NOT NULL,
    result     bytea NOT NULL,
    file       bytea NOT NULL -- compressed
);

-- Where an item does not agree with the books.
CREATE TABLE differences (
    id        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_id   bigint NOT NULL,
    import_id bigint NOT NULL,
    amount    bigint NOT NULL, -- what the file has more than the books explain
    opened_at timestamptz NOT NULL DEFAULT now(),
    closed_at timestamptz,
    state     text NOT NULL DEFAULT 'open' CHECK (state IN ('open', 'resolved', 'written_off')),
    kind      text NOT NULL,
    currency  text COLLATE "C" NOT NULL,
    account   text COLLATE "C" NOT NULL, -- that a write-off corrects; empty if there is nothing to post
    reason    text NOT NULL,
    event_id  text NOT NULL,
    assignee  text NOT NULL DEFAULT ''
);
CREATE UNIQUE INDEX differences_open ON differences (item_id) WHERE closed_at IS NULL;
CREATE INDEX differences_by_state ON differences (state, id);
CREATE TRIGGER imports_are_kept BEFORE DELETE OR TRUNCATE ON imports EXECUTE FUNCTION refuse_change();
CREATE TRIGGER import_items_are_kept BEFORE DELETE OR TRUNCATE ON import_items EXECUTE FUNCTION refuse_change();
CREATE TRIGGER differences_are_kept BEFORE DELETE OR TRUNCATE ON differences EXECUTE FUNCTION refuse_change();

-- A closed month holds the entries through seq that occurred before ends_at. Months before the first close share its seq.
CREATE TABLE closes (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    month         text NOT NULL, -- such as 2026-03
    time_zone     text NOT NULL,
    ends_at       timestamptz NOT NULL,
    seq           bigint NOT NULL,
    hash          bytea NOT NULL,
    rules_version integer NOT NULL,
    closed_at     timestamptz NOT NULL,
    actor         text NOT NULL,
    note          text NOT NULL,
    forced        text[] NOT NULL, -- the checks that were not clear
    reopened_at   timestamptz
);
CREATE UNIQUE INDEX closes_in_force ON closes (month) WHERE reopened_at IS NULL;
CREATE TRIGGER closes_stand BEFORE UPDATE OF id, month, time_zone, ends_at, seq, hash, rules_version, closed_at, actor, note, forced
    OR DELETE OR TRUNCATE ON closes EXECUTE FUNCTION refuse_change();

-- The lines of a closed month's reports, as JSON. They are computed once.
CREATE TABLE closed_reports (
    close_id bigint,
    month    text,
    report   text,
    grouping text, -- a digest of the accounts that it keeps apart, if any
    lines    text NOT NULL,
    PRIMARY KEY (close_id, month, report, grouping)
);
CREATE TRIGGER closed_reports_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON closed_reports EXECUTE FUNCTION refuse_change();

-- Who wrote or approved a manual entry. A message cannot prove that, since any producer may set its headers.
CREATE TABLE signatures (
    digest text COLLATE "C", -- of the event's key and content
    role   text CHECK (role IN ('author', 'approver', 'ledger')),
    actor  text,
    PRIMARY KEY (digest, role, actor)
);
CREATE TRIGGER signatures_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON signatures EXECUTE FUNCTION refuse_change();

-- An account's last lines wait in its balance until they are enough for a page.
ALTER TABLE balances ADD last_seqs bigint[], ADD last_amounts bigint[];

-- All of each statement: its pages, and those lines as one more.
CREATE VIEW statement_pages AS
SELECT last_seq, account, currency, debits_forward, credits_forward, seqs, amounts FROM pages
UNION ALL
SELECT last_seqs[cardinality(last_seqs)], account, currency,
    debits - (SELECT sum(greatest(amount, 0)) FROM unnest(last_amounts) AS amount),
    credits + (SELECT sum(least(amount, 0)) FROM unnest(last_amounts) AS amount), last_seqs, last_amounts
FROM balances WHERE last_seqs IS NOT NULL;

-- A letter that was invalid, and that its producer has sent again, fixed.
ALTER TABLE letters ADD superseded boolean NOT NULL DEFAULT false;
-- A letter of schema 1 gets its reference at its next try.
ALTER TABLE letters ADD reference text NOT NULL DEFAULT '';
CREATE INDEX letters_by_reference ON letters (reference) WHERE reference <> '';
-- The letters whose money letter_totals does not tell: they have an amount or a currency, but not both.
CREATE INDEX letters_half_read ON letters (state, reason, currency) WHERE state IN ('waiting', 'open') AND (amount = 0) <> (currency = '');

-- A bulk job replays or discards. One that follows a preview has that preview's letters.
ALTER TABLE replays ADD action text NOT NULL DEFAULT 'replay', ADD redact boolean NOT NULL DEFAULT false, ADD preview_id bigint UNIQUE,
    ADD filter jsonb; -- to show what chose its letters
ALTER TABLE history ADD replay_id bigint; -- the job that took the step

-- The letters that waited for one of a job's, and what became of them.
CREATE TABLE replay_followers (
    replay_id bigint,
    arrival   bigint, -- of the letter
    outcome   text NOT NULL,
    reason    text NOT NULL,
    PRIMARY KEY (replay_id, arrival)
);

-- A role that can read the journal can read the new tables, and one that can book can write to them.
DO $$
DECLARE
    held record;
    changed constant text := 'imports, import_items, bank_statements, import_events, import_previews, differences, closes, replay_followers';
    emptied constant text := 'alarms, upcoming, import_queue, import_events, import_watches, import_previews, replay_followers';
BEGIN
    FOR held IN SELECT privilege_type, grantee::regrole AS role FROM pg_class, aclexplode(relacl)
        WHERE oid = 'journal'::regclass AND privilege_type IN ('SELECT', 'INSERT') AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT %s ON rulebooks, trimmed_stretches, outliers, outlier_totals, lookups, closed_reports, signatures, '
            '%s, %s TO %s', held.privilege_type, changed, emptied, held.role);
        IF held.privilege_type = 'SELECT' THEN
            EXECUTE format('GRANT SELECT ON statement_pages TO %s', held.role);
        ELSE
            EXECUTE format('GRANT UPDATE (last_seqs, last_amounts) ON balances TO %s', held.role);
            EXECUTE format('GRANT UPDATE (metadata) ON events TO %1$s; GRANT DELETE ON lookups TO %1$s', held.role);
            EXECUTE format('GRANT UPDATE ON %2$s TO %1$s; GRANT DELETE ON %3$s TO %1$s; GRANT UPDATE (amount) ON upcoming TO %1$s',
                held.role, changed, emptied);
        END IF;
    END LOOP;
END $$;

-- An event's own fields are in details. A team's own kind of subject stands in payment_id, as its name, a tab and its id.
-- dated says that the event stated its own time. Schema 1 did not store that, so its times are taken as they stand.
ALTER TABLE events ADD rules_version integer NOT NULL DEFAULT 1, ADD dated boolean NOT NULL DEFAULT true;

-- The version under which a letter's gist was worked out, and when its event occurred, if that is known.
ALTER TABLE letters ADD rules_version integer NOT NULL DEFAULT 1, ADD occurred_at timestamptz;

-- The totals and kept fields that have no column, and the subject's parts and timers. It is JSON, stored as text to
-- spare Postgres parsing it at every write.
ALTER TABLE payments ADD more text;
-- The latest time of any event that changed unsettled. NULL stands for unsettled_since.
ALTER TABLE payments ADD moved_at timestamptz;

-- The binary of schema 1 has its rules built in. It may keep running until any others are stored,
-- which clears this setting. From then on it is refused, as in an outage, so it neither books nor blames an event.
INSERT INTO settings VALUES ('schema_also_fits', '1') ON CONFLICT (name) DO UPDATE SET value = excluded.value;

CREATE FUNCTION refuse_built_in_rules() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NOT EXISTS (SELECT FROM settings WHERE name = 'schema_also_fits' AND value = '1') THEN
        RAISE EXCEPTION 'these books have rules that this binary cannot read: run a newer ledger'
            USING ERRCODE = 'object_not_in_prerequisite_state';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER events_need_the_rules BEFORE INSERT OR UPDATE ON events
    FOR EACH STATEMENT WHEN (current_setting('application_name') = 'ledger booking'
        AND current_setting('ledger.reads_rules', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION refuse_built_in_rules();
CREATE TRIGGER letters_need_the_rules BEFORE INSERT OR UPDATE ON letters
    FOR EACH STATEMENT WHEN (current_setting('application_name') = 'ledger booking'
        AND current_setting('ledger.reads_rules', true) IS DISTINCT FROM 'on') EXECUTE FUNCTION refuse_built_in_rules();

UPDATE schema_migrations SET dirty = false;
