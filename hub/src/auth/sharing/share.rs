//! Setting a level. A request that could show more than was meant is refused; one that shows less goes through.

use relic_proto::api::{ShareAnswer, ShareRequest};
use relic_proto::limits::{NAME_BYTES, PATH_BYTES};
use relic_proto::names::{NamePattern, is_within};
use relic_proto::sharing::{Choices, Folder, ProjectKey, Rule, Sharing, Target};
use serde_json::json;
use sqlx::PgPool;

use super::Edit;
use super::list::{self, Activity, Project};
use crate::auth::audit;
use crate::auth::identity::{Caller, Scope};
use crate::error::{Error, Result};
use crate::store::catalog::Place;

/// Every request that reads goes over them.
const MOST_RULES: usize = 50_000;
const MOST_PATTERNS: usize = 200;

pub async fn share(pool: &PgPool, activity: Activity, caller: &Caller, request: ShareRequest) -> Result<ShareAnswer> {
    let user = caller.user_with(Scope::Push)?;
    check(&request)?;
    let mut transaction = pool.begin().await?;
    let mut edit = Edit::begin(&mut transaction, user).await?;
    let projects = list::gather(edit.catalog.places.values(), &edit.choices);
    let fitted = match &request.project {
        Some(name) => set_by_name(&mut edit.choices, projects, name, &request)?,
        None if request.default => set_default(&mut edit.choices, projects, request.sharing),
        None => set_sites(&mut edit.choices, &request.sites, request.sharing),
    };
    check_size(&edit.choices)?;

    let choices = edit.choices.clone();
    let catalog = edit.save(&mut transaction).await?;
    let mut projects = list::gather(catalog.places.values(), &choices);
    projects.retain(|project| fitted.binary_search(&project.site).is_ok());
    let is_visible = |place: &&Place| place.sharing == Sharing::Team && !place.withheld;
    let shown = projects.iter().filter(|project| project.places.iter().any(is_visible));
    let shown: Vec<String> = shown.map(|project| project.site.project.clone()).collect();
    let projects = activity.entries(&user.name, projects, &choices);

    let detail = match request.default {
        true => json!({"sharing": request.sharing, "default": true}),
        false => json!({"sharing": request.sharing, "projects": projects.len(), "names": shown}),
    };
    audit::record(&mut *transaction, Some(caller), "share", detail).await?;
    transaction.commit().await?;
    Ok(ShareAnswer { projects, default: choices.default })
}

fn check(request: &ShareRequest) -> Result<()> {
    let given = [request.project.is_some(), !request.sites.is_empty(), request.default];
    if given.into_iter().filter(|&is_given| is_given).count() != 1 {
        return Err(Error::bad_request("give exactly one of `project`, `sites` and `default`"));
    }
    let folders = || request.sites.iter().filter_map(|site| site.folder.as_ref());
    let names = request.sites.iter().map(|site| &site.project).chain(folders().map(|folder| &folder.machine_id));
    let paths = request.project.iter().chain(folders().map(|folder| &folder.path));
    for (text, limit) in names.map(|name| (name, NAME_BYTES)).chain(paths.map(|path| (path, PATH_BYTES))) {
        if text.len() > limit || text.contains('\0') {
            return Err(Error::bad_request(format!("a name is longer than {limit} bytes, or holds a NUL character")));
        }
    }
    if request.project.as_ref().is_some_and(|name| name.trim().is_empty()) {
        return Err(Error::bad_request("`project` is empty"));
    }
    Ok(())
}

fn check_size(choices: &Choices) -> Result<()> {
    let patterns = choices.rules.iter().filter(|rule| matches!(rule.target, Target::Pattern(_))).count();
    if patterns > MOST_PATTERNS || choices.rules.len() > MOST_RULES {
        let limits = format!("{MOST_PATTERNS} patterns and {MOST_RULES} rules");
        return Err(Error::bad_request(format!("a user may have at most {limits}; use a wider glob")));
    }
    Ok(())
}

/// Each of these returns the sites that it fitted, sorted.
fn set_sites(choices: &mut Choices, sites: &[ProjectKey], level: Sharing) -> Vec<ProjectKey> {
    let policy = choices.policy();
    let mut sites: Vec<ProjectKey> = sites.iter().map(|site| policy.merged(site).clone()).collect();
    sites.sort();
    sites.dedup();
    choices.rules.retain(|rule| !matches!(&rule.target, Target::Site(site) if sites.binary_search(site).is_ok()));
    choices.rules.extend(sites.iter().map(|site| Rule { target: Target::Site(site.clone()), level }));
    sites
}

/// Projects that exist keep the level that they have.
fn set_default(choices: &mut Choices, projects: Vec<Project>, level: Sharing) -> Vec<ProjectKey> {
    if level != choices.default {
        let policy = choices.policy();
        let sites = projects.into_iter().map(|project| project.site);
        let unruled: Vec<ProjectKey> = sites.filter(|site| policy.chosen_level(site).is_none()).collect();
        let old_level = std::mem::replace(&mut choices.default, level);
        set_sites(choices, &unruled, old_level);
    }
    Vec::new()
}

fn set_by_name(
    choices: &mut Choices,
    projects: Vec<Project>,
    name: &str,
    request: &ShareRequest,
) -> Result<Vec<ProjectKey>> {
    let level = request.sharing;
    let is_narrowed = request.machine.is_some() || request.folder.is_some();
    let mut found = list::named(projects, name);
    found.retain(|project| passes(project, request));
    let sites = |found: &[Project]| found.iter().map(|project| project.site.clone()).collect::<Vec<_>>();

    let pattern = Target::Pattern(name.to_owned());
    if NamePattern::new(name).is_glob() && !is_narrowed {
        choices.set(pattern, level);
        return Ok(sites(&found));
    }
    if level == Sharing::Off && !is_narrowed && !name.starts_with('/') {
        // By name too, so that it holds for the checkouts that no machine has pushed from yet.
        choices.set(pattern, level);
        return Ok(set_sites(choices, &sites(&found), level));
    }
    let had_pattern = !is_narrowed && choices.rules.iter().any(|rule| rule.target == pattern);
    if found.is_empty() && had_pattern {
        choices.set(pattern, level);
        return Ok(Vec::new());
    }
    found = list::chosen(found, name, true, "")?;
    let policy = choices.policy();
    let shows_more = found.iter().any(|project| policy.level(&project.site) < level);
    if found.len() > 1 && shows_more && !request.all {
        found = vec![the_one_here(found, name, request.here.as_ref())?];
    } else if had_pattern {
        choices.rules.retain(|rule| rule.target != pattern);
    }
    Ok(set_sites(choices, &sites(&found), level))
}

fn passes(project: &Project, request: &ShareRequest) -> bool {
    let is_on = |machine: &String| project.places.iter().any(|place| place.machine.eq_ignore_ascii_case(machine));
    let own_folder = project.site.folder.iter().map(|folder| &folder.path);
    let mut folders = project.places.iter().map(|place| &place.folder).chain(own_folder);
    request.machine.as_ref().is_none_or(is_on)
        && request.folder.as_ref().is_none_or(|wanted| folders.any(|folder| folder == wanted))
}

fn the_one_here<'a>(mut found: Vec<Project<'a>>, name: &str, here: Option<&Folder>) -> Result<Project<'a>> {
    let holds_caller = |project: &Project| {
        let is_around = |machine_id: &str, folder: &str| {
            here.is_some_and(|here| here.machine_id == machine_id && is_within(&here.path, folder))
        };
        project.places.iter().any(|place| is_around(&place.machine_uid, &place.folder))
            || project.site.folder.as_ref().is_some_and(|folder| is_around(&folder.machine_id, &folder.path))
    };
    match (0..found.len()).filter(|&index| holds_caller(&found[index])).collect::<Vec<_>>()[..] {
        [index] => Ok(found.swap_remove(index)),
        _ => Err(Error::ambiguous(format!(
            "`{name}` fits several projects: {}. Run this in the one that you mean, \
             or pick with --machine, --folder or --all",
            list::describe_all(&found)
        ))),
    }
}
