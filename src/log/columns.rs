//! Lets a row's struct be the one list of its table's columns.

/// A struct whose fields are a table's columns, by name and in order.
pub(crate) trait Columns {
    const COLUMNS: &[Column];

    /// One for each column.
    fn values(&self) -> impl AsRef<[Value<'_>]>;

    /// The names, as a query lists them.
    fn names() -> String {
        Vec::from_iter(Self::COLUMNS.iter().map(|column| column.name)).join(", ")
    }
}

pub(crate) struct Column {
    pub name: &'static str,
    pub is_text: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Value<'a> {
    Number(Option<i64>),
    Text(Option<&'a str>),
}

/// A type that a column can have.
pub(crate) trait Field {
    const IS_TEXT: bool = false;

    fn value(&self) -> Value<'_>;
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

        impl $crate::log::Columns for $name {
            const COLUMNS: &[$crate::log::Column] = &[$($crate::log::Column {
                name: stringify!($field),
                is_text: <$type as $crate::log::Field>::IS_TEXT,
            }),*];

            fn values(&self) -> impl AsRef<[$crate::log::Value<'_>]> {
                [$($crate::log::Field::value(&self.$field)),*]
            }
        }
    };
}

pub(crate) use table_row;

impl Value<'_> {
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
