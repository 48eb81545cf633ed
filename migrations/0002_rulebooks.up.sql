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
-- split order. This gives the same, and is inlined.
CREATE FUNCTION sum_of_many(amounts bigint[]) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT CASE WHEN bool_and(amount IS NOT NULL) THEN sum(amount) END FROM unnest(amounts) AS amount);
CREATE OR REPLACE FUNCTION sum_of(amounts bigint[]) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN CASE WHEN cardinality(amounts) NOT BETWEEN 4 AND 8 THEN sum_of_many(amounts) ELSE
        amounts[1] + amounts[2] + amounts[3] + amounts[4]
        + CASE WHEN cardinality(amounts) >= 5 THEN amounts[5] ELSE 0 END
        + CASE WHEN cardinality(amounts) >= 6 THEN amounts[6] ELSE 0 END
        + CASE WHEN cardinality(amounts) >= 7 THEN amounts[7] ELSE 0 END
        + CASE WHEN cardinality(amounts) >= 8 THEN amounts[8] ELSE 0 END
    END;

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

-- A role that can read the journal can read the new tables, and one that can book can write to them.
DO $$
DECLARE
    held record;
BEGIN
    FOR held IN SELECT privilege_type, grantee::regrole AS role FROM pg_class, aclexplode(relacl)
        WHERE oid = 'journal'::regclass AND privilege_type IN ('SELECT', 'INSERT') AND grantee NOT IN (0, relowner)
    LOOP
        EXECUTE format('GRANT %s ON rulebooks, trimmed_stretches, outliers, outlier_totals, alarms, upcoming, lookups TO %s',
            held.privilege_type, held.role);
        IF held.privilege_type = 'INSERT' THEN
            EXECUTE format('GRANT DELETE ON alarms, upcoming TO %1$s; GRANT UPDATE (amount) ON upcoming TO %1$s', held.role);
        END IF;
    END LOOP;
END $$;

-- An event's own fields are in details. A team's own kind of subject stands in payment_id, as its name, a tab and its id.
-- dated says that the event stated its own time. Schema 1 did not store that, so its times are taken as they stand.
ALTER TABLE events ADD rules_version integer NOT NULL DEFAULT 1, ADD dated boolean NOT NULL DEFAULT true;

-- The version under which a letter's gist was worked out.
ALTER TABLE letters ADD rules_version integer NOT NULL DEFAULT 1;

-- The totals and kept fields that have no column, and the subject's parts and timers. It is JSON, stored as text to
-- spare Postgres parsing it at every write.
ALTER TABLE payments ADD more text;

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
