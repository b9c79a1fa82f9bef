-- Format 3 has new kinds of event, which an earlier release would take for damage. No row changes.

-- A writer of format 2 reads the format under this lock, so a replica that is still running ends the
-- commit that it has begun, and stops before its next.
LOCK TABLE head IN EXCLUSIVE MODE;

-- An overruled result is the only event that can follow a game's ending. With this index, a replay
-- knows beforehand which finished games it must keep.
CREATE INDEX events_overruled ON events (game, previous) WHERE kind = 13;
