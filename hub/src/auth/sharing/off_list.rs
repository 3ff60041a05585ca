//! What an agent needs to keep projects on its machine, and what it tells the hub of its own path rules.

use std::collections::BTreeSet;

use relic_proto::names::Spelling;
use relic_proto::sharing::{Choices, ProjectKey, Rule, Sharing, Target};
use relic_proto::sync::{KnownFolder, OffList, OffListRequest, Withhold};
use serde_json::json;
use sqlx::PgPool;

use super::Edit;
use crate::auth::audit;
use crate::auth::identity::{Caller, Scope, User};
use crate::error::{Error, Result};
use crate::store::catalog::{self, Catalog, Place};
use crate::store::ingest::check;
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
    let mut choices = catalog.choices_of(Some(user.id));
    choices.rules.extend(stand_ins(&choices, places.clone()));
    Ok(OffList { choices, folders: places.map(known).collect(), working_folders, folder_rules: true })
}

/// Relic 0.1's agent goes by project alone, so it is told to hold back each project that has an off folder on its
/// machine. It also gets the names that stored patterns were meant to be.
fn stand_ins<'a>(choices: &Choices, places: impl Iterator<Item = &'a Place>) -> Vec<Rule> {
    let policy = choices.policy();
    let off = places.filter(|place| place.sharing == Sharing::Off || place.holds_off_work(&policy));
    let mut targets: BTreeSet<Target> = off.map(|place| Target::Site(place.site.clone())).collect();
    for rule in &choices.rules {
        if let Some(Spelling::Name(name)) = rule.meant().filter(|meant| meant.text() != rule.name())
            && policy.level(&ProjectKey { project: name.clone(), folder: None }) == Sharing::Off
        {
            targets.insert(Target::Pattern(name));
        }
    }
    targets.into_iter().map(|target| Rule { stand_in: true, ..Rule::new(target, Sharing::Off) }).collect()
}

/// Gives a machine that was a copy of `original` the rules on that machine's folders, unless it has them already.
pub async fn inherit(pool: &PgPool, user: &User, original: &str, copy: &str) -> Result<()> {
    check::name("machine's id", copy).map_err(Error::bad_request)?;
    let mut transaction = pool.begin().await?;
    let mut edit = Edit::begin(&mut transaction, user).await?;
    let folders = |rule: &Rule| {
        if let Target::Site(site) = &rule.target { site.folder.clone() } else { None }
            .into_iter()
            .chain(rule.folders.clone())
    };
    let is_known = edit.choices.disks.contains_key(copy)
        || edit.choices.rules.iter().flat_map(folders).any(|folder| folder.machine_id == copy);
    if !is_known {
        edit.choices.inherit(original, copy);
        edit.save(&mut transaction).await?;
    }
    Ok(transaction.commit().await?)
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
