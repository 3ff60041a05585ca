//! Removing rules. What they fitted goes back to the other rules, or to the default.

use relic_proto::api::RemoveRuleRequest;
use relic_proto::names::{Spelling, has_wildcard};
use relic_proto::sharing::{Choices, ProjectKey, Rule, Sharing, Target};

use super::list::{self, Project};
use crate::error::{Error, Result};

/// Returns the rules that went.
pub(super) fn remove(choices: &mut Choices, projects: Vec<Project>, request: &RemoveRuleRequest) -> Result<Vec<Rule>> {
    let policy = choices.policy();
    let mut sites: Vec<ProjectKey> = request.sites.iter().map(|site| policy.merged(site).clone()).collect();
    let name = request.rule.as_deref().unwrap_or_default().trim();
    if name.is_empty() && sites.is_empty() {
        return Err(Error::bad_request("give `rule` or `sites`"));
    }
    let is_named = |rule: &Rule| !name.is_empty() && rule.is_called(name);
    let has_pattern = choices.rules.iter().any(|rule| matches!(rule.target, Target::Pattern(_)) && is_named(rule));
    let spelling = Spelling::of(name).ok().filter(|spelling| !has_wildcard(spelling.text()));
    let ruled = projects.into_iter().filter(|project| policy.has_rule(&project.site));
    match spelling {
        // A name that was turned off also gave a rule to each project that it named. A glob is one rule.
        Some(spelling) if has_pattern => {
            let off = ruled.filter(|project| policy.level(&project.site) == Sharing::Off);
            sites.extend(off.filter(|project| project.answers_to(name, &spelling)).map(|project| project.site));
        }
        Some(_) if sites.is_empty() => {
            let found = list::named(ruled.collect(), name);
            if !found.is_empty() {
                let found = list::chosen(found, name, request.all, list::NAME_ONE_OR_ALL)?;
                sites.extend(found.into_iter().map(|project| project.site));
            }
        }
        _ => {}
    }
    let is_meant = |rule: &mut Rule| match &rule.target {
        Target::Pattern(_) => is_named(rule),
        Target::Site(site) => {
            sites.contains(site) || request.sites.is_empty() && !rule.folders.is_empty() && is_named(rule)
        }
    };
    let removed: Vec<Rule> = choices.rules.extract_if(.., is_meant).collect();
    if removed.is_empty() {
        let name = sites.first().filter(|_| name.is_empty()).map_or(name, |site| &site.project);
        return Err(Error::not_found(format!(
            "you have no rule for `{name}`; `relic project list` shows your patterns, \
             and `relic share --explain` the rule that applies in a folder"
        )));
    }
    Ok(removed)
}
