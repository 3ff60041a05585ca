//! One row of any table, with its values as Postgres sends them in binary.

use std::io::{self, BufRead, Read, Write};

use relic_proto::ids::Key;
use sqlx::postgres::PgRow;
use sqlx::{Row, ValueRef};

use super::{TABLES, Table};
use crate::store::database::{CopyRows, packed};
use crate::store::ingest::rows::DOUBTFUL_DIGEST;

/// Positions in the table `rows`.
const DIGEST: usize = 4;
const PACKED_REST: usize = 21;

pub struct Tuple {
    /// Its position in [`TABLES`].
    table: u8,
    /// The rest of a row's text is unpacked here, since a session compresses far better as a whole.
    values: Vec<Option<Vec<u8>>>,
}

impl Tuple {
    /// Takes the columns of `row` from `first` on.
    pub fn of(table: &Table, row: &PgRow, first: usize) -> sqlx::Result<Self> {
        let value = |column| {
            let value = row.try_get_raw(column)?;
            let bytes = (!value.is_null()).then(|| value.as_bytes().map(<[u8]>::to_vec));
            bytes.transpose().map_err(sqlx::Error::Decode)
        };
        let position = TABLES.iter().position(|known| known.name == table.name).expect("every table is listed");
        let mut tuple =
            Self { table: position as u8, values: (first..row.len()).map(value).collect::<Result<_, _>>()? };
        if let Some(rest) = tuple.rest_of_text() {
            *rest = packed::join("", Some(rest))?.into_bytes();
        }
        Ok(tuple)
    }

    fn rest_of_text(&mut self) -> Option<&mut Vec<u8>> {
        let is_row = self.table().name == "rows";
        self.values.get_mut(PACKED_REST).filter(|_| is_row)?.as_mut()
    }

    /// The whole text of a row of `rows` that begins with `start`.
    pub fn text(&mut self, start: &str) -> String {
        let rest = self.rest_of_text().map(|rest| String::from_utf8_lossy(rest)).unwrap_or_default();
        [start, &rest].concat()
    }

    /// Marks a row of `rows` as one that any push may replace.
    pub fn doubt(&mut self) {
        self.values[DIGEST] = Some(DOUBTFUL_DIGEST.to_be_bytes().to_vec());
    }

    pub fn table(&self) -> &'static Table {
        &TABLES[usize::from(self.table)]
    }

    /// A hash of its table and its primary key.
    pub fn identity(&self) -> Key {
        let key = self.values.iter().take(self.table().key_columns).flatten().map(Vec::as_slice);
        Key::of(&Vec::from_iter([self.table().name.as_bytes()].into_iter().chain(key)))
    }

    /// The value of a `bigint` column.
    pub fn number(&self, column: usize) -> Option<i64> {
        Some(i64::from_be_bytes(self.values.get(column)?.as_deref()?.try_into().ok()?))
    }

    pub fn add_to(mut self, copy: &mut CopyRows) -> io::Result<()> {
        if let Some(rest) = self.rest_of_text() {
            *rest = packed::compress(rest)?;
        }
        copy.row(self.values.len() as i16);
        for value in &self.values {
            copy.optional(value.as_deref(), CopyRows::bytes);
        }
        Ok(())
    }

    /// The table, the number of values, and each with its length plus one, which is 0 for a null.
    pub fn write(&self, output: &mut impl Write) -> io::Result<()> {
        let mut bytes = vec![self.table, self.values.len() as u8];
        for value in &self.values {
            bytes.extend(value.as_ref().map_or(0, |value| value.len() as u32 + 1).to_le_bytes());
            bytes.extend_from_slice(value.as_deref().unwrap_or_default());
        }
        output.write_all(&bytes)
    }

    /// Unset at the end of the input.
    pub fn read(input: &mut impl BufRead) -> io::Result<Option<Self>> {
        if input.fill_buf()?.is_empty() {
            return Ok(None);
        }
        let mut head = [0; 2];
        input.read_exact(&mut head)?;
        if usize::from(head[0]) >= TABLES.len() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it names an unknown table"));
        }
        let mut value = || {
            let mut length = [0; 4];
            input.read_exact(&mut length)?;
            let Some(length) = u32::from_le_bytes(length).checked_sub(1) else { return Ok(None) };
            let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
            input.by_ref().take(length.into()).read_to_end(&mut bytes).map(|_| Some(bytes))
        };
        Ok(Some(Self { table: head[0], values: (0..head[1]).map(|_| value()).collect::<io::Result<_>>()? }))
    }
}
