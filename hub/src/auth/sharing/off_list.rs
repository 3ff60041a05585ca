//! What an agent needs to keep projects on its machine, and what it tells the hub of its own path rules.

use relic_proto::ids::Key;
use relic_proto::sync::{KnownFolder, OffList, OffListRequest, Withhold};
use serde_json::json;
use sqlx::{PgExecutor, PgPool};

use crate::auth::audit;
use crate::auth::identity::{self, Caller, Scope, User};
use crate::error::Result;
use crate::store::catalog::{self, Catalog, Place};

pub async fn off_list_key(executor: impl PgExecutor<'_>, user: &User) -> sqlx::Result<Option<Key>> {
    let key = sqlx::query_scalar("SELECT off_list FROM users WHERE id = $1").bind(user.id).fetch_one(executor);
    key.await.map(|key: Option<i64>| key.map(Key::from_signed))
}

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
    let working_folders = sqlx::query_scalar(
        "SELECT DISTINCT s.cwd FROM sessions s JOIN places p ON p.id = s.place_id JOIN machines m ON m.id = p.machine_id
         WHERE m.user_id = $1 AND m.uid = $2 AND s.cwd IS NOT NULL",
    )
    .bind(user.id)
    .bind(machine.id.replace('\0', ""))
    .fetch_all(&mut *connection)
    .await?;
    Ok(OffList { choices: catalog.choices_of(Some(user.id)), folders: places.map(known).collect(), working_folders })
}

/// Access is decided for a place as a whole, so one session in a withheld folder makes its whole place private.
pub async fn withhold(pool: &PgPool, caller: &Caller, mut request: Withhold) -> Result<()> {
    let user = caller.user_with(Scope::Push)?;
    request.working_folders.retain(|folder| !folder.contains('\0'));
    let mut transaction = pool.begin().await?;
    identity::lock_owner(&mut transaction, user.id).await?;
    let changed: Vec<bool> = sqlx::query_scalar(
        "UPDATE places p SET withheld = NOT p.withheld FROM machines m
         WHERE m.id = p.machine_id AND m.user_id = $1 AND m.uid = $2
           AND p.withheld <> EXISTS (SELECT FROM sessions s WHERE s.place_id = p.id AND s.cwd = ANY ($3))
         RETURNING p.withheld",
    )
    .bind(user.id)
    .bind(request.machine.id.replace('\0', ""))
    .bind(&request.working_folders)
    .fetch_all(&mut *transaction)
    .await?;
    if !changed.is_empty() {
        let withheld = changed.iter().filter(|&&is_withheld| is_withheld).count();
        let detail = json!({"withheld": withheld, "released": changed.len() - withheld});
        audit::record(&mut *transaction, Some(caller), "share.folders", detail).await?;
        catalog::mark_changed(&mut transaction).await?;
    }
    Ok(transaction.commit().await?)
}
