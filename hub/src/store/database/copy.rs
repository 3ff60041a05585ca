//! Writes rows in the binary format of `COPY`, the fastest way into Postgres.

use jiff::Timestamp;
use sqlx::PgConnection;

const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const BIGINT_TYPE: i32 = 20;
const TEXT_TYPE: i32 = 25;
const MICROSECONDS_FROM_1970_TO_2000: i64 = 946_684_800_000_000;

/// Fields must be written in the order and with the types of the statement's columns.
pub struct CopyRows(Vec<u8>);

impl CopyRows {
    pub fn new() -> Self {
        Self(HEADER.to_vec())
    }

    pub fn bytes_so_far(&self) -> usize {
        self.0.len()
    }

    pub fn row(&mut self, fields: i16) -> &mut Self {
        self.0.extend(fields.to_be_bytes());
        self
    }

    pub fn optional<T>(&mut self, value: Option<T>, write: fn(&mut Self, T) -> &mut Self) -> &mut Self {
        match value {
            Some(value) => write(self, value),
            None => self.null(),
        }
    }

    pub fn bytes(&mut self, value: &[u8]) -> &mut Self {
        self.0.extend((value.len() as i32).to_be_bytes());
        self.0.extend_from_slice(value);
        self
    }

    pub fn null(&mut self) -> &mut Self {
        self.0.extend((-1_i32).to_be_bytes());
        self
    }

    pub fn smallint(&mut self, value: i16) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn integer(&mut self, value: i32) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn bigint(&mut self, value: i64) -> &mut Self {
        self.bytes(&value.to_be_bytes())
    }

    pub fn time(&mut self, value: Timestamp) -> &mut Self {
        self.bigint(value.as_microsecond() - MICROSECONDS_FROM_1970_TO_2000)
    }

    pub fn boolean(&mut self, value: impl Into<Option<bool>>) -> &mut Self {
        self.optional(value.into(), |copy, value| copy.bytes(&[u8::from(value)]))
    }

    pub fn text<'a>(&mut self, value: impl Into<Option<&'a str>>) -> &mut Self {
        self.optional(value.into(), |copy, value| copy.bytes(value.as_bytes()))
    }

    /// An empty list is written as null, which takes no room.
    pub fn texts(&mut self, values: &[String]) -> &mut Self {
        if values.is_empty() {
            return self.null();
        }
        let mut array = Self::array(TEXT_TYPE, values.len());
        for value in values {
            array.bytes(value.as_bytes());
        }
        self.bytes(&array.0)
    }

    pub fn bigints(&mut self, values: &[i64]) -> &mut Self {
        let mut array = Self::array(BIGINT_TYPE, values.len());
        for &value in values {
            array.bigint(value);
        }
        self.bytes(&array.0)
    }

    fn array(element_type: i32, length: usize) -> Self {
        let (dimensions, has_nulls, lower_bound) = (1, 0, 1);
        let header = [dimensions, has_nulls, element_type, length as i32, lower_bound];
        Self(header.into_iter().flat_map(i32::to_be_bytes).collect())
    }

    pub async fn send(mut self, connection: &mut PgConnection, statement: &str) -> sqlx::Result<()> {
        if self.0.len() == HEADER.len() {
            return Ok(());
        }
        self.row(-1);
        let mut copy = connection.copy_in_raw(statement).await?;
        copy.send(self.0).await?;
        copy.finish().await.map(drop)
    }
}
