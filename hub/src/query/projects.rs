//! The projects that a viewer can see, with their levels.

use std::collections::BTreeMap;

use relic_proto::api::{PatternRule, ProjectsAnswer};
use relic_proto::names::NamePattern;
use relic_proto::sharing::{Choices, Target};

use super::Queries;
use super::read::Params;
use super::read::params::accepted;
use crate::auth::access::Access;
use crate::auth::sharing::list::gather;
use crate::error::Result;
use crate::store::catalog::Place;

accepted!(ProjectsParams = &[&[("user", "The owner's name, or a glob.")]]);

pub async fn projects(queries: &Queries, access: &Access, params: &Params) -> Result<ProjectsAnswer> {
    params.check(ProjectsParams::ACCEPTED)?;
    let wanted: Vec<NamePattern> = params.all("user").map(NamePattern::new).collect();
    let activity = queries.totals.activity(&queries.pool).await?;
    let (viewer, choices) = (access.viewer_name(), access.viewer_choices());

    let mut by_user: BTreeMap<&str, Vec<&Place>> = BTreeMap::new();
    access.readable().for_each(|place| by_user.entry(&place.user).or_default().push(place));
    let mut projects = Vec::new();
    if let Some(viewer) = &viewer {
        let own = by_user.remove(viewer.as_str()).unwrap_or_default();
        let (mut own, policy) = (gather(own.into_iter(), &choices), choices.policy());
        // A folder that only subagents started in is part of their parent's project, until a rule names it.
        let is_part = |place: &&Place| place.is_subfolder && !place.withheld && !activity.0.contains_key(&place.id);
        own.retain(|it| {
            it.places.is_empty() || !it.places.iter().all(is_part) || policy.chosen_level(&it.site).is_some()
        });
        own.retain(|it| !(it.places.is_empty() && access.viewer_forgot(&it.site)));
        projects = activity.entries(viewer, own, &choices);
    }
    let unknown = Choices::default();
    for (user, places) in by_user {
        let shared = activity.entries(user, gather(places.into_iter(), &unknown), &unknown);
        projects.extend(shared.into_iter().filter(|entry| entry.last_active.is_some()));
    }
    projects.retain(|entry| wanted.is_empty() || wanted.iter().any(|pattern| pattern.matches(&entry.user)));

    let own = gather(access.readable().filter(|place| Some(place.user_id) == access.viewer_id()), &choices);
    let patterns = choices.rules.iter().filter(|rule| matches!(rule.target, Target::Pattern(_))).map(|rule| {
        let alone = choices.only([rule]).policy();
        let projects = own.iter().filter(|project| project.is_fitted_by(&alone)).count() as u64;
        PatternRule { pattern: rule.name().to_owned(), sharing: rule.level, projects }
    });
    Ok(ProjectsAnswer { projects, default: choices.default, patterns: patterns.collect(), viewer })
}
