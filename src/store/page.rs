//! Many rows of `events`, as each database hands them over.

use std::{
    borrow::Cow,
    sync::{Arc, LazyLock},
};

use sqlx::FromRow;

use super::{
    StoreError,
    record::Position,
    row::{NUMBER_COLUMNS, Row},
};

#[derive(Default)]
pub(super) struct Page {
    /// `None` if the page is empty.
    pub last: Option<Position>,
    pub packed: Option<Vec<u8>>,
    pub rows: Vec<Row>,
}

impl Page {
    /// In order of position.
    pub fn into_rows(self) -> Result<Vec<Row>, StoreError> {
        let mut rows = self.packed.map_or(Ok(self.rows), |packed| unpack(&packed))?;
        rows.sort_unstable_by_key(Row::position);
        Ok(rows)
    }
}

/// sqlx hands each SQLite row across threads, so a page travels as one value instead.
pub(super) static SQLITE_PACKING: LazyLock<String> = LazyLock::new(|| {
    let numbers = NUMBER_COLUMNS.join(", ");
    format!(
        "CAST(json_group_array(json_array(json_array({numbers}), checksum, game_id, rules)) AS BLOB)"
    )
});

pub(super) static POSTGRES_COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let numbers = NUMBER_COLUMNS.map(|name| format!("e.{name}::bigint")).join(", ");
    format!("{numbers}, checksum, game_id, rules")
});

fn unpack(packed: &[u8]) -> Result<Vec<Row>, StoreError> {
    // Bytes that are not UTF-8 then fail their own row's checksum, and spare the rest.
    let text = str::from_utf8(packed).map_or_else(|_| String::from_utf8_lossy(packed), Cow::from);
    let rows: Vec<(_, _, Option<String>, Option<String>)> =
        serde_json::from_str(&text).map_err(|error| StoreError::Unreadable(error.to_string()))?;
    let row = |(numbers, checksum, game_id, rules): (_, _, Option<String>, Option<String>)| Row {
        numbers,
        checksum,
        game_id: game_id.map(Arc::from),
        rules: rules.map(Arc::from),
    };
    Ok(rows.into_iter().map(row).collect())
}

impl<'r, R: sqlx::Row> FromRow<'r, R> for Row
where
    usize: sqlx::ColumnIndex<R>,
    Option<i64>: sqlx::Decode<'r, R::Database> + sqlx::Type<R::Database>,
    Option<&'r str>: sqlx::Decode<'r, R::Database> + sqlx::Type<R::Database>,
{
    fn from_row(found: &'r R) -> Result<Self, sqlx::Error> {
        let mut row = Self::default();
        for (index, number) in row.numbers.iter_mut().chain([&mut row.checksum]).enumerate() {
            *number = found.try_get_unchecked(index)?;
        }
        for (index, text) in (NUMBER_COLUMNS.len() + 1..).zip([&mut row.game_id, &mut row.rules]) {
            *text = found.try_get_unchecked::<Option<&str>, _>(index)?.map(Arc::from);
        }
        Ok(row)
    }
}
