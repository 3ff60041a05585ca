//! What an agent needs to keep projects on its machine, and what it tells the hub of its own path rules.

use relic_proto::sync::{KnownFolder, OffList, OffListRequest, Withhold};
use serde_json::json;
use sqlx::PgPool;

use crate::auth::audit;
use crate::auth::identity::{Caller, Scope, User};
use crate::error::Result;
use crate::store::catalog::{self, Catalog, Place};
use crate::store::{folders, users};

pub async fn off_list(pool: &PgPool, user: &User, OffListRequest { machine }: OffListRequest) -> Result<OffList> {
    let mut connection = pool.acquire().await?;
    let catalog = Catalog::load(&mut connection, Some(user.id)).await?;
    // An import has no folders to look at, so it is told of every machine's.
    let places = catalog.places.values().filter(|place| machine.import || place.machine_uid == machine.id);
    let places = places.filter(|place| place.has_project());
    let known = |place: &Place| KnownFolder {
        path: place.folder.clone(),
        is_checkout: place.is_checkout,
        site: place.site.clone(),
    };
    let working_folders = folders::of_machine(&mut connection, user.id, &machine.id).await?;
    Ok(OffList { choices: catalog.choices_of(Some(user.id)), folders: places.map(known).collect(), working_folders })
}

/// Access is decided for a place as a whole, so one session in a withheld folder makes its whole place private.
pub async fn withhold(pool: &PgPool, caller: &Caller, mut request: Withhold) -> Result<()> {
    let user = caller.user_with(Scope::Push)?;
    request.working_folders.retain(|folder| !folder.contains('\0'));
    let mut transaction = pool.begin().await?;
    users::lock_owner(&mut transaction, user.id).await?;
    let changed = folders::withhold(&mut transaction, user.id, &request.machine.id, &request.working_folders).await?;
    if !changed.is_empty() {
        let withheld = changed.iter().filter(|&&is_withheld| is_withheld).count();
        let detail = json!({"withheld": withheld, "released": changed.len() - withheld});
        audit::record(&mut *transaction, Some(caller), "share.folders", detail).await?;
        catalog::mark_changed(&mut transaction).await?;
    }
    Ok(transaction.commit().await?)
}
