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
use crate::state::State;

pub async fn forget(state: &State, caller: &Caller, request: ForgetRequest) -> Result<ForgetAnswer> {
    let owner = caller.user_with(Scope::Push)?;
    let catalog = state.catalog.at(&state.pool, caller.catalog_version).await?;
    let plan = Plan::of(&state.pool, &catalog, owner.id, Target::of(&request)?).await?;
    if request.confirm.as_ref().is_some_and(|confirmed| *confirmed != plan.digest()) {
        let message = "what this names has changed since the preview, so nothing was deleted; look at it again";
        return Err(Error::new(StatusCode::CONFLICT, "changed", message));
    }

    let mut answer = preview::counts(&state.pool, &plan).await?;
    if caller.require(Scope::Read).is_ok() {
        preview::add_lists(&state.pool, &catalog, &plan, &mut answer).await?;
    }
    if request.confirm.is_some() {
        erase::carry_out(state, Some(caller), &plan, answer.rows).await?;
        (answer.deleted, answer.purged) = (true, state.indexes_catch_up().await?);
    }
    Ok(answer)
}
