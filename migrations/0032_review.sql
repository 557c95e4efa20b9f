CREATE TABLE item_comments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    edited_at timestamptz,
    queue_id int NOT NULL,
    account_id int NOT NULL,
    text bytea NOT NULL
);
CREATE INDEX ON item_comments (queue_id, item_id);

CREATE TYPE attachment_kind AS ENUM ('file', 'recording');

CREATE TABLE attachments (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    item_id bigint NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    size bigint,  -- Null while it is being received.
    queue_id int NOT NULL,
    account_id int NOT NULL,
    kind attachment_kind NOT NULL,
    label bytea NOT NULL  -- Its name and content type.
);
CREATE INDEX ON attachments (queue_id, item_id);
CREATE INDEX attachments_being_received ON attachments (created_at) WHERE size IS NULL;

CREATE VIEW whole_attachments AS
SELECT attachments.*, accounts.name AS by FROM attachments JOIN accounts ON accounts.id = account_id
WHERE size IS NOT NULL;

CREATE TABLE attachment_chunks (
    attachment_id bigint NOT NULL REFERENCES attachments ON DELETE CASCADE,
    number int NOT NULL,
    queue_id int NOT NULL,
    bytes bytea NOT NULL,
    PRIMARY KEY (attachment_id, number)
);
-- Screenshots, videos and ciphertext do not compress.
ALTER TABLE attachment_chunks ALTER bytes SET STORAGE EXTERNAL;
