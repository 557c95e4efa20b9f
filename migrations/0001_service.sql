CREATE TABLE service (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    wrapped_key bytea  -- The service key, sealed by the master key.
);
INSERT INTO service DEFAULT VALUES;

-- Raised by every change to something that servers cache (see base/config_cache.py).
CREATE TABLE config_version (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    version bigint NOT NULL DEFAULT 1
);
INSERT INTO config_version DEFAULT VALUES;

-- Used BEFORE each statement, so that configuration changes queue on this one row and cannot deadlock.
CREATE FUNCTION raise_config_version() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- Once a transaction: each later read in it would walk every version of the row that it has written.
    IF current_setting('relevo.config_raised', true) IS DISTINCT FROM 'yes' THEN
        UPDATE config_version SET version = version + 1;
        PERFORM set_config('relevo.config_raised', 'yes', true);
    END IF;
    RETURN NULL;
END $$;

CREATE FUNCTION require_config_version(relied_on bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF relied_on <> (SELECT version FROM config_version WHERE only_row) THEN
        RAISE 'the configuration changed; the request will be checked again' USING ERRCODE = 'RL001';
    END IF;
END $$;
