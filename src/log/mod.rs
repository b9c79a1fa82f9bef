//! What an event is once it is stored, and how stored events become a game. Knows no SQL.

mod chain;
mod codes;
mod columns;
mod details;
mod judge;
mod line;
mod names;
mod record;
mod row;
mod rules;

pub(crate) use chain::Chain;
pub(crate) use codes::{Coded, Kind};
pub(crate) use columns::{Column, Columns, Field, Value, table_row};
pub(crate) use judge::{Judge, Judged};
pub(crate) use line::{EventLine, FORMAT, FORMAT_VERSION, Footer, Header, OutageLine};
pub(crate) use names::{GameId, Position};
pub(crate) use record::{Damage, DeletionCause, Fact, Notice, OutageRow, Record};
pub(crate) use row::{Row, checksum};
