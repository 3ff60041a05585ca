//! One row, with its neighbours and its call or result.

use relic_proto::api::{Row, RowAnswer};
use relic_proto::limits::PAGE_ITEMS;
use relic_proto::{Kind, pairing};

use super::Params;
use super::params::RowParams;
use crate::auth::access::Access;
use crate::error::Result;
use crate::store::read::{SessionHandle, Side};

pub async fn row(access: &Access, id: &str, params: &Params) -> Result<RowAnswer> {
    params.check(RowParams::ACCEPTED)?;
    let context = params.number("context", 0..=PAGE_ITEMS, 0)?;
    let (session, row) = access.row(id).await?;
    let (before, lacks_earlier) = session.neighbours(&row, Side::Before, context).await?;
    let (after, lacks_later) = session.neighbours(&row, Side::After, context).await?;
    let notice = (lacks_earlier || lacks_later)
        .then(|| "the rows are large, so fewer neighbours are given; ask again at the last one".to_owned());
    let pair = pair(&session, &row).await?;
    Ok(RowAnswer { row, pair, before, after, notice, viewer: access.viewer_name() })
}

/// A call's result or a result's call. Only the nearest row with the same call id can be that.
async fn pair(session: &SessionHandle, row: &Row) -> sqlx::Result<Option<Row>> {
    let is_result = row.head.kind == Kind::ToolResult;
    let sides = if is_result { [Side::Before, Side::After] } else { [Side::After, Side::Before] };
    for side in sides.into_iter().filter(|_| row.head.call_id.is_some()) {
        // One call can have several results, so the search for a call passes over them.
        let Some(other) = session.with_same_call_id(row, side, is_result).await? else { continue };
        let both = if side == Side::Before { vec![&other, row] } else { vec![row, &other] };
        let is_pair = pairing::with_results(both, |row| row.head.link()).len() == 1;
        return Ok(is_pair.then_some(other));
    }
    Ok(None)
}
