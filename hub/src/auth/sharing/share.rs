//! Setting a level. A request that could show more than was meant is refused; one that shows less goes through.

use std::collections::BTreeMap;

use relic_proto::api::ShareRequest;
use relic_proto::limits::{NAME_BYTES, PATH_BYTES};
use relic_proto::names::{ComparedFolder, Spelling, has_wildcard, is_within, tidy_path};
use relic_proto::sharing::{Choices, Folder, ProjectKey, Rule, Sharing, Target};

use super::list::{self, Project};
use crate::error::{Error, Result};
use crate::store::catalog::Place;

/// The catalog applies every rule to every place.
const MOST_RULES: usize = 50_000;
const MOST_PATTERNS: usize = 200;
const MOST_SPELLINGS: usize = 100;

/// Returns the rules that it saved.
pub(super) fn set(choices: &mut Choices, projects: Vec<Project>, request: &ShareRequest) -> Result<Vec<Rule>> {
    check(request)?;
    let parts: BTreeMap<Target, _> = projects.iter().map(|it| (Target::Site(it.site.clone()), it.parts())).collect();
    let rules = match &request.project {
        Some(name) => set_by_name(choices, projects, name, request)?,
        None if request.default => set_default(choices, projects, request.sharing),
        None => set_sites(choices, &request.sites, request.sharing, &request.folders),
    };
    for rule in choices.rules.iter_mut().rev().take(rules.len()) {
        rule.parts = parts.get(&rule.target).cloned().unwrap_or_default();
    }
    check_size(choices)?;
    Ok(rules)
}

fn check(request: &ShareRequest) -> Result<()> {
    let given = [request.project.is_some(), !request.sites.is_empty(), request.default];
    if given.into_iter().filter(|&is_given| is_given).count() != 1 {
        return Err(Error::bad_request("give exactly one of `project`, `sites` and `default`"));
    }
    if request.folders.len() > MOST_SPELLINGS || request.folders.iter().any(|folder| folder.path.is_empty()) {
        return Err(Error::bad_request(format!("`folders` takes up to {MOST_SPELLINGS} paths, none of them empty")));
    }
    let sites = || request.sites.iter().chain(&request.local);
    let folders = || sites().filter_map(|site| site.folder.as_ref()).chain(&request.folders).chain(&request.here);
    let names = sites().map(|site| &site.project).chain(folders().map(|folder| &folder.machine_id));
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

/// A project that was off stays off with the folders that it was named by, and with `folders`.
fn set_sites(choices: &mut Choices, sites: &[ProjectKey], level: Sharing, folders: &[Folder]) -> Vec<Rule> {
    let policy = choices.policy();
    let rule_for = |site| (Target::Site(policy.merged(site).clone()), folders.to_vec());
    let mut targets: BTreeMap<Target, Vec<Folder>> = sites.iter().map(rule_for).collect();
    choices.rules.retain(|old| {
        let Some(folders) = targets.get_mut(&old.target) else { return true };
        let kept: Vec<Folder> = old.folders.iter().filter(|folder| !folders.contains(folder)).cloned().collect();
        folders.extend(kept);
        false
    });
    let rules = targets.into_iter().map(|(target, folders)| match level {
        Sharing::Off => Rule { folders, ..Rule::new(target, level) },
        _ => Rule::new(target, level),
    });
    let rules: Vec<Rule> = rules.collect();
    choices.rules.extend(rules.iter().cloned());
    rules
}

/// Projects that exist keep the level that they have.
fn set_default(choices: &mut Choices, projects: Vec<Project>, level: Sharing) -> Vec<Rule> {
    if level != choices.default {
        let policy = choices.policy();
        let unruled = projects.into_iter().filter(|project| project.rulings(&policy).contains(&None));
        let pin = |it: Project| Rule { parts: it.parts(), ..Rule::new(Target::Site(it.site), choices.default) };
        let pins: Vec<Rule> = unruled.map(pin).collect();
        // As the oldest rules, they leave alone the folders of a project that a pattern fits.
        choices.rules.splice(..0, pins);
        choices.default = level;
    }
    Vec::new()
}

/// What `name` means to the hub, where a relative path needs the caller's folder.
fn spelling(name: &str, projects: &[Project], here: Option<&Folder>) -> Result<Spelling> {
    let is_true_name = projects.iter().any(|project| project.site.project == name || project.has_folder(name));
    let parsed = if is_true_name { Spelling::of(name) } else { Spelling::parse(name) };
    match (parsed.map_err(|error| Error::bad_request(error.to_string()))?, here) {
        (Spelling::Relative(path), Some(here)) => Ok(Spelling::Path(tidy_path(&format!("{}/{path}", here.path)))),
        (Spelling::Relative(_), None) => Err(list::relative(name)),
        (spelling, _) => Ok(spelling),
    }
}

fn set_by_name(choices: &mut Choices, projects: Vec<Project>, name: &str, request: &ShareRequest) -> Result<Vec<Rule>> {
    let level = request.sharing;
    let is_narrowed = request.machine.is_some() || request.folder.is_some();
    let spelling = spelling(name, &projects, request.here.as_ref())?;
    let text = spelling.text();
    let name = if matches!(spelling, Spelling::Path(_)) { text } else { name };
    let sites = |found: &[Project]| found.iter().map(|project| project.site.clone()).collect::<Vec<_>>();

    let mut pattern = Rule::new(Target::Pattern(text.to_owned()), level);
    if let Spelling::Path(path) = &spelling {
        let anywhere = Folder { machine_id: String::new(), path: path.clone() };
        pattern.folders = [anywhere].into_iter().chain(request.folders.iter().cloned()).collect();
    }
    let is_its_pattern = |rule: &Rule| matches!(rule.target, Target::Pattern(_)) && rule.is_called(text);
    let had_pattern = !is_narrowed && choices.rules.iter().any(is_its_pattern);
    let mut save_pattern = |choices: &mut Choices| {
        for old in choices.rules.extract_if(.., |rule| is_its_pattern(rule)) {
            // The dashboard cannot follow links, so the spellings that a machine once gave are kept.
            let kept: Vec<Folder> = old.folders.into_iter().filter(|old| !pattern.folders.contains(old)).collect();
            pattern.folders.extend(kept);
        }
        choices.rules.push(pattern.clone());
        vec![pattern.clone()]
    };

    if has_wildcard(text) && Spelling::parse(text).is_ok() && !is_narrowed {
        return Ok(save_pattern(choices));
    }
    if level == Sharing::Off && !is_narrowed {
        // By name too, so that it holds for the checkouts that no machine has pushed from yet.
        let named = projects.into_iter().filter(|project| project.answers_to(name, &spelling));
        let sites: Vec<ProjectKey> = named.map(|project| project.site).chain(request.local.iter().cloned()).collect();
        return Ok([save_pattern(choices), set_sites(choices, &sites, level, &[])].concat());
    }
    let mut found = list::named(projects, name);
    found.retain(|project| passes(project, request));
    if found.is_empty() && had_pattern {
        return Ok(save_pattern(choices));
    }
    found = list::chosen(found, name, true, "")?;
    let policy = choices.policy();
    let shows_more = found.iter().any(|project| project.strictest(&policy) < level);
    if found.len() > 1 && shows_more && !request.all {
        found = vec![the_one_here(found, name, request.here.as_ref())?];
    } else if had_pattern {
        choices.rules.retain(|rule| !is_its_pattern(rule));
    }
    // `off` on a folder covers all below it.
    let places = found.iter().flat_map(|project| &project.places).filter(|place| is_at(&place.folder, request));
    let folder_of = |place: &&Place| Folder { machine_id: place.machine_uid.clone(), path: place.folder.clone() };
    let folders: Vec<Folder> = places.map(folder_of).collect();
    Ok(set_sites(choices, &sites(&found), level, &folders))
}

/// Whether `folder` is the one that the request picks.
fn is_at(folder: &str, request: &ShareRequest) -> bool {
    let key = |path: &str| ComparedFolder::new(path, &[]).key().to_owned();
    request.folder.as_deref().is_some_and(|wanted| key(wanted) == key(folder))
}

fn passes(project: &Project, request: &ShareRequest) -> bool {
    let is_on = |machine: &String| project.places.iter().any(|place| place.machine.eq_ignore_ascii_case(machine));
    let own_folder = project.site.folder.iter().map(|folder| &folder.path);
    let mut folders = project.places.iter().map(|place| &place.folder).chain(own_folder);
    request.machine.as_ref().is_none_or(is_on)
        && (request.folder.is_none() || folders.any(|folder| is_at(folder, request)))
}

fn the_one_here<'a>(mut found: Vec<Project<'a>>, name: &str, here: Option<&Folder>) -> Result<Project<'a>> {
    let holds_caller = |project: &Project| {
        let is_around = |machine_id: &str, folder: &str| {
            let key = |path: &str| ComparedFolder::new(path, &[]).key().to_owned();
            here.is_some_and(|here| here.machine_id == machine_id && is_within(&key(&here.path), &key(folder)))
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
