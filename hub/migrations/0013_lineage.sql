-- Where sessions lie that are as closed as others. It stands for `home`, and is never more open than the rest allows.
-- Its id comes from the sequence of `places`, so `sessions.place_id` and the indexes hold either kind.
CREATE TABLE bounded_places (
    id integer PRIMARY KEY,
    home integer NOT NULL,
    -- Places of either kind, in ascending order. One that is gone counts as private.
    bounds integer[] NOT NULL,
    -- Plain folders below `home` that subagents started in. They count only where a rule names them.
    subfolders integer[] NOT NULL,
    closed boolean NOT NULL
);
CREATE INDEX bounded_places_by_home ON bounded_places (home);

-- A fork and a session that it may have been made from, which need not be stored.
CREATE TABLE forks (
    session_id bigint NOT NULL,
    original_id bigint NOT NULL,
    -- Where the original lay when it was forgotten.
    last_place integer,
    PRIMARY KEY (session_id, original_id)
);
CREATE INDEX forks_by_original ON forks (original_id);

ALTER TABLE sessions
    -- Where it started, if `place_id` is another place.
    ADD COLUMN own_place integer,
    -- It went into a folder that is off.
    ADD COLUMN closed boolean NOT NULL DEFAULT false,
    -- It was once shared by its own place alone, so that place always bounds it.
    ADD COLUMN stood_alone boolean NOT NULL DEFAULT false,
    -- The origin of its first prompt or answer, which a fork shares.
    ADD COLUMN opening bigint;

UPDATE sessions s SET stood_alone = true, opening = (
    SELECT origin FROM rows WHERE session_id = s.id AND hidden = 0 AND kind = 'text' ORDER BY seq LIMIT 1)
WHERE has_transcript;

CREATE INDEX sessions_by_own_place ON sessions (own_place) WHERE own_place IS NOT NULL;
CREATE INDEX sessions_by_opening ON sessions (opening) WHERE opening IS NOT NULL;

-- False until a starting hub has placed the sessions that were stored before this migration.
ALTER TABLE users ADD COLUMN has_lineage boolean NOT NULL DEFAULT false;
ALTER TABLE users ALTER COLUMN has_lineage SET DEFAULT true;
