//! Replaces the hub's updated price list.

use jiff::Timestamp;
use relic_proto::prices::{PriceList, PriceListAnswer};
use serde_json::json;

use crate::auth::audit;
use crate::auth::identity::{Caller, Scope};
use crate::error::{Error, Result};
use crate::store::{Store, prices};

pub async fn update(store: &Store, caller: &Caller, list: PriceList) -> Result<PriceListAnswer> {
    caller.user_with(Scope::Admin)?;
    if list.models.is_empty() {
        return Err(Error::bad_request("the list prices no model, so the present prices stay"));
    }
    let answer =
        PriceListAnswer { models: list.models.len(), prices_as_of: Timestamp::now().strftime("%F").to_string() };
    let mut transaction = store.pool.begin().await?;
    prices::replace(&mut transaction, &list, &answer.prices_as_of).await?;
    audit::record(&mut *transaction, Some(caller), "prices", json!({"models": answer.models})).await?;
    transaction.commit().await?;
    Ok(answer)
}
