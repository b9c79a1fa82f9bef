-- The log: one row for each accepted command. docs/storage.md explains the columns.
-- It has no secondary index, so a move only appends. A game is read through `previous`.
CREATE TABLE events (
    position    BIGINT PRIMARY KEY,
    game        BIGINT NOT NULL,
    previous    BIGINT,
    version     INTEGER NOT NULL,
    time        BIGINT NOT NULL,
    kind        SMALLINT NOT NULL,
    player      SMALLINT,
    cell_row    SMALLINT,
    cell_col    SMALLINT,
    status      SMALLINT,
    winner      SMALLINT,
    next_player SMALLINT,
    end_reason  SMALLINT,
    deadline    BIGINT,
    game_id     TEXT,
    rules       TEXT,
    checksum    BIGINT NOT NULL
);

-- Positions that a restore discarded. They are part of the log, and never used again.
CREATE TABLE lost_positions (
    first_position BIGINT PRIMARY KEY,
    last_position  BIGINT NOT NULL
);

-- Everything below is derived from the log.

-- Every move updates `last_position`. Room on the page lets it do so without touching an index.
CREATE TABLE games (
    game          BIGINT PRIMARY KEY,
    game_id       TEXT COLLATE "C" NOT NULL UNIQUE,
    status        BIGINT NOT NULL,
    last_position BIGINT NOT NULL,
    active_time   BIGINT NOT NULL,
    deadline      BIGINT,
    bot_turn_time BIGINT
) WITH (fillfactor = 45);
CREATE INDEX games_by_status ON games (status, game);
CREATE INDEX games_by_activity ON games (status, active_time, game);
CREATE INDEX games_by_deadline ON games (deadline, game) WHERE deadline IS NOT NULL;
CREATE INDEX games_by_bot_turn ON games (bot_turn_time, game) WHERE bot_turn_time IS NOT NULL;

CREATE TABLE game_users (
    game    BIGINT NOT NULL,
    user_id TEXT COLLATE "C" NOT NULL,
    status  BIGINT NOT NULL,
    PRIMARY KEY (game, user_id)
);
CREATE INDEX game_users_by_user ON game_users (user_id, status, game);

CREATE TABLE deleted_games (
    game_id  TEXT COLLATE "C" PRIMARY KEY,
    position BIGINT NOT NULL
);

-- One row: the head of the log. A replica locks it to append.
CREATE TABLE checkpoint (position BIGINT NOT NULL);
INSERT INTO checkpoint VALUES (0);
