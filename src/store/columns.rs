//! Lets statements take a table's columns and their values from the struct for its rows.

/// A struct whose fields are a table's columns, by name and in order.
pub(super) trait Columns {
    const COLUMNS: &[Column];

    /// The row's value for each column.
    fn values(&self) -> impl AsRef<[Value<'_>]>;

    /// The columns' names, as a query lists them.
    fn names() -> String {
        Vec::from_iter(Self::COLUMNS.iter().map(|column| column.name)).join(", ")
    }
}

pub(super) struct Column {
    pub name: &'static str,
    pub is_text: bool,
}

/// A column's value, or an argument of a query. `None` is SQL's null.
#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Number(Option<i64>),
    Text(Option<&'a str>),
}

/// A type that a column can have.
pub(super) trait Field {
    const IS_TEXT: bool = false;

    fn value(&self) -> Value<'_>;
}

/// Implements `Columns` for a struct. List all its fields, in the order of their declaration.
macro_rules! columns {
    ($name:ident: $($field:ident),* $(,)?) => {
        impl $crate::store::columns::Columns for $name {
            const COLUMNS: &[$crate::store::columns::Column] = &[
                $($crate::store::columns::Column::new(stringify!($field), |row: &Self| &row.$field)),*
            ];

            fn values(&self) -> impl AsRef<[$crate::store::columns::Value<'_>]> {
                let Self { $($field),* } = self;
                [$($crate::store::columns::Field::value($field)),*]
            }
        }
    };
}

/// Declares a struct, and implements `Columns` for it.
macro_rules! table_row {
    (
        $(#[$about:meta])* $visibility:vis struct $name:ident {
            $($(#[$about_field:meta])* pub $field:ident: $type:ty,)*
        }
    ) => {
        $(#[$about])* $visibility struct $name {
            $($(#[$about_field])* pub $field: $type,)*
        }

        $crate::store::columns::columns!($name: $($field),*);
    };
}
pub(super) use {columns, table_row};

impl Column {
    /// `_field` only tells the column's type.
    pub const fn new<R, F: Field>(name: &'static str, _field: fn(&R) -> &F) -> Self {
        Self { name, is_text: F::IS_TEXT }
    }
}

impl<'a> Value<'a> {
    pub fn number(number: i64) -> Self {
        Self::Number(Some(number))
    }

    pub fn text(text: &'a str) -> Self {
        Self::Text(Some(text))
    }

    pub fn is_null(self) -> bool {
        matches!(self, Self::Number(None) | Self::Text(None))
    }
}

impl Field for i64 {
    fn value(&self) -> Value<'_> {
        Value::Number(Some(*self))
    }
}

impl Field for Option<i64> {
    fn value(&self) -> Value<'_> {
        Value::Number(*self)
    }
}

impl Field for String {
    const IS_TEXT: bool = true;

    fn value(&self) -> Value<'_> {
        Value::Text(Some(self))
    }
}

impl Field for Option<String> {
    const IS_TEXT: bool = true;

    fn value(&self) -> Value<'_> {
        Value::Text(self.as_deref())
    }
}
