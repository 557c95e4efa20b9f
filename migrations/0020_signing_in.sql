-- One-time links that set a person's password.
CREATE TABLE setup_links (
    hash bytea PRIMARY KEY,
    account_id int NOT NULL REFERENCES accounts,
    expires_at timestamptz NOT NULL
);

-- Leaky buckets of wrong passwords (see access/throttle.py). The key is a keyed hash, since what was typed as a name
-- may be a password.
CREATE TABLE sign_in_buckets (
    key bytea PRIMARY KEY,
    empty_at timestamptz NOT NULL
);
CREATE INDEX ON sign_in_buckets (empty_at);

-- The names and addresses that have signed in together, hashed as above.
CREATE TABLE sign_in_places (
    key bytea PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now()
);
