-- What a batch was given, about a thousand rows at a time, so that results can go back in the sender's own table.
CREATE TABLE batch_chunks (
    batch_id bigint NOT NULL,
    -- The items that these rows became lie in this range.
    first_item_id bigint,
    last_item_id bigint,
    purge_at timestamptz,  -- When to look for rows that have outlived their items.
    queue_id int NOT NULL,
    number int NOT NULL,
    -- Both are compressed, then sealed.
    rows bytea NOT NULL,
    problems bytea NOT NULL,
    PRIMARY KEY (queue_id, batch_id, number)
);
ALTER TABLE batch_chunks ALTER rows SET STORAGE EXTERNAL, ALTER problems SET STORAGE EXTERNAL;
CREATE INDEX ON batch_chunks (purge_at) WHERE purge_at IS NOT NULL;
