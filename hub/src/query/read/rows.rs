//! One row, with its neighbours and its call or result.

use relic_proto::Kind;
use relic_proto::api::{Row, RowAnswer};
use relic_proto::limits::PAGE_ITEMS;

use super::Params;
use super::params::RowParams;
use crate::auth::access::Access;
use crate::error::Result;
use crate::store::read::{SessionHandle, Side};

pub async fn row(access: &Access, id: &str, params: &Params) -> Result<RowAnswer> {
    params.check(RowParams::ACCEPTED)?;
    let context = params.number("context", 0..=PAGE_ITEMS, 0)?;
    let (session, row) = access.row(id).await?;
    let before = session.neighbours(&row, Side::Before, context).await?;
    let after = session.neighbours(&row, Side::After, context).await?;
    let pair = pair(&session, &row).await?;
    Ok(RowAnswer { row, pair, before, after, viewer: access.viewer_name() })
}

/// Some providers number their calls afresh in every reply, so only the nearest row with the same call id will do.
async fn pair(session: &SessionHandle, row: &Row) -> sqlx::Result<Option<Row>> {
    let (wanted, sides) = match (&row.head.call_id, row.head.kind) {
        (Some(_), Kind::ToolCall) => (Kind::ToolResult, [Side::After, Side::Before]),
        (Some(_), Kind::ToolResult) => (Kind::ToolCall, [Side::Before, Side::After]),
        _ => return Ok(None),
    };
    // Lines that are linked by uuid are sometimes written out of order.
    for &side in &sides[..if row.head.uuid.is_some() { 2 } else { 1 }] {
        // One call can have several results, so the search for a call passes over them.
        if let Some(found) = session.with_same_call_id(row, side, wanted == Kind::ToolCall).await? {
            return Ok(Some(found).filter(|found| found.head.kind == wanted));
        }
    }
    Ok(None)
}
