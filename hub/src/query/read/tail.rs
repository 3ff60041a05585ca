//! The newest rows, and then each row as it lands.

use std::time::{Duration, Instant};

use relic_proto::api::TailAnswer;
use relic_proto::limits::PAGE_ITEMS;

use super::params::{FILTERS, accepted};
use super::{Params, paging};
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::store::changes;
use crate::store::read::{Filters, TailPosition};

/// A waiting request polls the database, since a push may come through another hub.
const POLL: Duration = Duration::from_millis(250);
const LONGEST_WAIT_SECONDS: usize = 60;
const RESTORED: &str = "the hub's database was replaced or restored, so this goes on from its present end";

accepted!(
    TailParams = &[
        &[
            ("limit", "Rows, at most 200. Default 20. Without a cursor, 0 only asks for one."),
            ("cursor", "The `next_cursor` of the previous answer. Without it, the answer holds the newest rows."),
            ("wait", "With a cursor: how many seconds to wait for a row, 0 to 60. Default 0."),
        ],
        FILTERS,
    ]
);

/// `identify` is asked again whenever rows have landed: they may lie in a new place, or the token may be revoked.
pub async fn tail<F>(state: &Queries, identify: impl Fn() -> F, params: &Params) -> Result<TailAnswer>
where
    F: Future<Output = Result<Access>>,
{
    params.check(TailParams::ACCEPTED)?;
    let mut cursor = paging::decode("tail", params)?.map(TailPosition::unpack);
    let limit = params.number("limit", usize::from(cursor.is_some())..=PAGE_ITEMS, 20)?;
    let deadline = Instant::now() + Duration::from_secs(params.number("wait", 0..=LONGEST_WAIT_SECONDS, 0)? as u64);
    let filters = Filters::from_params(params)?;
    let is_over = || Instant::now() >= deadline || state.tasks.is_closed();
    loop {
        // The end is read first, so that the access knows the place of every row up to it.
        let end = TailPosition::end(&state.pool).await?;
        let access = identify().await?;
        let selection = filters.select(&access).await?;
        let answer = |rows, next: TailPosition, notice: Option<&str>| TailAnswer {
            rows,
            next_cursor: paging::encode("tail", next.pack()),
            notice: notice.map(str::to_owned),
            viewer: access.viewer_name(),
        };
        let Some(from) = cursor else {
            return Ok(answer(selection.newest(end.entry, limit).await?, end, None));
        };
        if !from.is_in_log(&state.pool).await? {
            return Ok(answer(Vec::new(), end, Some(RESTORED)));
        }
        let (rows, next) = selection.landed(from, end, limit).await?;
        while rows.is_empty() && !is_over() && changes::head(&state.pool).await? == next.entry {
            tokio::time::sleep(POLL).await;
        }
        if !rows.is_empty() || is_over() {
            return Ok(answer(rows, next, None));
        }
        cursor = Some(next);
    }
}
