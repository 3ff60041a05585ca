//! Making a change to a user's rules, and telling what it did. The answer is read from the state that results.

use std::collections::BTreeSet;

use relic_proto::api::{LevelChange, RemoveRuleRequest, ShareAnswer, ShareRequest};
use relic_proto::names::{Spelling, has_wildcard};
use relic_proto::sharing::{Choices, Sharing, Target};
use serde_json::json;
use sqlx::PgPool;

use super::list::{self, Activity, Project};
use super::{Edit, remove, share};
use crate::auth::audit;
use crate::auth::identity::{Caller, Scope};
use crate::error::{Error, Result};
use crate::store::catalog::{Catalog, Place};
use crate::store::ingest::machines;

pub enum Change {
    Set(ShareRequest),
    Remove(RemoveRuleRequest),
}

/// The API's way. A plain path that fits nothing is not found: relic 0.1 then looks for it on its own disk.
pub async fn change(pool: &PgPool, activity: Activity, caller: &Caller, change: &Change) -> Result<ShareAnswer> {
    let is_plain_path = |text: &str| matches!(Spelling::of(text), Ok(Spelling::Path(_))) && !has_wildcard(text);
    let is_found =
        |answer: &ShareAnswer| !answer.projects.is_empty() || !answer.pattern.as_deref().is_some_and(is_plain_path);
    match change_if(pool, activity, caller, change, is_found).await? {
        (answer, true) => Ok(answer),
        (ShareAnswer { pattern, .. }, false) => Err(Error::not_found(format!(
            "you have no project in `{}`; add `/**` to it for a rule on the work to come",
            pattern.unwrap_or_default()
        ))),
    }
}

/// Keeps the change only if its outcome `is_wanted`, and says whether it did.
pub async fn change_if(
    pool: &PgPool,
    activity: Activity,
    caller: &Caller,
    change: &Change,
    is_wanted: impl FnOnce(&ShareAnswer) -> bool,
) -> Result<(ShareAnswer, bool)> {
    let user = caller.user_with(Scope::Push)?;
    let mut transaction = pool.begin().await?;
    let mut edit = Edit::begin(&mut transaction, user).await?;
    let (before, old_choices) = (std::mem::take(&mut edit.catalog), edit.choices.clone());
    let projects = list::gather(before.places.values(), &old_choices);
    let rules = match change {
        Change::Set(request) => share::set(&mut edit.choices, projects, request)?,
        Change::Remove(request) => remove::remove(&mut edit.choices, projects, request)?,
    };
    let choices = edit.choices.clone();
    let after = edit.save(&mut transaction).await?;

    let mut projects = list::gather(after.places.values(), &choices);
    let alone = choices.only(&rules).policy();
    projects.retain(|project| project.is_fitted_by(&alone));
    let mut answer = ShareAnswer {
        default: choices.default,
        changes: differences(&activity, (&before, &old_choices), (&after, &choices)),
        lifts_off: lifts_off(&old_choices, &choices),
        ..ShareAnswer::default()
    };
    if let Change::Set(request) = change {
        let pattern = rules.iter().find(|rule| matches!(rule.target, Target::Pattern(_)));
        answer.pattern = pattern.map(|rule| rule.name().to_owned());
        match request.sharing {
            Sharing::Off if !request.default => {
                answer.older_agents = machines::with_older_agent(&mut transaction, user.id).await?;
            }
            Sharing::Off => {}
            _ => answer.kept_off_by = kept_off_by(&projects, &choices),
        }
    }
    // The log is for admins, so it names only what they can now read.
    let is_visible = |place: &&Place| place.for_teammates() == Sharing::Team;
    let shown = projects.iter().filter(|project| project.places.iter().any(is_visible));
    let shown: Vec<String> = shown.map(|project| project.site.project.clone()).collect();
    answer.projects = activity.entries(&user.name, projects, &choices);
    if !is_wanted(&answer) {
        transaction.rollback().await?;
        return Ok((answer, false));
    }

    let count = answer.projects.len();
    let (action, detail) = match change {
        Change::Set(request) if request.default => ("share", json!({"sharing": request.sharing, "default": true})),
        Change::Set(request) => ("share", json!({"sharing": request.sharing, "projects": count, "names": shown})),
        Change::Remove(_) => ("share.remove", json!({"projects": count, "names": shown})),
    };
    audit::record(&mut *transaction, Some(caller), action, detail).await?;
    transaction.commit().await?;
    Ok((answer, true))
}

/// Those that open come first. A project whose folders differ may be there twice, once each way.
pub(super) fn differences(
    activity: &Activity,
    (before, old_choices): (&Catalog, &Choices),
    (after, choices): (&Catalog, &Choices),
) -> Vec<LevelChange> {
    let (old_policy, policy) = (old_choices.policy(), choices.policy());
    let mut changes = Vec::new();
    for project in list::gather(before.places.values(), old_choices) {
        let step = |from, to, sessions| LevelChange { site: project.site.clone(), from, to, sessions };
        let of_place = |place: &&Place| {
            let now = after.places.get(&place.id)?;
            Some(step(place.for_teammates(), now.for_teammates(), activity.sessions_in(place)))
        };
        let mut steps: Vec<LevelChange> = project.places.iter().filter_map(of_place).collect();
        if steps.is_empty() {
            steps.push(step(old_policy.level(&project.site), policy.level(&project.site), 0));
        }
        for opens in [true, false] {
            let alike = steps.iter().filter(|step| step.from != step.to && step.opens() == opens).cloned();
            changes.extend(alike.reduce(|one, other| {
                step(one.from.max(other.from), one.to.max(other.to), one.sessions + other.sessions)
            }));
        }
    }
    changes.sort_by_key(|change| !change.opens());
    changes
}

fn lifts_off(before: &Choices, after: &Choices) -> bool {
    fn off(choices: &Choices) -> BTreeSet<&Target> {
        choices.rules.iter().filter(|rule| rule.level == Sharing::Off).map(|rule| &rule.target).collect()
    }
    !off(before).is_subset(&off(after)) || before.default == Sharing::Off && after.default != Sharing::Off
}

fn kept_off_by(projects: &[Project], choices: &Choices) -> Vec<String> {
    let policy = choices.policy();
    let rulings = projects.iter().flat_map(|project| project.rulings(&policy)).flatten();
    let off = rulings.filter(|ruling| ruling.level == Sharing::Off);
    off.map(|ruling| choices.rules[ruling.rule].name().to_owned()).collect::<BTreeSet<_>>().into_iter().collect()
}
