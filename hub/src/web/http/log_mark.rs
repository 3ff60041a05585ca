//! Tells an agent whether the database still holds all that it was told of. See `relic_proto::log_mark`.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::Response;
use relic_proto::log_mark::{HEADER, LogMark, RESTORED};

use crate::error::{Error, Result};
use crate::store::Store;
use crate::web::Part;

/// Checks the agent's mark after the handler, so that the new mark covers its work, which a restore can't harm.
pub async fn check(State(store): Part<Store>, request: Request, next: Next) -> Result<Response> {
    let header = request.headers().get(HEADER).filter(|_| request.uri().path().starts_with("/sync/"));
    let seen = header.and_then(|header| LogMark::parse(header.as_bytes()));
    let mut response = next.run(request).await;
    let Some(seen) = seen.filter(|_| response.status().is_success()) else { return Ok(response) };

    let (holds, id, nonce): (bool, i64, i64) = sqlx::query_as(
        "SELECT $1 = 0 OR EXISTS (SELECT FROM changes WHERE id = $1 AND nonce = $2),
                coalesce(last.id, 0), coalesce(last.nonce, 0)
         FROM hub LEFT JOIN changes last ON last.id = hub.log_head",
    )
    .bind(seen.id)
    .bind(seen.nonce)
    .fetch_one(&store.pool)
    .await?;
    if !holds {
        let message = "the hub's database was restored or replaced since this agent last heard from it";
        return Err(Error::new(StatusCode::CONFLICT, RESTORED, message));
    }
    let mark = HeaderValue::try_from(LogMark { id, nonce }.to_string()).map_err(Error::internal)?;
    response.headers_mut().insert(HEADER, mark);
    Ok(response)
}
