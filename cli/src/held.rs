//! Shows the transcripts that are held back because their project is unknown, and picks those to release.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{bail, ensure};
use relic_agent::{Held, Release};

use crate::output::{self, PLAIN, Table, Text, clean_line, counted};

pub const REMEDY: &str = "`relic push --held` lists them, and `relic push --release ID` lets one go.";

/// Unset when nothing is held.
pub fn describe(held: &[Held]) -> Option<String> {
    let files = counted(held.len() as u64, "transcript");
    let expiry = match held.iter().filter_map(|held| held.expires).min() {
        Some(time) => format!("; the harness may delete the first from {}", output::local_time(time)),
        None => String::new(),
    };
    (!held.is_empty()).then(|| format!("{files} of an unknown project, which may be one that is off{expiry}"))
}

pub fn print(held: &[Held], as_json: bool) -> anyhow::Result<()> {
    if as_json {
        output::print_json(&serde_json::json!({"held": held}))?;
        return Ok(());
    }
    let mut text = Text::new();
    if held.is_empty() {
        text.push(PLAIN, "No transcript is held back for lack of a project.").end_line();
        return Ok(output::print(&text)?);
    }
    let (mut table, mut listed) = (Table::new(["SESSION", "HARNESS", "EXPIRES", "BRANCH", "FOLDER"]), BTreeSet::new());
    for held in held.iter().filter(|held| listed.insert(&held.session)) {
        let expires = held.expires.map_or("never".to_owned(), output::local_time);
        let [branch, folder] = [&held.branch, &held.folder].map(|field| field.as_deref().unwrap_or("-"));
        table.row([held.session.as_str(), held.harness.as_str(), &expires, branch, folder]);
    }
    table.write_to(&mut text);
    text.end_line()
        .push(
            PLAIN,
            "`relic push --release ID` sends one with its subagents, as a project that is named after its folder.",
        )
        .end_line();
    Ok(output::print(&text)?)
}

/// Fails if any of the `choices` fits nothing, or several sessions.
pub fn releases(choices: &[String], held: &[Held]) -> anyhow::Result<Vec<Release>> {
    let of_session = |held: &Held| Release::Session(held.session.clone(), held.folder.clone());
    let mut releases = Vec::new();
    for choice in choices {
        if choice == "all" {
            releases.extend(held.iter().map(of_session));
            continue;
        }
        if Path::new(choice).is_absolute() {
            releases.push(Release::Folder(choice.clone()));
            continue;
        }
        let fitting = || held.iter().filter(|held| !choice.is_empty() && held.session.starts_with(choice.as_str()));
        let sessions: BTreeSet<_> = fitting().map(|held| &held.session).collect();
        let shown = clean_line(choice);
        if sessions.is_empty() {
            bail!(
                "no held session begins with `{shown}`; `relic push --held` lists them. Work that is off is never released"
            );
        }
        ensure!(sessions.len() == 1, "{} held sessions begin with `{shown}`; give more of the id", sessions.len());
        releases.extend(fitting().map(of_session));
    }
    Ok(releases)
}
