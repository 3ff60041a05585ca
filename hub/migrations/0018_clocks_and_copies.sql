ALTER TABLE hub
    -- The latest time at which retention trusted the clock.
    ADD COLUMN retention_checked timestamptz NOT NULL DEFAULT now(),
    -- Why retention waits for an admin.
    ADD COLUMN retention_held text;
UPDATE hub SET retention_checked = least(retention_checked, (SELECT max(last_push) FROM machines));

-- The latest relic_proto::sync::Lease that the machine took.
ALTER TABLE machines ADD COLUMN lease_count bigint NOT NULL DEFAULT 0, ADD COLUMN lease_mark bigint NOT NULL DEFAULT 0;

-- When a session that was dated in the future ends by its own rows.
ALTER TABLE sessions ADD COLUMN redated_from timestamptz;
CREATE INDEX sessions_redated ON sessions (redated_from) WHERE redated_from IS NOT NULL;
