-- What a tool call does and how it went. A call or result without an action was stored by relic 0.1, and is upgraded
-- when it is read.
ALTER TABLE rows
    ADD COLUMN action text,
    ADD COLUMN commands text,
    ADD COLUMN process bigint,
    ADD COLUMN exit_code integer,
    ADD COLUMN refused boolean,
    ALTER COLUMN commands SET STATISTICS 0;
