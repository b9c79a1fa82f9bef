-- Format 4 has new details in its events, which an earlier release would misjudge or take for
-- damage. No table changes: the format's number alone keeps that release out.
SELECT 1;
