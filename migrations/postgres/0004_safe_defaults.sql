-- Format 4 has new details in its events, which an earlier release would misjudge or take for
-- damage. No row changes.

-- A writer reads the format under this lock, so a replica that is still running ends the commit that
-- it has begun, and stops before its next.
LOCK TABLE head IN EXCLUSIVE MODE;

-- Statistics keep samples of a column, which would outlive a deleted game. These columns hold user
-- ids, labels and notes.
ALTER TABLE events ALTER rules SET STATISTICS 0, ALTER details SET STATISTICS 0;
ALTER TABLE game_tags ALTER tag SET STATISTICS 0;

-- To set a column's type drops its samples. The types stay the same, so nothing is rewritten.
DO $$
DECLARE
    sampled record;
BEGIN
    FOR sampled IN
        SELECT tablename, attname, definition FROM pg_stats JOIN (VALUES
            ('events', 'rules', 'TEXT'),
            ('events', 'details', 'TEXT'),
            ('game_tags', 'tag', 'TEXT COLLATE "C"')
        ) AS columns (tablename, attname, definition) USING (tablename, attname)
        WHERE schemaname = current_schema()
    LOOP
        BEGIN
            EXECUTE format('ALTER TABLE %I ALTER %I TYPE %s',
                sampled.tablename, sampled.attname, sampled.definition);
        EXCEPTION WHEN feature_not_supported THEN
            -- Somebody's view of the column must not stop the upgrade.
            RAISE WARNING 'pg_stats keeps its old samples of %.%: %',
                sampled.tablename, sampled.attname, SQLERRM;
        END;
    END LOOP;
END $$;
