//! A stretch of a session's rows, with each tool call's results beside it. Its cost is the same anywhere in any session.

use std::collections::HashSet;

use relic_proto::api::Row;
use relic_proto::ids::RowId;
use relic_proto::pairing;

use crate::store::read::{SessionHandle, Side};

const ROWS: usize = 150;
const ROWS_BEFORE_TARGET: usize = 30;
/// A result that is further than this from its call stands alone.
const REACH: usize = 300;
/// Texts are read up to one character more, so that a longer one can be told.
pub const TEXT_CHARS: usize = 12_000;

/// Where a window lies. Its row must be of the session that is read.
pub enum Position {
    Start,
    End,
    Before(Row),
    After(Row),
    /// The window is centred on this row, which keeps its whole text.
    Around(Row),
}

pub struct Entry {
    pub row: Row,
    pub results: Vec<Row>,
}

pub struct Window {
    pub entries: Vec<Entry>,
    /// The first row, if there are more before it.
    pub earlier: Option<RowId>,
    /// The last row, if there are more after it.
    pub later: Option<RowId>,
}

pub async fn window(session: &SessionHandle, position: Position) -> sqlx::Result<Window> {
    let target = if let Position::Around(row) = &position { Some(row.head.id) } else { None };
    let (has_earlier, rows, has_later) = match position {
        Position::Start => page(session, Side::After, None, ROWS).await.map(|(rows, more)| (false, rows, more))?,
        Position::End => page(session, Side::Before, None, ROWS).await.map(|(rows, more)| (more, rows, false))?,
        Position::After(row) => {
            page(session, Side::After, Some(&row), ROWS).await.map(|(rows, more)| (true, rows, more))?
        }
        Position::Before(row) => {
            page(session, Side::Before, Some(&row), ROWS).await.map(|(rows, more)| (more, rows, true))?
        }
        Position::Around(row) => {
            let (before, has_earlier) = page(session, Side::Before, Some(&row), ROWS_BEFORE_TARGET).await?;
            let (after, has_later) = page(session, Side::After, Some(&row), ROWS - before.len() - 1).await?;
            (has_earlier, before.into_iter().chain([row]).chain(after).collect(), has_later)
        }
    };
    let (first, last) = (rows.first().filter(|_| has_earlier), rows.last().filter(|_| has_later));
    let call_ids: Vec<String> = rows.iter().filter_map(|row| row.head.call_id.clone()).collect();
    let before = tool_rows(session, Side::Before, first, REACH, &call_ids).await?;
    // This reaches further than the next window looks back, so that every result shows in one of the two.
    let after = tool_rows(session, Side::After, last, REACH + ROWS, &call_ids).await?;
    let (earlier, later) = (first.map(|row| row.head.id), last.map(|row| row.head.id));

    let own: HashSet<RowId> = rows.iter().map(|row| row.head.id).collect();
    let paired = pairing::with_results(before.into_iter().chain(rows).chain(after).collect(), |row| row.head.link());
    let mut entries: Vec<Entry> = paired.into_iter().map(|(row, results)| Entry { row, results }).collect();
    entries.retain(|entry| {
        own.contains(&entry.row.head.id) || entry.results.iter().any(|result| Some(result.head.id) == target)
    });
    Ok(Window { entries, earlier, later })
}

/// Gives `count` rows in file order, and whether more lie beyond.
async fn page(session: &SessionHandle, side: Side, from: Option<&Row>, count: usize) -> sqlx::Result<(Vec<Row>, bool)> {
    let mut rows = session.stretch(from, side, count + 1, None, TEXT_CHARS + 1).await?;
    let has_more = rows.len() > count;
    if has_more {
        rows.remove(if side == Side::Before { 0 } else { count });
    }
    Ok((rows, has_more))
}

async fn tool_rows(
    session: &SessionHandle,
    side: Side,
    edge: Option<&Row>,
    reach: usize,
    ids: &[String],
) -> sqlx::Result<Vec<Row>> {
    if edge.is_none() || ids.is_empty() {
        return Ok(Vec::new());
    }
    session.stretch(edge, side, reach, Some(ids), TEXT_CHARS + 1).await
}
