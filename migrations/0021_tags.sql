CREATE TYPE tag_kind AS ENUM ('label', 'property');

-- The labels and property keys that are known, across the service.
CREATE TABLE tags (
    kind tag_kind NOT NULL,
    name text COLLATE "C" NOT NULL,
    PRIMARY KEY (kind, name)
);

CREATE TABLE queue_tags (
    queue_id int NOT NULL REFERENCES queues,
    kind tag_kind NOT NULL,
    name text COLLATE "C" NOT NULL,
    value text COLLATE "C",
    PRIMARY KEY (queue_id, kind, name),
    FOREIGN KEY (kind, name) REFERENCES tags ON UPDATE CASCADE ON DELETE CASCADE,
    CHECK ((value IS NULL) = (kind = 'label'))
);
-- An ordered index would tempt the planner to walk every queue's tags in order to list one's.
CREATE INDEX ON queue_tags USING hash (name);
