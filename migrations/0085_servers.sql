-- When each server process last gave a sign of life (see base/watchdog.py). Unlogged, so that giving one never waits
-- for a disk or a standby.
CREATE UNLOGGED TABLE servers (
    name text PRIMARY KEY,  -- The `application_name` of its connections.
    seen_at timestamptz NOT NULL
);
