-- name: create
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS trials (id TEXT PRIMARY KEY, a TEXT, b TEXT, share REAL);
CREATE TABLE IF NOT EXISTS conversations (
    id TEXT PRIMARY KEY,
    unit TEXT, name TEXT, tip TEXT,  -- Keyed hashes.
    trial TEXT, arm TEXT,
    handed_off INTEGER, blocked INTEGER, failed INTEGER, liked INTEGER, resolved INTEGER,
    answered_at REAL,
    pending INTEGER,  -- Whether the inbox has yet to get the log as it is now.
    log BLOB
);
CREATE INDEX IF NOT EXISTS by_name ON conversations (name);
CREATE INDEX IF NOT EXISTS by_tip ON conversations (tip);
CREATE INDEX IF NOT EXISTS by_pending ON conversations (answered_at) WHERE pending;
PRAGMA user_version = 1;
COMMIT;

-- name: count
INSERT INTO conversations (id, unit, name, trial, arm, handed_off, blocked, failed, answered_at)
VALUES (:id, :unit, :name, :trial, :arm, :handed_off, :blocked, :failed, :now)
ON CONFLICT (id) DO UPDATE SET
    -- One that went on under other models, after a restart, speaks for neither.
    trial = CASE WHEN trial = :trial THEN trial END,
    handed_off = coalesce(handed_off OR :handed_off, handed_off, :handed_off),
    blocked = coalesce(blocked OR :blocked, blocked, :blocked),
    failed = failed OR :failed,
    answered_at = :now;

-- name: waiting
SELECT id, unit, log FROM conversations WHERE tip = ? ORDER BY answered_at DESC;

-- name: named
SELECT id FROM conversations WHERE name = ? AND log IS NOT NULL ORDER BY answered_at DESC LIMIT 1;

-- name: pending
SELECT id, unit, log FROM conversations WHERE pending ORDER BY answered_at;

-- name: page
SELECT id, unit, log FROM conversations WHERE id > ? ORDER BY id LIMIT 500;

-- name: forget
UPDATE conversations SET log = NULL, name = NULL, tip = NULL
WHERE answered_at < ? AND log IS NOT NULL AND NOT pending;

-- name: trials
SELECT trials.id, a, b, share, max(answered_at) AS latest
FROM trials JOIN conversations ON trial = trials.id
GROUP BY trials.id ORDER BY latest DESC;

-- name: units
SELECT arm, count(*), avg(handed_off), avg(blocked), avg(failed), avg(liked), avg(resolved)
FROM conversations WHERE trial = ? GROUP BY arm, unit;
