//! Joining two of a user's projects that are one.

use relic_proto::api::{MergeRequest, ShareAnswer};
use relic_proto::sharing::ProjectKey;
use serde_json::json;
use sqlx::PgPool;

use super::Edit;
use super::change::differences;
use super::list::{self, Activity};
use crate::auth::audit;
use crate::auth::identity::{Caller, Scope};
use crate::error::{Error, Result};

pub async fn merge(pool: &PgPool, activity: Activity, caller: &Caller, request: MergeRequest) -> Result<ShareAnswer> {
    let user = caller.user_with(Scope::Push)?;
    let mut transaction = pool.begin().await?;
    let mut edit = Edit::begin(&mut transaction, user).await?;
    let (from, into) = sides(&edit, &request)?;
    // A rule on folders may hold a part of either side stricter than the project as a whole.
    let joined = edit.catalog.places.values().filter(|place| place.site == into || from.contains(&place.site));
    let strictest = joined.map(|place| place.sharing).min();
    let old_choices = edit.choices.clone();
    for site in from {
        edit.choices.merge(site, into.clone());
    }
    if let (Some(rule), Some(strictest)) = (edit.choices.rules.last_mut(), strictest) {
        rule.level = rule.level.min(strictest);
    }

    let (before, choices) = (std::mem::take(&mut edit.catalog), edit.choices.clone());
    let catalog = edit.save(&mut transaction).await?;
    let changes = differences(&activity, (&before, &old_choices), (&catalog, &choices));
    let mut projects = list::gather(catalog.places.values(), &choices);
    projects.retain(|project| project.site == into);
    let detail = json!({"sharing": choices.policy().level(&into)});
    audit::record(&mut *transaction, Some(caller), "project.merge", detail).await?;
    transaction.commit().await?;
    let projects = activity.entries(&user.name, projects, &choices);
    Ok(ShareAnswer { projects, default: choices.default, changes, ..ShareAnswer::default() })
}

fn sides(edit: &Edit, request: &MergeRequest) -> Result<(Vec<ProjectKey>, ProjectKey)> {
    let named = |name: &str| list::named(list::gather(edit.catalog.places.values(), &edit.choices), name);
    let into =
        list::chosen(named(&request.into), &request.into, false, "give its whole name or its folder")?.remove(0).site;
    let mut from = named(&request.from);
    if matches!(&from[..], [only] if only.site == into) {
        return Err(Error::bad_request(format!("`{}` and `{}` are one project already", request.from, request.into)));
    }
    from.retain(|project| project.site != into);
    let from = list::chosen(from, &request.from, request.all, list::NAME_ONE_OR_ALL)?;
    Ok((from.into_iter().map(|project| project.site).collect(), into))
}
