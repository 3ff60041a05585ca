-- Of a long tool result or edit, `text` holds only the start. This is the rest, as one zstd frame.
ALTER TABLE rows ADD COLUMN packed_rest bytea, ALTER COLUMN packed_rest SET STORAGE EXTERNAL;

-- No query is planned by these, and sorting their samples is most of an ANALYZE.
ALTER TABLE rows
    ALTER COLUMN text SET STATISTICS 0,
    ALTER COLUMN packed_rest SET STATISTICS 0,
    ALTER COLUMN files SET STATISTICS 0,
    ALTER COLUMN uuid SET STATISTICS 0;
ALTER TABLE sources ALTER COLUMN state SET STATISTICS 0;
ALTER TABLE holdings ALTER COLUMN keys SET STATISTICS 0;
ALTER TABLE changes ALTER COLUMN keys SET STATISTICS 0;
