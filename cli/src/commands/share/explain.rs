//! `relic share --explain`

use std::path::Path;

use anyhow::ensure;
use relic_agent::{Explanation, HubClient};
use relic_proto::api::ProjectsAnswer;
use relic_proto::sharing::{Sharing, Target};
use serde_json::json;

use super::machine::ThisMachine;
use crate::api;
use crate::naming::is_same;
use crate::output::{self, FAINT, PLAIN, Text};
use crate::settings::absolute_path;

pub async fn run(machine: &ThisMachine, client: &HubClient, folder: &Path, is_json: bool) -> anyhow::Result<()> {
    let path = absolute_path(folder)?;
    ensure!(path.is_dir(), "{} is not a folder", path.display());
    let mut explained = machine.explain(&path)?;
    let (mut source, mut why) = reason(&explained, machine.list.choices.default);
    if explained.level > Sharing::Private && is_withheld(machine, client, &explained).await? {
        explained.level = Sharing::Private;
        (source, why) = ("withheld", format!("{why}; but the hub holds a session here from a folder that is off"));
    }
    let Explanation { folder, site, root, level, config_glob, rule, .. } = explained;
    if is_json {
        let rule = config_glob.or(rule.map(|rule| rule.name().to_owned()));
        return output::print_json(&json!({
            "folder": folder, "project": site.project, "checkout": root, "sharing": level,
            "sent": level != Sharing::Off, "source": source, "rule": rule, "why": why,
        }));
    }
    let basis = match (&site.folder, root) {
        (None, _) => "by its remote".to_owned(),
        (Some(_), Some(root)) => format!("the checkout {root}, which has no remote"),
        (Some(_), None) => "a plain folder".to_owned(),
    };
    let meaning = if level == Sharing::Off { "a push holds back the work here" } else { level.meaning() };
    let mut text = Text::new();
    for (label, value) in [
        ("Folder", folder),
        ("Project", format!("{}, {basis}", site.project)),
        ("Sharing", format!("{level}: {meaning}")),
        ("Why", why),
    ] {
        text.push(FAINT, format!("{label:<9}")).push(PLAIN, value).end_line();
    }
    Ok(output::print(&text)?)
}

/// A word for scripts, and a sentence.
fn reason(explained: &Explanation, default: Sharing) -> (&'static str, String) {
    if let Some(glob) = &explained.config_glob {
        return ("config", format!("`{glob}` is in `[sharing] off` in config.toml"));
    }
    match &explained.rule {
        Some(rule) if rule.level == explained.level => {
            let kind = match &rule.target {
                Target::Pattern(_) => "the pattern",
                Target::Site(site) if *site == explained.site && rule.folders.is_empty() => "the rule for the project",
                Target::Site(_) => "the rule for the folder",
            };
            ("rule", format!("{kind} `{}` is {}", rule.name(), rule.level))
        }
        None if default == explained.level => ("default", format!("no rule fits, and new projects are {default}")),
        _ => (
            "related",
            "this folder, or the checkout that it is part of, belongs or belonged to a project that is off".into(),
        ),
    }
}

/// Whether the hub keeps the whole checkout private. A token that may not read cannot tell.
async fn is_withheld(machine: &ThisMachine, client: &HubClient, explained: &Explanation) -> anyhow::Result<bool> {
    let answer: ProjectsAnswer = match api::get(client, "/projects", &[]).await {
        Err(error) if super::status_of(&error) == Some(super::FORBIDDEN) => return Ok(false),
        answer => answer?.0,
    };
    let mut own = answer
        .projects
        .iter()
        .filter(|entry| entry.site == explained.site && Some(&entry.user) == answer.viewer.as_ref());
    let root = Path::new(explained.root.as_deref().unwrap_or(&explained.folder));
    Ok(own.any(|entry| {
        entry.machines.contains(&machine.config.machine_name)
            && entry.withheld.iter().any(|withheld| is_same(withheld.as_ref(), root))
    }))
}
