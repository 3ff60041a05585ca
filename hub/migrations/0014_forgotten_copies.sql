-- Tombstones that follow a row into the forks that copy it.
CREATE TABLE forgotten_records (
    user_id integer NOT NULL,
    -- A row's origin, or a hash of a prompt and its time.
    mark bigint NOT NULL,
    -- Tells apart the rows of one session that have the same origin, counted from 0.
    occurrence integer NOT NULL,
    PRIMARY KEY (user_id, mark, occurrence)
);

-- The origins of the rows that were forgotten so far are lost, but a copy that keeps its uuid keeps its key too.
INSERT INTO forgotten_records
SELECT DISTINCT s.user_id, f.key, 0 FROM forgotten_rows f JOIN sessions s ON s.id = f.session_id;

ALTER TABLE forgotten_rows
    -- By these, the occurrences after a forgotten row keep their numbers.
    ADD COLUMN origin bigint,
    ADD COLUMN seq bigint,
    -- The time of a history prompt whose twin in a transcript is still to come.
    ADD COLUMN typed timestamptz;

-- Hashes of an owner and a project, which is no longer listed for its rule alone.
CREATE TABLE forgotten_projects (
    id bigint PRIMARY KEY
);
