-- The `in_seconds` that a `once` timing's `at` was worked out from, so that applying a file again does not move it.
ALTER TABLE schedules ADD COLUMN in_seconds int;

-- A schedule's slots outlive it. This is what their records need to know of it.
CREATE TABLE deleted_schedules (
    id int PRIMARY KEY,
    key uuid NOT NULL,
    name text NOT NULL,
    name_key text COLLATE "C" NOT NULL,
    folder_id int REFERENCES folders ON DELETE SET NULL,
    history_days int
);
CREATE INDEX ON deleted_schedules (name_key);
ALTER TABLE schedule_slots DROP CONSTRAINT schedule_slots_schedule_id_fkey;

-- Nobody can see the history of a deleted folder, so none of it is kept.
CREATE VIEW slot_owners AS
SELECT id, key, name, name_key, folder_id, history_days, false AS deleted FROM schedules
UNION ALL
SELECT id, key, name, name_key, folder_id, CASE WHEN folder_id IS NULL THEN 0 ELSE history_days END, true
FROM deleted_schedules;
