CREATE TABLE folders (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    key uuid NOT NULL DEFAULT gen_random_uuid() UNIQUE,
    parent_id int REFERENCES folders,
    path text NOT NULL,
    path_key text COLLATE "C" NOT NULL UNIQUE,
    description text NOT NULL DEFAULT ''
);
INSERT INTO folders (path, path_key) VALUES ('Shared', 'shared');

CREATE TYPE account_kind AS ENUM ('person', 'robot');
CREATE TYPE claim_strategy AS ENUM ('priority', 'round_robin', 'fair');

-- A removed account keeps its row, so that history still has a name for it.
CREATE TABLE accounts (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    kind account_kind NOT NULL,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL,
    password_hash text,
    strategy claim_strategy,
    created_at timestamptz NOT NULL DEFAULT now(),
    removed_at timestamptz
);
CREATE UNIQUE INDEX accounts_name_is_unique ON accounts (name_key) WHERE removed_at IS NULL;
INSERT INTO accounts (kind, name, name_key) VALUES ('person', 'admin', 'admin');

CREATE TABLE roles (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL UNIQUE,
    built_in boolean NOT NULL DEFAULT false,
    permissions text[] NOT NULL
);
INSERT INTO roles (name, name_key, built_in, permissions)
SELECT name, name, true, string_to_array(permissions, ' ')
FROM (VALUES
    ('admin', 'queues.view queues.create queues.edit queues.delete items.view items.create items.edit items.delete '
              'schedules.view schedules.create schedules.edit schedules.delete tags.view tags.create tags.edit '
              'tags.delete monitoring.view monitoring.create monitoring.edit monitoring.delete work'),
    ('operator', 'queues.view queues.edit items.view items.create items.edit items.delete schedules.view '
                 'schedules.create schedules.edit schedules.delete tags.view tags.create monitoring.view '
                 'monitoring.create monitoring.edit'),
    ('reviewer', 'queues.view items.view items.create items.edit tags.view monitoring.view'),
    ('robot', 'queues.view items.view items.create work'),
    ('viewer', 'queues.view items.view schedules.view tags.view monitoring.view')
) AS built_in (name, permissions);

-- A grant with no folder covers every folder. The admin role granted so also runs the service itself.
CREATE TABLE grants (
    account_id int NOT NULL REFERENCES accounts,
    role_id int NOT NULL REFERENCES roles,
    folder_id int REFERENCES folders ON DELETE CASCADE,
    UNIQUE NULLS NOT DISTINCT (account_id, role_id, folder_id)
);
INSERT INTO grants SELECT accounts.id, roles.id FROM accounts JOIN roles USING (name);

-- 'local' is the data folder's token and 'environment' is RELEVO_ADMIN_TOKEN: they are the machine's, and act as an admin.
CREATE TYPE token_kind AS ENUM ('named', 'session', 'local', 'environment');

CREATE TABLE tokens (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    account_id int NOT NULL REFERENCES accounts,
    kind token_kind NOT NULL DEFAULT 'named',
    name text NOT NULL,
    hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    revoked_at timestamptz
);
CREATE INDEX ON tokens (account_id);

-- The people who run the service. There is always one.
CREATE VIEW admins AS
SELECT a.id, a.name, a.password_hash FROM accounts a JOIN grants g ON g.account_id = a.id JOIN roles r ON r.id = g.role_id
WHERE a.kind = 'person' AND a.removed_at IS NULL AND g.folder_id IS NULL AND r.built_in AND r.name = 'admin';

CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    account_id int NOT NULL REFERENCES accounts,
    action text NOT NULL,
    target text NOT NULL,
    detail json NOT NULL  -- Never item data or secrets: this is not encrypted.
);
CREATE INDEX ON audit (at);
CREATE INDEX ON audit (target);

CREATE TRIGGER cached BEFORE INSERT OR UPDATE OR DELETE ON folders EXECUTE FUNCTION raise_config_version();
CREATE TRIGGER cached BEFORE INSERT OR UPDATE OR DELETE ON grants EXECUTE FUNCTION raise_config_version();
CREATE TRIGGER cached BEFORE UPDATE OF name, strategy, removed_at ON accounts EXECUTE FUNCTION raise_config_version();
CREATE TRIGGER cached BEFORE UPDATE OR DELETE ON roles EXECUTE FUNCTION raise_config_version();
CREATE TRIGGER cached BEFORE UPDATE OR DELETE ON tokens EXECUTE FUNCTION raise_config_version();
