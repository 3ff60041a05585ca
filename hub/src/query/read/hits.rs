//! Turns ranked rows into hits. The indexes only rank: every hit is read from Postgres, and checked for access again.

use std::collections::HashMap;
use std::ops::Range;

use relic_index::{Query, Snippet};
use relic_proto::api::Hit;
use relic_proto::ids::RowId;
use sqlx::{PgPool, Row as _};

use super::{Sql, rows};
use crate::auth::access::Access;
use crate::error::Result;
use crate::follow::semantic::{self, Ranked};
use crate::store::database::{Columns, halves};
use crate::store::tally::TITLE_SQL;

const SNIPPET_CHARS: usize = 240;
/// No keyword tells which part of a chunk matters, so more of it is shown.
const CHUNK_SNIPPET_CHARS: usize = 480;
const ELLIPSIS: char = '…';

pub async fn hits(pool: &PgPool, access: &Access, query: Query, ranked: Vec<Ranked>) -> Result<Vec<Hit>> {
    if ranked.is_empty() {
        return Ok(Vec::new());
    }
    let (session_ids, keys) = halves(&ranked.iter().map(|found| found.id).collect::<Vec<_>>());
    let mut sql = Sql::new(format!("SELECT r.*, s.name AS session, s.place_id, s.harness, {TITLE_SQL} AS title"));
    sql.push(" FROM unnest(").push_bind(session_ids).push(", ").push_bind(keys).push(") hit (session_id, key)");
    sql.push(" JOIN rows r USING (session_id, key) JOIN sessions s ON s.id = r.session_id WHERE r.hidden = 0");
    let mut stored: HashMap<RowId, _> = HashMap::new();
    for row in sql.build().fetch_all(pool).await? {
        stored.insert(row.row_id()?, row);
    }
    let by_meaning: Vec<RowId> = ranked.iter().filter(|found| found.chunk.is_some()).map(|found| found.id).collect();
    let spans = semantic::spans_of(pool, &by_meaning).await?;

    let mut hits = Vec::new();
    for found in ranked {
        let Some(stored) = stored.get(&found.id) else { continue };
        let Some(place) = access.readable_place(stored.try_get("place_id")?) else { continue };
        let row = rows::decode(stored)?;
        let hit = Hit {
            head: row.head,
            snippet: row.text,
            highlights: Vec::new(),
            score: found.score,
            copies: found.copies,
            title: stored.try_get("title")?,
            harness: stored.named("harness")?,
            project: place.project.clone(),
            machine: place.machine.clone(),
            user: place.user.clone(),
        };
        hits.push((hit, found.chunk.and_then(|chunk| spans.get(&found.id)?.get(chunk as usize).cloned())));
    }
    // A row may hold a megabyte to look through.
    let cut_to_snippet = move |(hit, span): (Hit, Option<Range<usize>>)| {
        let of_chunk = span.and_then(|span| snippet_of_chunk(&query, &hit.snippet, span));
        let snippet = of_chunk.unwrap_or_else(|| query.snippet(&hit.snippet, SNIPPET_CHARS));
        Hit { snippet: snippet.text, highlights: snippet.highlights, ..hit }
    };
    Ok(tokio::task::spawn_blocking(move || hits.into_iter().map(cut_to_snippet).collect()).await?)
}

/// None if `span` does not fit: the row may have just been replaced.
fn snippet_of_chunk(query: &Query, text: &str, span: Range<usize>) -> Option<Snippet> {
    let mut snippet = query.snippet(text.get(span.clone())?, CHUNK_SNIPPET_CHARS);
    if !text[..span.start].trim().is_empty() && !snippet.text.starts_with(ELLIPSIS) {
        snippet.text.insert(0, ELLIPSIS);
        snippet.highlights.iter_mut().flatten().for_each(|position| *position += 1);
    }
    if !text[span.end..].trim().is_empty() && !snippet.text.ends_with(ELLIPSIS) {
        snippet.text.push(ELLIPSIS);
    }
    Some(snippet)
}

/// As in a keyword list by time, the scores are zero.
pub async fn newest_first(pool: &PgPool, ranked: Vec<Ranked>) -> sqlx::Result<Vec<Ranked>> {
    let (session_ids, keys) = halves(&ranked.iter().map(|found| found.id).collect::<Vec<_>>());
    let positions: Vec<i64> = sqlx::query_scalar(
        "SELECT position FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY hit (session_id, key, position)
         JOIN rows USING (session_id, key) ORDER BY timestamp DESC, position",
    )
    .bind(session_ids)
    .bind(keys)
    .fetch_all(pool)
    .await?;
    Ok(positions.into_iter().map(|position| Ranked { score: 0.0, ..ranked[position as usize - 1] }).collect())
}
