//! Deleting for good. A request becomes a [`Plan`], which is shown, and then carried out in short transactions.

mod erase;
mod memory;
mod plan;
mod preview;
mod retention;
mod tombstones;

use axum::http::StatusCode;
use relic_proto::api::{ForgetAnswer, ForgetRequest};

pub use self::memory::is_forgotten;
use self::plan::{Plan, Target};
pub use self::retention::expire_old_sessions;
pub use self::tombstones::drop_forgotten;
use crate::auth::identity::{Caller, Scope};
use crate::error::{Error, Result};
use crate::write::Writer;

pub async fn forget(writer: &Writer, caller: &Caller, request: ForgetRequest) -> Result<ForgetAnswer> {
    let owner = caller.user_with(Scope::Push)?;
    let catalog = writer.store.catalog.at(&writer.store.pool, caller.catalog_version).await?;
    let plan = Plan::of(&writer.store.pool, &catalog, owner.id, Target::of(&request)?).await?;
    if request.confirm.as_ref().is_some_and(|confirmed| *confirmed != plan.digest()) {
        let message = "what this names has changed since the preview, so nothing was deleted; look at it again";
        return Err(Error::new(StatusCode::CONFLICT, "changed", message));
    }

    let mut answer = preview::counts(&writer.store.pool, &plan).await?;
    if caller.require(Scope::Read).is_ok() {
        preview::add_lists(&writer.store.pool, &catalog, &plan, &mut answer).await?;
    }
    if request.confirm.is_some() {
        erase::carry_out(writer, Some(caller), &plan, answer.rows).await?;
        (answer.deleted, answer.purged) = (true, writer.followers.catch_up().await?);
    }
    Ok(answer)
}
