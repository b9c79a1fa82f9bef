-- The log: one row for each accepted command. docs/storage.md explains the columns.
-- It has no secondary index, so a move only appends. A game is read through `previous`.
CREATE TABLE events (
    position    INTEGER PRIMARY KEY,
    game        INTEGER NOT NULL,
    previous    INTEGER,
    version     INTEGER NOT NULL,
    time        INTEGER NOT NULL,
    kind        INTEGER NOT NULL,
    player      INTEGER,
    cell_row    INTEGER,
    cell_col    INTEGER,
    status      INTEGER,
    winner      INTEGER,
    next_player INTEGER,
    end_reason  INTEGER,
    deadline    INTEGER,
    game_id     TEXT,
    rules       TEXT,
    checksum    INTEGER NOT NULL
) STRICT;

-- Positions that a restore discarded. They are part of the log, and never used again.
CREATE TABLE lost_positions (
    first_position INTEGER PRIMARY KEY,
    last_position  INTEGER NOT NULL
) STRICT;

-- Everything below is derived from the log.

CREATE TABLE games (
    game          INTEGER PRIMARY KEY,
    game_id       TEXT NOT NULL UNIQUE,
    status        INTEGER NOT NULL,
    last_position INTEGER NOT NULL,
    active_time   INTEGER NOT NULL,
    deadline      INTEGER,
    bot_turn_time INTEGER
) STRICT;
CREATE INDEX games_by_status ON games (status, game);
CREATE INDEX games_by_activity ON games (status, active_time, game);
CREATE INDEX games_by_deadline ON games (deadline, game) WHERE deadline IS NOT NULL;
CREATE INDEX games_by_bot_turn ON games (bot_turn_time, game) WHERE bot_turn_time IS NOT NULL;

CREATE TABLE game_users (
    game    INTEGER NOT NULL,
    user_id TEXT NOT NULL,
    status  INTEGER NOT NULL,
    PRIMARY KEY (game, user_id)
) STRICT, WITHOUT ROWID;
CREATE INDEX game_users_by_user ON game_users (user_id, status, game);

CREATE TABLE deleted_games (
    game_id  TEXT PRIMARY KEY,
    position INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- One row: `games.last_position` accounts for every event up to here.
CREATE TABLE checkpoint (position INTEGER NOT NULL) STRICT;
INSERT INTO checkpoint VALUES (0);
