//! Many rows of `events`, as each database hands them over.

use std::{
    borrow::Cow,
    fmt,
    sync::{Arc, LazyLock},
};

use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};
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
    let row = format!("json_array({numbers}, checksum, game_id, rules)");
    format!("CAST(group_concat({row}, '') AS BLOB)")
});

pub(super) static POSTGRES_COLUMNS: LazyLock<String> = LazyLock::new(|| {
    let numbers = NUMBER_COLUMNS.map(|name| format!("e.{name}::bigint")).join(", ");
    format!("{numbers}, checksum, game_id, rules")
});

fn unpack(packed: &[u8]) -> Result<Vec<Row>, StoreError> {
    // Bytes that are not UTF-8 then fail their own row's checksum, and spare the rest.
    let text = str::from_utf8(packed).map_or_else(|_| String::from_utf8_lossy(packed), Cow::from);
    let rows = serde_json::Deserializer::from_str(&text).into_iter();
    rows.collect::<Result<_, _>>().map_err(|error| StoreError::Unreadable(error.to_string()))
}

impl<'de> Deserialize<'de> for Row {
    fn deserialize<D: Deserializer<'de>>(packed: D) -> Result<Self, D::Error> {
        packed.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Row {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("the columns of an event")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut columns: A) -> Result<Self, A::Error> {
        for number in self.numbers.iter_mut().chain([&mut self.checksum]) {
            *number = columns.next_element()?.flatten();
        }
        for text in [&mut self.game_id, &mut self.rules] {
            *text = columns.next_element::<Option<String>>()?.flatten().map(Arc::from);
        }
        Ok(self)
    }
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
