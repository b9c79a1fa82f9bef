//! The few things that each database's SQL spells in its own way.

pub(super) struct Dialect {
    /// The words that begin an `INSERT`, and an `UPDATE`.
    pub insert: &'static str,
    pub update: &'static str,
    /// The function that makes a JSON array of its arguments.
    pub json_array: &'static str,
    /// An aggregate that joins an expression's values in all rows into one string of bytes.
    pub concat_rows: fn(&str) -> String,
    /// The form of `IN (query)` that looks each of the query's values up in the column's index.
    pub in_query: fn(&str) -> String,
    /// A table whose column `value` has the items of the JSON array in `$1`.
    pub json_items: &'static str,
    /// The collation that `events.game_id` must be compared in for its index to be used.
    pub id_collation: &'static str,
    /// Stores the row of `head`, given as `{rows}`. It must reach the disk even if the row stays as
    /// it was, so that it can test whether the database takes writes.
    pub save_head: &'static str,
}

pub(super) const SQLITE: Dialect = Dialect {
    // Without `OR ROLLBACK`, SQLite first copies every page that a statement changes, so that it
    // could undo that statement alone. Batches then ran at 0.9 times the rate.
    insert: "INSERT OR ROLLBACK",
    update: "UPDATE OR ROLLBACK",
    json_array: "json_array",
    concat_rows: |expression| format!("CAST(group_concat({expression}, '') AS BLOB)"),
    in_query: |query| format!("IN ({query})"),
    json_items: "json_each($1)",
    id_collation: "",
    // SQLite would skip an update that leaves the row as it was.
    save_head: "DELETE FROM head; INSERT INTO head SELECT 1, * FROM ({rows})",
};

pub(super) const POSTGRES: Dialect = Dialect {
    insert: "INSERT",
    update: "UPDATE",
    json_array: "json_build_array",
    concat_rows: |expression| format!("textsend(string_agg(CAST({expression} AS TEXT), ''))"),
    // A join could be planned the other way round while a table is small, and that plan then kept.
    in_query: |query| format!("= ANY(ARRAY({query}))"),
    json_items: "json_array_elements_text(CAST($1 AS JSON))",
    id_collation: r#"COLLATE "C""#,
    save_head: "INSERT INTO head SELECT 1, * FROM ({rows}) AS saved
        ON CONFLICT (id) DO UPDATE SET position = excluded.position,
            alive_time = excluded.alive_time, checksum = excluded.checksum",
};
