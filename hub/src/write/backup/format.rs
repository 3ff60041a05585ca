//! The export file: NDJSON in one zstd frame with a checksum. A header, each table and then its rows, an end.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

/// Of these lines. The header's `schema` says what the rows look like.
pub const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line<'a> {
    RelicExport(Header),
    Table(TableStart),
    #[serde(borrow)]
    Row(&'a RawValue),
    End {
        rows: RowCounts,
    },
}

/// By table.
pub type RowCounts = BTreeMap<String, u64>;

/// Later formats keep these fields, so that an older relic can say why it refuses them.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub format: u32,
    pub schema: i64,
    pub relic_version: String,
    pub created: Timestamp,
}

#[derive(Serialize, Deserialize)]
pub struct TableStart {
    pub name: String,
    /// The last number that each identity column gave out, which may belong to a deleted row.
    pub sequences: BTreeMap<String, i64>,
}

impl Line<'_> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut line = serde_json::to_vec(self).expect("the lines serialise");
        line.push(b'\n');
        line
    }
}

/// Adds a [`Line::Row`] without parsing the JSON that Postgres made.
pub fn push_row(lines: &mut Vec<u8>, json: &str) {
    for part in ["{\"row\":", json, "}\n"] {
        lines.extend_from_slice(part.as_bytes());
    }
}
