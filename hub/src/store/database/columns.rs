//! Converts between our own types and columns.

use std::str::FromStr;

use jiff::Timestamp;
use relic_proto::UnknownValue;
use relic_proto::ids::{Key, RowId};
use sqlx::Row;
use sqlx::postgres::PgRow;

pub trait Columns {
    fn key(&self, column: &str) -> sqlx::Result<Key>;
    /// From the columns `session_id` and `key`.
    fn row_id(&self) -> sqlx::Result<RowId>;
    /// From the columns `text` and `packed_rest`.
    fn whole_text(&self) -> sqlx::Result<String>;
    /// A `bigint` that is never negative.
    fn count(&self, column: &str) -> sqlx::Result<u64>;
    fn time(&self, column: &str) -> sqlx::Result<Timestamp>;
    fn optional_time(&self, column: &str) -> sqlx::Result<Option<Timestamp>>;
    fn named<T: FromStr<Err = UnknownValue>>(&self, column: &str) -> sqlx::Result<T>;
}

impl Columns for PgRow {
    fn key(&self, column: &str) -> sqlx::Result<Key> {
        self.try_get(column).map(Key::from_signed)
    }

    fn row_id(&self) -> sqlx::Result<RowId> {
        Ok(RowId { session: self.key("session_id")?, record: self.key("key")? })
    }

    fn whole_text(&self) -> sqlx::Result<String> {
        super::packed::join(self.try_get("text")?, self.try_get("packed_rest")?)
    }

    fn count(&self, column: &str) -> sqlx::Result<u64> {
        self.try_get(column).map(i64::cast_unsigned)
    }

    fn time(&self, column: &str) -> sqlx::Result<Timestamp> {
        self.try_get(column).map(jiff_sqlx::Timestamp::to_jiff)
    }

    fn optional_time(&self, column: &str) -> sqlx::Result<Option<Timestamp>> {
        Ok(self.try_get::<Option<_>, _>(column)?.map(jiff_sqlx::Timestamp::to_jiff))
    }

    fn named<T: FromStr<Err = UnknownValue>>(&self, column: &str) -> sqlx::Result<T> {
        self.try_get::<&str, _>(column)?.parse().map_err(sqlx::Error::decode)
    }
}

/// The `session_id` and `key` columns of `rows`, as two arrays for `unnest`.
pub fn halves(rows: &[RowId]) -> (Vec<i64>, Vec<i64>) {
    rows.iter().map(|row| (row.session.signed(), row.record.signed())).unzip()
}

pub fn row_id((session_id, key): (i64, i64)) -> RowId {
    RowId { session: Key::from_signed(session_id), record: Key::from_signed(key) }
}
