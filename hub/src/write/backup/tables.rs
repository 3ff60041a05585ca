//! The hub's tables as the catalog describes them, and the SQL that turns their rows into JSON and back.

use std::collections::BTreeMap;
use std::ops::Range;

use sqlx::postgres::PgRow;
use sqlx::{PgConnection, Row};

use crate::store::database::{Columns, schema};

/// Bounds memory, and how long a search waits for the embedded database's one connection.
pub const PAGE_BYTES: usize = 1 << 20;
/// What a value costs beside its own bytes, mostly its column's name.
const VALUE_OVERHEAD_BYTES: usize = 24;
const PACKED_COLUMN: &str = "packed_rest";

pub struct Table {
    pub name: String,
    /// Its size in Postgres's blocks.
    pub blocks: i64,
    columns: Vec<Column>,
}

#[derive(sqlx::FromRow)]
struct Column {
    name: String,
    sql_type: String,
    last_number: Option<i64>,
}

pub async fn discover(connection: &mut PgConnection) -> sqlx::Result<Vec<Table>> {
    let found: Vec<(String, i64)> = sqlx::query_as(
        "SELECT relname::text, pg_relation_size(c.oid) / current_setting('block_size')::bigint
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         WHERE relkind = 'r' AND nspname = current_schema() AND relname <> $1 ORDER BY relname",
    )
    .bind(schema::MIGRATIONS_TABLE)
    .fetch_all(&mut *connection)
    .await?;
    let mut tables = Vec::new();
    for (name, blocks) in found {
        if !schema::has_table(&name) {
            tracing::warn!("leaving out the table `{name}`, which is not relic's");
            continue;
        }
        let columns = sqlx::query_as(
            "SELECT attname::text AS name, format_type(atttypid, atttypmod) AS sql_type,
                    pg_sequence_last_value(pg_get_serial_sequence($1, attname)::regclass) AS last_number
             FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
             ORDER BY attnum",
        )
        .bind(quoted(&name))
        .fetch_all(&mut *connection)
        .await?;
        tables.push(Table { name, blocks, columns });
    }
    Ok(tables)
}

impl Table {
    pub fn identifier(&self) -> String {
        quoted(&self.name)
    }

    pub fn sequences(&self) -> BTreeMap<String, i64> {
        self.columns.iter().filter_map(|column| Some((column.name.clone(), column.last_number?))).collect()
    }

    /// Cuts the rows in `blocks` into pages, and gives each page's first and last address. Going by address
    /// reads the disk in order and needs no key; within a snapshot no row moves.
    pub fn pages_sql(&self, blocks: Range<i64>) -> String {
        let size = self.each_column(" + ", |column, name| {
            // Neither function fetches a long value.
            let is_string = ["text", "bytea"].contains(&column.sql_type.as_str());
            let measure = if is_string { "octet_length" } else { "pg_column_size" };
            format!("coalesce({measure}({name}), 0) + {VALUE_OVERHEAD_BYTES}")
        });
        format!(
            "SELECT min(address)::text, max(address)::text FROM (
                 SELECT address, sum(size) OVER (ORDER BY address) / {PAGE_BYTES} AS page FROM (
                     SELECT ctid AS address, {size} AS size FROM {}
                     WHERE ctid >= '({},0)' AND ctid < '({},0)' OFFSET 0) sized) paged
             GROUP BY page ORDER BY page",
            self.identifier(),
            blocks.start,
            blocks.end
        )
    }

    /// A row of the answer for each from address `first` to `last`, for [`json`](Self::json).
    pub fn select_sql(&self, first: &str, last: &str) -> String {
        let apart: &[&str] = if self.has_packed_text() { &["text", PACKED_COLUMN] } else { &[] };
        let plain = self.columns.iter().filter(|column| !apart.contains(&column.name.as_str()));
        let values: Vec<String> =
            plain.map(|column| format!("{0}::{1} AS {0}", quoted(&column.name), column.type_in_file())).collect();
        format!(
            "SELECT (SELECT row_to_json(exported.*)::text FROM (SELECT {}) exported){}
             FROM {} WHERE ctid >= '{first}' AND ctid <= '{last}'",
            values.join(", "),
            apart.iter().flat_map(|name| [", ", name]).collect::<String>(),
            self.identifier()
        )
    }

    /// A file holds every text whole, so that it can be read without relic.
    pub fn json(&self, row: &PgRow) -> sqlx::Result<String> {
        let object: &str = row.try_get(0)?;
        match object.strip_suffix('}').filter(|_| self.has_packed_text()) {
            Some(open) => Ok(format!("{open},\"text\":{}}}", serde_json::Value::String(row.whole_text()?))),
            None => Ok(object.to_owned()),
        }
    }

    fn has_packed_text(&self) -> bool {
        self.columns.iter().any(|column| column.name == PACKED_COLUMN)
    }

    /// Takes a JSON array of such objects.
    pub fn insert_sql(&self) -> String {
        let names = self.each_column(", ", |_, name| name);
        let values = self.each_column(", ", |column, name| format!("{name}::{}", column.sql_type));
        let fields = self.each_column(", ", |column, name| format!("{name} {}", column.type_in_file()));
        format!(
            "INSERT INTO {} ({names}) OVERRIDING SYSTEM VALUE
             SELECT {values} FROM json_to_recordset($1::json) AS imported ({fields})",
            self.identifier()
        )
    }

    fn each_column(&self, separator: &str, sql: impl Fn(&Column, String) -> String) -> String {
        self.columns.iter().map(|column| sql(column, quoted(&column.name))).collect::<Vec<_>>().join(separator)
    }
}

impl Column {
    /// JSON travels as a string, or its `null` would come back as SQL's.
    fn type_in_file(&self) -> &str {
        if ["json", "jsonb"].contains(&self.sql_type.as_str()) { "text" } else { &self.sql_type }
    }
}

fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}
