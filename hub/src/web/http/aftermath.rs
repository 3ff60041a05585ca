//! What must follow a change before it is acknowledged, whichever route or page made it.

use axum::extract::{Request, State};
use axum::http::Method;
use axum::middleware::Next;
use axum::response::Response;

use crate::error::Result;
use crate::store::damage;
use crate::store::lineage::visits;
use crate::web::Part;
use crate::write::Writer;

pub async fn settle(State(writer): Part<Writer>, request: Request, next: Next) -> Result<Response> {
    let path = request.uri().path();
    let may_change = ![Method::GET, Method::HEAD].contains(request.method())
        && (!path.starts_with("/sync/") || path == "/sync/v1/withhold")
        && path != "/mcp";
    let response = next.run(request).await;
    if may_change && response.status().as_u16() < 400 {
        // A task of its own, so that a client that hangs up does not leave it half done.
        writer.store.tasks.clone().spawn(async move { follow_up(&writer).await }).await??;
    }
    Ok(response)
}

async fn follow_up(writer: &Writer) -> Result<()> {
    // Damage must not turn a change that was made into a failure. The check is due again at the next one.
    if damage::unless_damaged(visits::check_stored(&writer.store).await)? == Some(true) {
        // Facets are counted by the index alone.
        writer.followers.catch_up().await?;
    }
    writer.backups.record().await;
    Ok(())
}
