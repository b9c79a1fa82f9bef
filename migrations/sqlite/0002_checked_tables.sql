-- Format 2. No event is rewritten. The derived tables are left empty, and the checksum in `head`
-- null, which makes the server derive them from the log before it serves.

-- A writer of format 1 needs `checkpoint`, so a replica that is still running stops here.
ALTER TABLE checkpoint RENAME TO old_checkpoint;
CREATE TABLE head (
    id         INTEGER PRIMARY KEY CHECK (id = 1),
    position   INTEGER NOT NULL,
    alive_time INTEGER,
    checksum   INTEGER
) STRICT;
INSERT INTO head (id, position) SELECT 1, coalesce(max(position), 0) FROM old_checkpoint;
DROP TABLE old_checkpoint;

ALTER TABLE events ADD COLUMN details TEXT;
-- Only creations and deletions have an id, so a move still only appends. With this index, the log
-- itself says whether an id is in use.
CREATE INDEX events_by_game_id ON events (game_id) WHERE game_id IS NOT NULL;

-- Time that no thinking clock counts. These rows are part of the log.
CREATE TABLE outages (
    number         INTEGER PRIMARY KEY,
    after_position INTEGER NOT NULL,
    start_time     INTEGER NOT NULL,
    end_time       INTEGER NOT NULL
) STRICT;

-- These rows are the only sign that a game's first or last event is missing, so they carry over.
CREATE TEMP TABLE incomplete AS SELECT game, game_id, last_position FROM games
WHERE NOT EXISTS (SELECT 1 FROM events WHERE position = games.game)
   OR NOT EXISTS (SELECT 1 FROM events WHERE position = games.last_position);
DROP TABLE games;
DROP TABLE game_users;
DROP TABLE deleted_games;

CREATE TABLE games (
    game          INTEGER PRIMARY KEY,
    game_id       TEXT NOT NULL,
    status        INTEGER NOT NULL,
    version       INTEGER NOT NULL,
    last_position INTEGER NOT NULL,
    eliminated    INTEGER NOT NULL,
    winning_line  INTEGER,
    active_time   INTEGER NOT NULL,
    deadline      INTEGER,
    bot_turn_time INTEGER,
    has_clock     INTEGER NOT NULL,
    checksum      INTEGER
) STRICT;
CREATE INDEX games_by_id ON games (game_id);
CREATE INDEX games_by_status ON games (status, game);
CREATE INDEX games_by_activity ON games (status, active_time, game);
CREATE INDEX games_by_deadline ON games (deadline, game) WHERE deadline IS NOT NULL;
CREATE INDEX games_by_bot_turn ON games (bot_turn_time, game) WHERE bot_turn_time IS NOT NULL;
CREATE INDEX games_with_clocks ON games (game) WHERE has_clock = 1;
INSERT INTO games (game, game_id, status, version, last_position, eliminated, active_time, has_clock)
SELECT game, game_id, 0, 0, last_position, 0, 0, 0 FROM incomplete;
DROP TABLE incomplete;

CREATE TABLE game_tags (
    game   INTEGER NOT NULL,
    tag    TEXT NOT NULL,
    status INTEGER NOT NULL,
    PRIMARY KEY (game, tag)
) STRICT, WITHOUT ROWID;
CREATE INDEX game_tags_by_tag ON game_tags (tag, status, game);
