//! What must follow a change before it is acknowledged, whichever route or page made it.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::Response;
use relic_proto::api::WARNING_HEADER;

use crate::error::Result;
use crate::store::damage;
use crate::store::lineage::visits;
use crate::web::Part;
use crate::write::Writer;

const UNRECORDED: &str =
    "the backup has not recorded the latest changes, so a repair could undo them; `relic status` says if it fails";

pub async fn settle(State(writer): Part<Writer>, request: Request, next: Next) -> Result<Response> {
    let path = request.uri().path();
    let may_change = ![Method::GET, Method::HEAD].contains(request.method())
        && (!path.starts_with("/sync/") || path == "/sync/v1/withhold")
        && path != "/mcp";
    // `forget` and `redact` name the backup in their answers.
    let may_narrow = path.starts_with("/sharing") || path.starts_with("/tokens/") || path == "/projects/merge";
    let mut response = next.run(request).await;
    if may_change && response.status().as_u16() < 400 {
        // A task of its own, so that a client that hangs up does not leave it half done.
        let is_recorded = writer.store.tasks.clone().spawn(async move { follow_up(&writer).await }).await??;
        if may_narrow && !is_recorded {
            response.headers_mut().insert(WARNING_HEADER, HeaderValue::from_static(UNRECORDED));
        }
    }
    Ok(response)
}

/// Says whether the backup has the change.
async fn follow_up(writer: &Writer) -> Result<bool> {
    // Damage must not turn a change that was made into a failure. The check is due again at the next one.
    if damage::unless_damaged(visits::check_stored(&writer.store).await)? == Some(true) {
        // Facets are counted by the index alone.
        writer.followers.catch_up().await?;
    }
    Ok(writer.backups.record().await)
}
