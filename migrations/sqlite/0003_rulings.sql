-- Format 3 has new kinds of event, which an earlier release would take for damage. No row changes.

-- An overruled result is the only event that can follow a game's ending. With this index, a replay
-- knows beforehand which finished games it must keep.
CREATE INDEX events_overruled ON events (game, previous) WHERE kind = 13;
