-- What Glue's API adds. Times are in milliseconds since 1970.
ALTER TABLE partitions ADD COLUMN created INTEGER;

ALTER TABLE partitions ADD COLUMN kept TEXT;

CREATE INDEX crawls_by_crawler ON crawls (definition ->> 'crawler');

UPDATE databases SET definition = json_set(definition, '$.created', unixepoch() * 1000);

UPDATE tables SET definition = json_set(
    definition, '$.revision', json_object('version', 0, 'created', unixepoch() * 1000, 'updated', unixepoch() * 1000)
);

UPDATE crawlers SET definition = json_set(
    definition, '$.revision', json_object('version', 1, 'created', 0, 'updated', unixepoch() * 1000)
);

-- The definitions that a table had before its present one.
CREATE TABLE table_versions (
    table_id INTEGER NOT NULL,
    version INTEGER NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (table_id, version)
);

-- `table_id` is 0 on a shelf that belongs to no table.
CREATE TABLE records (
    table_id INTEGER NOT NULL,
    shelf TEXT NOT NULL,
    key TEXT NOT NULL,
    text TEXT NOT NULL,
    PRIMARY KEY (table_id, shelf, key)
);
