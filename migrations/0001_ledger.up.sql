-- Ids are compared byte by byte (COLLATE "C"): they are case-sensitive, and it is the fastest order.
-- What a producer sent unchecked is bytea, since text refuses NUL and bad UTF-8.
-- The busy tables have no foreign keys: one transaction writes them all, and two keys cost a third of the rate.

CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '% on % is refused: what is written there stands', TG_OP, TG_TABLE_NAME
        USING ERRCODE = 'insufficient_privilege';
END $$;

-- ---------------------------------------------------------------------------------------------------- The books

-- The journal's last entry. Whoever holds this row's lock numbers the next ones, so seq has no holes and
-- entries become visible in order.
CREATE TABLE head (
    only_row  boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    seq       bigint NOT NULL,
    booked_at timestamptz NOT NULL,
    hash      bytea NOT NULL,
    -- The stretch that is being filled.
    earliest  timestamptz,
    latest    timestamptz,
    watermark timestamptz
);
INSERT INTO head VALUES (true, 0, 'epoch', '');

CREATE FUNCTION sum_of(amounts bigint[]) RETURNS numeric LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT CASE WHEN bool_and(amount IS NOT NULL) THEN sum(amount) END FROM unnest(amounts) AS amount);

-- One row is one balanced entry in one currency. Its lines are accounts[i] and amounts[i]; debits are positive.
CREATE TABLE journal (
    seq            bigint PRIMARY KEY,
    payment_number bigint NOT NULL,
    event_number   bigint NOT NULL,
    booked_at      timestamptz NOT NULL,
    occurred_at    timestamptz NOT NULL,
    seal           bigint NOT NULL, -- the first 8 bytes of the hash chain at this entry
    reverses       bigint,
    currency       text COLLATE "C" NOT NULL,
    accounts       text[] COLLATE "C" NOT NULL,
    amounts        bigint[] NOT NULL,
    CONSTRAINT journal_lines_pair_up CHECK (cardinality(amounts) >= 2 AND cardinality(accounts) = cardinality(amounts)),
    -- Nearly every entry has two or three lines, and adding those in place spares a function call for each.
    CONSTRAINT journal_balances CHECK (CASE cardinality(amounts)
        WHEN 2 THEN amounts[1] + amounts[2] = 0
        WHEN 3 THEN amounts[1] + amounts[2] + amounts[3] = 0
        ELSE sum_of(amounts) = 0
    END IS TRUE)
);
CREATE INDEX journal_by_event ON journal (event_number);
CREATE TRIGGER journal_stands BEFORE UPDATE OR DELETE OR TRUNCATE ON journal EXECUTE FUNCTION refuse_change();

-- When the entries of each full stretch of the journal occurred. Entries come roughly in the order of their times, so
-- few stretches have a disorder that holds a given moment, and only those are read for a balance by event time.
CREATE TABLE stretches (
    last_seq  bigint PRIMARY KEY,
    watermark timestamptz NOT NULL, -- the latest time of any entry so far, where none counts as later than its booking
    disorder  tstzrange NOT NULL    -- holds the watermark and the times of this stretch's entries
);
CREATE INDEX stretches_by_watermark ON stretches (watermark, last_seq);
CREATE INDEX stretches_by_disorder ON stretches USING gist (disorder);
CREATE TRIGGER stretches_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON stretches EXECUTE FUNCTION refuse_change();

-- The journal a line to a row, for people who write SQL.
CREATE VIEW entries AS
SELECT seq, booked_at, occurred_at, account, currency, amount
FROM journal, unnest(accounts, amounts) AS line (account, amount);

CREATE TABLE balances (
    account  text COLLATE "C",
    currency text COLLATE "C",
    debits   numeric NOT NULL,
    credits  numeric NOT NULL,
    PRIMARY KEY (account, currency)
) WITH (fillfactor = 50);

-- An account's statement, a page of lines to a row, with the totals brought forward from the page before.
-- A row for each line would cost three index inserts an event; this costs one for each account in a batch.
CREATE TABLE pages (
    last_seq        bigint,
    account         text COLLATE "C",
    currency        text COLLATE "C",
    debits_forward  numeric NOT NULL,
    credits_forward numeric NOT NULL,
    seqs            bigint[] NOT NULL,
    amounts         bigint[] NOT NULL,
    PRIMARY KEY (account, currency, last_seq)
);
CREATE TRIGGER pages_stand BEFORE UPDATE OR DELETE OR TRUNCATE ON pages EXECUTE FUNCTION refuse_change();

-- ---------------------------------------------------------------------------------------------------- Events

-- A transaction draws one value, and numbers its events and new payments upward from there.
CREATE SEQUENCE number_blocks INCREMENT BY 1048576;

-- Every event that owns its key, with its outcome and its content after defaults.
CREATE TABLE events (
    payment_number bigint, -- an event without a payment has its own number here
    number         bigint,
    amount         bigint NOT NULL,
    fee            bigint NOT NULL,
    occurred_at    timestamptz NOT NULL,
    decided_at     timestamptz NOT NULL,
    record_offset  bigint NOT NULL,
    partition_id   integer NOT NULL,
    payout         boolean NOT NULL,
    id             text COLLATE "C" NOT NULL,
    source         text COLLATE "C" NOT NULL,
    outcome        text COLLATE "C" NOT NULL,
    type           text COLLATE "C" NOT NULL,
    payment_id     text COLLATE "C" NOT NULL, -- or payout id; here and below, empty where the event has none
    merchant_id    text COLLATE "C" NOT NULL,
    processor      text COLLATE "C" NOT NULL,
    currency       text COLLATE "C" NOT NULL,
    reference      text COLLATE "C" NOT NULL,
    details        json, -- the fields that only transfers, journals and imports have
    metadata       bytea,
    -- One index finds both an entry's event and a payment's history. By number, its busy part is its recent end.
    PRIMARY KEY (payment_number, number),
    CONSTRAINT events_key UNIQUE (id, source)
);
CREATE INDEX events_by_reference ON events (payment_number, reference) WHERE reference <> '';
-- A repair changes amounts. Nothing changes a key: without it, its event would be booked again.
CREATE TRIGGER events_keep_their_keys BEFORE UPDATE OF payment_number, number, id, source, outcome OR DELETE OR TRUNCATE ON events
    EXECUTE FUNCTION refuse_change();

-- Events passed over by --ignore-types. They own no key. One without an id stands under its message's digest.
CREATE TABLE ignored (
    id         text COLLATE "C",
    source     text COLLATE "C",
    type       text NOT NULL,
    decided_at timestamptz NOT NULL,
    PRIMARY KEY (id, source)
);

-- The totals of each payment and payout. A total of zero is NULL, which takes no room.
-- A payment whose events all wait has a row too: its version is what two instances compete for.
CREATE TABLE payments (
    number          bigint NOT NULL,
    version         bigint NOT NULL,
    unsettled_since timestamptz,
    authorized      bigint,
    captured        bigint,
    refunded        bigint,
    refund_failed   bigint,
    disputed        bigint,
    dispute_won     bigint,
    paid            bigint,
    taken_back      bigint,
    sent            bigint,
    returned        bigint,
    fees            bigint,
    unsettled       bigint,
    payout          boolean,
    money_moved     boolean NOT NULL,
    id              text COLLATE "C",
    merchant_id     text COLLATE "C" NOT NULL,
    currency        text COLLATE "C" NOT NULL,
    processor       text COLLATE "C" NOT NULL,
    PRIMARY KEY (id, payout)
);
CREATE INDEX payments_unsettled ON payments (unsettled_since) WHERE unsettled_since IS NOT NULL;

-- Kept in step with payments, so that totals and metrics never count them. A row goes when its last payment settles.
CREATE TABLE unsettled_totals (
    hour      timestamptz, -- of unsettled_since
    processor text COLLATE "C",
    currency  text COLLATE "C",
    count     bigint NOT NULL,
    amount    numeric NOT NULL,
    PRIMARY KEY (hour, processor, currency)
) WITH (fillfactor = 50);

-- ---------------------------------------------------------------------------------------------------- Letters

-- A message that could not be booked, kept whole: first waiting, then a dead letter.
CREATE TABLE letters (
    id            text COLLATE "C" PRIMARY KEY, -- the digest of key and content, or of the bytes if unreadable
    arrival       bigint NOT NULL GENERATED ALWAYS AS IDENTITY UNIQUE,
    version       bigint NOT NULL,
    state         text NOT NULL CHECK (state IN ('waiting', 'open', 'resolved', 'discarded')),
    reason        text NOT NULL,
    error         text NOT NULL,
    attempts      integer NOT NULL,
    follows       boolean NOT NULL, -- tried again whenever an event of its payment is booked
    outcome       text NOT NULL,    -- once resolved
    corrected     boolean NOT NULL,
    redacted      boolean NOT NULL,
    received_at   timestamptz NOT NULL,
    next_try_at   timestamptz,
    dead_at       timestamptz,
    closed_at     timestamptz,
    -- As much as could be read.
    event_id      text COLLATE "C" NOT NULL,
    source        text COLLATE "C" NOT NULL,
    type          text NOT NULL,
    payment_id    text COLLATE "C" NOT NULL,
    payout        boolean NOT NULL,
    merchant_id   text COLLATE "C" NOT NULL,
    currency      text COLLATE "C" NOT NULL,
    processor     text COLLATE "C" NOT NULL,
    gist          text COLLATE "C" NOT NULL, -- the digest of the key and all content but those three
    amount        bigint NOT NULL,
    accounts      text[] COLLATE "C" NOT NULL,
    -- The message and where it came from.
    digest        text COLLATE "C" NOT NULL,
    partition_id  integer NOT NULL,
    topic         text NOT NULL,
    partition     integer NOT NULL,
    record_offset bigint NOT NULL,
    sent_at       timestamptz,
    size          integer NOT NULL,
    key           bytea,
    value         bytea,
    header_names  bytea[],
    header_values bytea[]
);
CREATE INDEX letters_by_event ON letters (event_id) WHERE event_id <> '';
CREATE INDEX letters_by_digest ON letters (digest);
CREATE INDEX letters_by_gist ON letters (gist) WHERE gist <> '';
CREATE INDEX letters_corrected ON letters (arrival) WHERE corrected;
CREATE INDEX letters_by_payment ON letters (payment_id) WHERE payment_id <> '';
CREATE INDEX letters_by_state ON letters (state, reason, arrival);
CREATE INDEX letters_due ON letters (next_try_at) WHERE state = 'waiting';
CREATE INDEX letters_by_account ON letters USING gin (accounts) WHERE state IN ('waiting', 'open');
CREATE TRIGGER letters_are_kept BEFORE DELETE OR TRUNCATE ON letters EXECUTE FUNCTION refuse_change();

-- Kept in step with letters, so that status and metrics never count them.
CREATE TABLE letter_totals (
    state    text,
    reason   text,
    currency text,
    count    bigint NOT NULL,
    amount   numeric NOT NULL,
    PRIMARY KEY (state, reason, currency)
) WITH (fillfactor = 50);

-- Every attempt at a letter, and everything that an operator did. Rows with an actor are the audit trail.
CREATE TABLE history (
    id         bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at         timestamptz NOT NULL,
    action     text NOT NULL,
    target     text COLLATE "C" NOT NULL, -- a letter's id, or "gaps/7", "replays/3", "groups/ledger"
    actor      text NOT NULL,
    note       text NOT NULL,
    outcome    text NOT NULL,
    reason     text NOT NULL,
    error      text NOT NULL,
    correction bytea
);
CREATE INDEX history_by_target ON history (target, id);
CREATE INDEX history_of_operators ON history (id) WHERE actor <> '';
CREATE TRIGGER history_stands BEFORE UPDATE OF id, at, action, target, actor, note, outcome, reason
    OR DELETE OR TRUNCATE ON history EXECUTE FUNCTION refuse_change();
-- Errors and corrections may quote a message, so redacting it erases them.
CREATE TRIGGER history_is_only_redacted BEFORE UPDATE OF error, correction ON history
    FOR EACH ROW WHEN (NEW.error <> '' OR NEW.correction IS NOT NULL) EXECUTE FUNCTION refuse_change();

-- A bulk replay. Its letters are fixed when it starts.
CREATE TABLE replays (
    id          bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    state       text NOT NULL CHECK (state IN ('running', 'done', 'canceled')),
    actor       text NOT NULL,
    note        text NOT NULL,
    dry_run     boolean NOT NULL,
    rate        integer NOT NULL,
    total       bigint NOT NULL DEFAULT 0,
    done        bigint NOT NULL DEFAULT 0,
    started_at  timestamptz NOT NULL DEFAULT now(),
    next_at     timestamptz NOT NULL DEFAULT now(), -- holds it to its rate, and to one instance at a time
    finished_at timestamptz
);

CREATE TABLE replay_items (
    replay_id bigint,
    position  bigint,
    bundle    bigint NOT NULL, -- items of one bundle share a transaction
    place     bigint NOT NULL, -- in source order
    letter_id text COLLATE "C" NOT NULL,
    outcome   text NOT NULL DEFAULT '',
    reason    text NOT NULL DEFAULT '',
    PRIMARY KEY (replay_id, position)
);

CREATE TABLE replay_changes (
    replay_id bigint,
    account   text COLLATE "C",
    currency  text COLLATE "C",
    debits    numeric NOT NULL,
    credits   numeric NOT NULL,
    PRIMARY KEY (replay_id, account, currency)
);

-- Messages on their way out. A row is deleted once the broker has acknowledged it.
CREATE TABLE outbox (
    id            bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created_at    timestamptz NOT NULL DEFAULT now(),
    topic         text NOT NULL,
    size          integer NOT NULL,
    key           bytea,
    value         bytea,
    header_names  bytea[],
    header_values bytea[]
);

-- How far each --publish-to has acknowledged the journal and the operators' rows of history.
CREATE TABLE destinations (
    name       text PRIMARY KEY,
    seq        bigint NOT NULL,
    history_id bigint NOT NULL
) WITH (fillfactor = 50);

-- ---------------------------------------------------------------------------------------------------- Offsets

CREATE TABLE partitions (
    id           integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    topic        text NOT NULL,
    topic_id     uuid NOT NULL,
    partition    integer NOT NULL,
    start_offset bigint NOT NULL, -- no rewind goes below it
    next_offset  bigint NOT NULL, -- the furthest that has been read
    leader_epoch integer NOT NULL,
    -- Drawn anew when the log is truncated and its offsets are used again, which shuts out batches fetched before.
    lineage      uuid NOT NULL DEFAULT gen_random_uuid(),
    CONSTRAINT partitions_key UNIQUE (topic, topic_id, partition)
) WITH (fillfactor = 50);

-- Records that Kafka lost before or after they were read.
CREATE TABLE gaps (
    id              bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    found_at        timestamptz NOT NULL DEFAULT now(),
    kind            text NOT NULL CHECK (kind IN ('retention', 'recreated', 'truncated')),
    topic           text NOT NULL,
    partition       integer NOT NULL,
    from_offset     bigint NOT NULL,
    to_offset       bigint, -- exclusive; unknown for a recreated topic
    acknowledged_at timestamptz
);

-- Choices made on first use, which later starts must keep.
CREATE TABLE settings (
    name  text PRIMARY KEY,
    value text NOT NULL
);

-- Every migration ends with this, so that it and its mark commit together and a kill leaves nothing to mend by hand.
UPDATE schema_migrations SET dirty = false;
