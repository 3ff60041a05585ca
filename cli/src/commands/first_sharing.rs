//! The questions that a new machine is asked before it sends anything.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use anyhow::{Context, bail};
use relic_agent::{HubClient, LocalProject};
use relic_proto::api::{ShareAnswer, ShareRequest};
use relic_proto::names::NamePattern;
use relic_proto::sharing::{ProjectKey, Sharing};
use relic_proto::sync::OffListRequest;

use super::project::meaning;
use crate::output::{self, Table, count};
use crate::settings::Settings;

const HOW_TO_ANSWER: &str = "Answer with numbers, ranges or names, such as `1 3-5 acme/*`; Enter for none.";

/// Lists this machine's projects and, unless `yes`, asks what to share and what to keep off.
pub async fn ask(settings: &Settings, client: &HubClient, yes: bool) -> anyhow::Result<()> {
    let config = settings.agent_config()?;
    let projects = relic_agent::local_projects(&config)?;
    let machine =
        relic_proto::sync::Machine { id: relic_agent::machine_id(&config)?, name: config.machine_name, import: false };
    let choices = client.off_list(&OffListRequest { machine }).await?.choices;
    if projects.is_empty() {
        output::note(format!("This machine has no transcripts yet. New projects will be {}.", choices.default));
        return Ok(());
    }
    let policy = choices.policy();
    show(&projects, |project| if project.is_off_by_path { Sharing::Off } else { policy.level(&project.site) })?;
    if yes {
        output::note("`relic share PROJECT LEVEL` changes a level.");
        return Ok(());
    }

    output::note(HOW_TO_ANSWER);
    for (sharing, sites) in interview(&projects, &mut std::io::stdin().lock())? {
        let answer: ShareAnswer =
            client.post("/sharing", &ShareRequest { sharing, sites, ..Default::default() }).await?;
        let names: Vec<&str> = answer.projects.iter().map(|entry| entry.site.project.as_str()).collect();
        output::note(format!("{sharing}: {}", output::clean_line(&names.join(", "))));
    }
    Ok(())
}

fn show(projects: &[LocalProject], level: impl Fn(&LocalProject) -> Sharing) -> std::io::Result<()> {
    let mut table = Table::new(["#", "PROJECT", "SESSIONS", "SHARING", "FOLDER"]).right(&["#", "SESSIONS"]);
    for (project, number) in projects.iter().zip(1..) {
        let folder = project.site.folder.as_ref().map_or("", |folder| &folder.path);
        table.row([&count(number), &project.site.project, &count(project.sessions), level(project).as_str(), folder]);
    }
    table.print()
}

/// Strictest first. A project that is named twice keeps the stricter answer.
fn interview(
    projects: &[LocalProject],
    answers: &mut impl BufRead,
) -> anyhow::Result<BTreeMap<Sharing, Vec<ProjectKey>>> {
    let mut chosen: BTreeMap<Sharing, Vec<ProjectKey>> = BTreeMap::new();
    let mut settled = BTreeSet::new();
    for level in [Sharing::Off, Sharing::Stats, Sharing::Team] {
        let picked = loop {
            output::note(format!("Which should be {level} ({})?", meaning(level)));
            let mut line = String::new();
            if answers.read_line(&mut line).context("cannot read the answer")? == 0 {
                bail!("the questions were not answered, and nothing was sent");
            }
            match pick(projects, &line) {
                Ok(picked) => break picked,
                Err(word) => output::note(format!("`{word}` is not in the list. {HOW_TO_ANSWER}")),
            }
        };
        // A wide answer must not send the name of what the config keeps off.
        let may_be_named = |&index: &usize| level == Sharing::Off || !projects[index].is_off_by_path;
        for index in picked.into_iter().filter(may_be_named).filter(|&index| settled.insert(index)) {
            chosen.entry(level).or_default().push(projects[index].site.clone());
        }
    }
    Ok(chosen)
}

/// Fails with the first word that fits nothing.
fn pick<'a>(projects: &[LocalProject], line: &'a str) -> Result<Vec<usize>, &'a str> {
    let mut picked = Vec::new();
    for word in line.split([' ', ',', '\t', '\r', '\n']).filter(|word| !word.is_empty()) {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let before = picked.len();
        match (first.parse::<usize>(), last.parse::<usize>()) {
            (Ok(first @ 1..), Ok(last)) if last <= projects.len() => picked.extend(first - 1..last),
            _ => {
                let pattern = NamePattern::new(word);
                picked.extend((0..projects.len()).filter(|&index| pattern.matches(&projects[index].site.project)));
            }
        }
        if picked.len() == before {
            return Err(word);
        }
    }
    Ok(picked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_answer_is_asked_again_and_the_stricter_answer_stays() {
        let site = |name: &str| ProjectKey { project: name.to_owned(), folder: None };
        let projects = ["git/acme/a", "git/acme/b", "git/me/c-d", "git/me/e", "git/acme/tax"]
            .map(|name| LocalProject { site: site(name), sessions: 1, is_off_by_path: name.ends_with("tax") });
        let chosen = interview(&projects, &mut "2 9\n0\n3-2\n2, c-d\n\nacme/* 3-4\n".as_bytes()).unwrap();
        let expected = [
            (Sharing::Off, vec![site("git/acme/b"), site("git/me/c-d")]),
            (Sharing::Team, vec![site("git/acme/a"), site("git/me/e")]),
        ];
        assert_eq!(chosen, BTreeMap::from(expected));
        assert!(interview(&projects, &mut "1\n".as_bytes()).is_err());
    }
}
