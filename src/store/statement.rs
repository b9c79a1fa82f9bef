//! Statements that write many rows, in the form that each database takes fastest.

use std::sync::Arc;

use super::connection::Value;

/// The most rows in one SQLite statement.
pub(super) const SQLITE_ROWS: usize = 1024;

pub(super) struct Statement {
    pub sql: String,
    pub values: Vec<Value>,
}

impl Statement {
    /// Spells out the `{rows}` in `sql` as a `SELECT` whose columns are named `column1` and on.
    /// The first column is never NULL. Without rows there is no statement.
    pub fn over_rows<const WIDTH: usize>(
        is_sqlite: bool,
        sql: &'static str,
        mut rows: impl ExactSizeIterator<Item = [Value; WIDTH]>,
    ) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let select = match rows.len() {
                0 => return None,
                _ if is_sqlite => Self::select_values(&mut rows),
                _ => Self::select_arrays(&mut rows),
            };
            Some(Self { sql: sql.replace("{rows}", &select.sql), values: select.values })
        })
    }

    /// One SQLite transaction. sqlx runs the parts in order, and stops at the first that fails.
    pub fn transaction(parts: impl Iterator<Item = Self>) -> Self {
        let mut whole = Self { sql: "BEGIN IMMEDIATE;".into(), values: Vec::new() };
        for mut part in parts {
            whole.sql.extend([&part.sql, ";"]);
            whole.values.append(&mut part.values);
        }
        whole.sql += "COMMIT";
        whole
    }

    fn select_values<const WIDTH: usize>(
        rows: &mut impl ExactSizeIterator<Item = [Value; WIDTH]>,
    ) -> Self {
        let count = rows.len().min(SQLITE_ROWS);
        // Padding to four sizes for each doubling keeps the prepared statements few.
        let padded = count.next_multiple_of((count.next_power_of_two() / 8).max(1));
        let marks = format!("({}?),", "?,".repeat(WIDTH - 1)).repeat(padded);
        let marks = marks.trim_end_matches(',');
        let mut values = Vec::with_capacity(padded * WIDTH);
        rows.take(count).for_each(|row| values.extend(row));
        values.resize(padded * WIDTH, Value::Int(None));
        Self { sql: format!("SELECT * FROM (VALUES {marks}) WHERE column1 IS NOT NULL"), values }
    }

    fn select_arrays<const WIDTH: usize>(rows: impl Iterator<Item = [Value; WIDTH]>) -> Self {
        let mut columns = vec![Value::Int(None); WIDTH];
        for row in rows {
            for (column, value) in columns.iter_mut().zip(row) {
                let owned = |text: Option<Arc<str>>| text.as_deref().map(str::to_owned);
                match (column, value) {
                    (Value::Ints(list), Value::Int(number)) => list.push(number),
                    (Value::Texts(list), Value::Text(text)) => list.push(owned(text)),
                    (column, Value::Int(number)) => *column = Value::Ints(vec![number]),
                    (column, Value::Text(text)) => *column = Value::Texts(vec![owned(text)]),
                    (column, list) => *column = list,
                }
            }
        }
        let list = |mark: &str| (1..=WIDTH).map(|n| format!("{mark}{n}")).collect::<Vec<_>>();
        let (arrays, names) = (list("$").join(","), list("column").join(","));
        Self { sql: format!("SELECT * FROM unnest({arrays}) AS given({names})"), values: columns }
    }
}
