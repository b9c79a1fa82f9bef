//! Writes changes to PostgreSQL as one text of SQL, and so in one round trip.
//!
//! sqlx takes a round trip for each statement with bound values, and one more for the `COMMIT`.
//! With the database 1 ms away, a lone caller then got half as many writes. So the statements are
//! prepared by name, and their values are written out as arrays. Text is in hexadecimal, so that
//! none of it can be read as SQL.

use std::{borrow::Borrow, fmt::Write, mem, sync::LazyLock};

use crate::store::{
    changes::Changes,
    columns::{Column, Columns, Value},
    dialect::POSTGRES,
    statements::{Statement, StatementWriter, Statements},
};

/// A statement with more rows takes several round trips, so that each stays within its timeout.
const MAX_STATEMENT_ROWS: usize = 50_000;

static STATEMENTS: LazyLock<Statements> = LazyLock::new(|| Statements::new(&POSTGRES));

/// What a connection must run before it can write.
pub(super) static PREPARE: LazyLock<String> = LazyLock::new(|| {
    let mut script = PrepareScript(String::new());
    STATEMENTS.write(&Changes::default(), &mut script);
    script.0
});

/// A `PREPARE` for every statement.
struct PrepareScript(String);

/// An `EXECUTE` for each statement that has rows.
#[derive(Default)]
struct ExecuteScripts {
    /// The texts of the round trips before the last.
    earlier: Vec<String>,
    last: String,
}

/// The text of each round trip. The last one has `end` after its statements.
pub(super) fn scripts(changes: &Changes, end: &str) -> Vec<String> {
    let mut scripts = ExecuteScripts::default();
    STATEMENTS.write(changes, &mut scripts);
    scripts.earlier.push(scripts.last + end);
    scripts.earlier
}

impl StatementWriter<'_> for PrepareScript {
    fn add_plain(&mut self, _: &str) {}

    fn add<R: Columns>(
        &mut self,
        statement: &Statement,
        _: impl ExactSizeIterator<Item: Borrow<R>>,
    ) {
        self.0 +=
            &format!("PREPARE {} AS {};", statement.name, statement.with_rows(&select::<R>()));
    }
}

impl StatementWriter<'_> for ExecuteScripts {
    fn add_plain(&mut self, sql: &str) {
        self.last.push_str(sql);
    }

    fn add<R: Columns>(
        &mut self,
        statement: &Statement,
        mut rows: impl ExactSizeIterator<Item: Borrow<R>>,
    ) {
        while rows.len() > 0 {
            let arrays = arrays(rows.by_ref().take(MAX_STATEMENT_ROWS)).join("}', '{");
            self.last.extend(["EXECUTE ", statement.name, "('{", &arrays, "}');"]);
            if rows.len() > 0 {
                self.earlier.push(mem::take(&mut self.last));
            }
        }
    }
}

/// A query that makes rows of its arguments, which are one array for each column.
fn select<R: Columns>() -> String {
    let mut values = Vec::new();
    let mut arguments = Vec::new();
    for (number, &Column { name, is_text }) in (1..).zip(R::COLUMNS) {
        if is_text {
            values.push(format!("convert_from(decode({name}, 'hex'), 'UTF8') AS {name}"));
            arguments.push(format!("${number}::text[]"));
        } else {
            values.push(name.to_owned());
            arguments.push(format!("${number}::int8[]"));
        }
    }
    format!(
        "SELECT {} FROM unnest({}) AS given({})",
        values.join(", "),
        arguments.join(", "),
        R::names()
    )
}

/// Each column's values, with commas between them. No stored text is empty.
fn arrays<R: Columns>(rows: impl Iterator<Item: Borrow<R>>) -> Vec<String> {
    let mut arrays = vec![String::new(); R::COLUMNS.len()];
    for row in rows {
        for (array, &value) in arrays.iter_mut().zip(row.borrow().values().as_ref()) {
            if !array.is_empty() {
                array.push(',');
            }
            match value {
                // Writing to a string cannot fail.
                Value::Number(Some(number)) => _ = write!(array, "{number}"),
                Value::Text(Some(text)) => array.push_str(&hex::encode(text)),
                Value::Number(None) | Value::Text(None) => array.push_str("NULL"),
            }
        }
    }
    arrays
}
