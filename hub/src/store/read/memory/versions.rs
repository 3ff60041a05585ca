//! The versions of a memory file, their content, and the sections of the latest.

use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use relic_proto::api::{Excerpt, MemoryFile, MemoryVersion};
use relic_proto::ids::Key;
use sqlx::Row;
use sqlx::postgres::PgRow;

use crate::store::catalog::Place;
use crate::store::database::Columns;
use crate::store::read::visible::SESSION_COLUMNS;
use crate::store::read::{Sql, Visible, push_between, push_keyset, rows};

/// Starts a query for [`decode`] on the versions `v`, their copies `c` and the copies' sessions `s`.
pub(super) fn select(more_columns: &str) -> Sql {
    Sql::new(format!(
        "SELECT {SESSION_COLUMNS}, c.imported, v.id AS version_id, v.number, v.hash, v.lines, v.modified, v.received,
                coalesce(octet_length(v.content), 0)::bigint AS bytes {more_columns}
         FROM memory_versions v JOIN memory_copies c ON c.id = v.copy_id JOIN sessions s ON s.id = c.id"
    ))
}

pub(super) fn decode(row: &PgRow, place: &Place) -> sqlx::Result<MemoryVersion> {
    Ok(MemoryVersion {
        id: row.key("version_id")?,
        copy: row.key("session_key")?,
        number: row.try_get::<i32, _>("number")?.cast_unsigned(),
        machine: place.machine.clone(),
        imported: row.try_get("imported")?,
        hash: row.try_get::<Option<i64>, _>("hash")?.map(Key::from_signed),
        bytes: row.count("bytes")?,
        lines: row.count("lines")?,
        modified: row.time("modified")?,
        received: row.time("received")?,
        content: None,
    })
}

impl Visible {
    /// Newest first. `before` is the time of receipt and the id of the one that closed the previous page.
    pub async fn versions(
        &self,
        file: &MemoryFile,
        before: Option<(Timestamp, i64)>,
        limit: usize,
    ) -> sqlx::Result<Vec<MemoryVersion>> {
        let mut sql = select_of(file);
        if let Some((received, id)) = before {
            push_keyset(&mut sql, "(v.received, v.id) <", received.to_sqlx(), id);
        }
        sql.push(format_args!(" ORDER BY v.received DESC, v.id DESC LIMIT {limit}"));
        self.fetch(sql, decode).await
    }

    pub async fn versions_by_id(&self, file: &MemoryFile, (low, high): (i64, i64)) -> sqlx::Result<Vec<MemoryVersion>> {
        let mut sql = select_of(file);
        push_between(&mut sql, "v.id", low, high);
        self.fetch(sql, decode).await
    }

    /// The version that the same copy had before `version`.
    pub async fn previous_version(&self, version: &MemoryVersion) -> sqlx::Result<Option<MemoryVersion>> {
        let mut sql = select("");
        sql.push(" WHERE v.copy_id = ").push_bind(version.copy.signed());
        sql.push(" AND v.number = ").push_bind(version.number.cast_signed() - 1);
        Ok(self.fetch(sql, decode).await?.pop())
    }

    pub async fn content(&self, version: &MemoryVersion) -> sqlx::Result<Option<String>> {
        let mut sql = select(", v.content");
        sql.push(" WHERE v.id = ").push_bind(version.id.signed());
        Ok(self.fetch(sql, |row, _| row.try_get("content")).await?.pop().flatten())
    }

    /// The sections of `copies`, oldest first. A section keeps its time for as long as its text stays the same.
    pub async fn sections(&self, copies: Vec<i64>) -> sqlx::Result<Vec<Excerpt>> {
        let mut sql = rows::select("");
        sql.push(" WHERE r.session_id = ANY (").push_bind(copies).push(") ORDER BY r.timestamp, r.session_id, r.seq");
        self.fetch(sql, |row, _| {
            Ok(Excerpt { row: row.row_id()?, timestamp: row.time("timestamp")?, text: row.whole_text()? })
        })
        .await
    }
}

fn select_of(file: &MemoryFile) -> Sql {
    let copies: Vec<i64> = file.copies.iter().map(|copy| copy.id.signed()).collect();
    let mut sql = select("");
    sql.push(" WHERE v.copy_id = ANY (").push_bind(copies).push(")");
    sql
}
