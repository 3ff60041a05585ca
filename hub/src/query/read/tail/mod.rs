//! The newest rows, and then each row as it lands.

mod landed;
mod newest;

use std::time::{Duration, Instant};

use relic_proto::api::{TailAnswer, TailRow};
use relic_proto::limits::PAGE_ITEMS;
use sqlx::Row as _;
use sqlx::postgres::PgRow;

use self::landed::Position;
use super::filters::{Filters, push_any_of};
use super::params::{FILTERS, accepted};
use super::{Params, Sql, rows};
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::Queries;
use crate::store::changes;
use crate::store::database::Columns;

/// Asking the database is what shows pushes that came through another hub.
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
    let mut cursor = Position::from_params(params)?;
    let limit = params.number("limit", usize::from(cursor.is_some())..=PAGE_ITEMS, 20)?;
    let deadline = Instant::now() + Duration::from_secs(params.number("wait", 0..=LONGEST_WAIT_SECONDS, 0)? as u64);
    let filters = Filters::from_params(params)?;
    let is_over = || Instant::now() >= deadline || state.tasks.is_closed();
    loop {
        // In this order, so that the access knows the place of every row up to `end`.
        let end = Position::end(&state.pool).await?;
        let access = identify().await?;
        let named = filters.named_sessions(&state.pool, &access).await?;
        let wanted = Wanted { access: &access, filters: &filters, named, limit };
        let answer = |rows, next: Position, notice: Option<&str>| TailAnswer {
            rows,
            next_cursor: next.cursor(),
            notice: notice.map(str::to_owned),
            viewer: access.viewer_name(),
        };
        let Some(from) = cursor else {
            return Ok(answer(newest::rows(&state.pool, &wanted, end.entry).await?, end, None));
        };
        if !from.is_in_log(&state.pool).await? {
            return Ok(answer(Vec::new(), end, Some(RESTORED)));
        }
        let (rows, next) = landed::rows(&state.pool, &wanted, from, end).await?;
        while rows.is_empty() && !is_over() && changes::head(&state.pool).await? == next.entry {
            tokio::time::sleep(POLL).await;
        }
        if !rows.is_empty() || is_over() {
            return Ok(answer(rows, next, None));
        }
        cursor = Some(next);
    }
}

/// The rows that a request asks for.
struct Wanted<'a> {
    access: &'a Access,
    filters: &'a Filters,
    named: Option<Vec<i64>>,
    limit: usize,
}

impl Wanted<'_> {
    fn push_session_conditions(&self, sql: &mut Sql) {
        self.filters.push_session_conditions(sql, self.filters.places(self.access), self.named.clone());
    }

    fn push_row_conditions(&self, sql: &mut Sql) {
        self.filters.push_row_conditions(sql);
        push_any_of(sql, "r.model", &self.filters.models);
        self.filters.push_time_conditions(sql, "r.timestamp", "r.timestamp");
    }

    fn decode(&self, row: &PgRow) -> sqlx::Result<Option<TailRow>> {
        let Some(place) = self.access.readable_place(row.try_get("place_id")?) else { return Ok(None) };
        Ok(Some(TailRow {
            row: rows::decode(row)?,
            harness: row.named("harness")?,
            project: place.project.clone(),
            machine: place.machine.clone(),
            user: place.user.clone(),
        }))
    }
}
