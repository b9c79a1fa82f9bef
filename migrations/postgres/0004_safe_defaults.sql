-- Format 4 has new details in its events, which an earlier release would misjudge or take for
-- damage. No row changes.

-- A writer reads the format under this lock, so a replica that is still running ends the commit that
-- it has begun, and stops before its next.
LOCK TABLE head IN EXCLUSIVE MODE;
