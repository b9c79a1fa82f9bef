//! Sends changes as one text, unless they are very many.
//!
//! sqlx cannot send bound statements and their `COMMIT` in one round trip. So they are prepared by
//! name, and each column is written out as an array of digits: text travels as hexadecimal.

use std::{borrow::Borrow, fmt::Write, mem, sync::LazyLock};

use super::connection::DIALECT;
use crate::store::{
    backend::Dialect,
    changes::{Changes, StatementWriter},
    columns::{Column, Columns, Value},
};

/// A statement with more rows takes several round trips, so that each stays within its timeout.
const STATEMENT_ROWS: usize = 50_000;

/// What a connection must run before it can write.
pub(super) static PREPARE: LazyLock<String> = LazyLock::new(|| {
    let mut text = Text { prepares: true, ..Text::default() };
    Changes::default().write_to(&mut text);
    text.sql
});

#[derive(Default)]
struct Text {
    /// The texts of the round trips before this one.
    earlier: Vec<String>,
    sql: String,
    /// It defines every statement, and runs none.
    prepares: bool,
}

/// The text of each round trip. The last has `end` after its statements.
pub(super) fn scripts(changes: &Changes, end: &str) -> Vec<String> {
    let mut text = Text::default();
    changes.write_to(&mut text);
    text.earlier.push(text.sql + end);
    text.earlier
}

impl StatementWriter for Text {
    const DIALECT: &Dialect = &DIALECT;
    const SAVE_HEAD: &str = "INSERT INTO head SELECT 1, * FROM ({rows}) AS saved
        ON CONFLICT (id) DO UPDATE SET position = excluded.position,
            alive_time = excluded.alive_time, checksum = excluded.checksum";

    fn add_plain(&mut self, sql: &str) {
        self.sql.push_str(sql);
    }

    fn add<R: Columns>(
        &mut self,
        name: &str,
        sql: &str,
        mut rows: impl ExactSizeIterator<Item: Borrow<R>>,
    ) {
        if self.prepares {
            self.sql.extend([
                "PREPARE ",
                name,
                " AS ",
                &sql.replace("{rows}", &select::<R>()),
                ";",
            ]);
            return;
        }
        while rows.len() > 0 {
            let arrays = arrays(rows.by_ref().take(STATEMENT_ROWS));
            self.sql.extend(["EXECUTE ", name, "('{", &arrays.join("}', '{"), "}');"]);
            if rows.len() > 0 {
                self.earlier.push(mem::take(&mut self.sql));
            }
        }
    }
}

/// Makes rows of one argument for each column.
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
