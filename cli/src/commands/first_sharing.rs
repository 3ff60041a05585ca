//! The questions that a new machine is asked before it sends anything.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use anyhow::{Context, bail};
use relic_agent::{Explainer, HubClient, LocalProject};
use relic_proto::api::{ShareAnswer, ShareRequest};
use relic_proto::names::Spelling;
use relic_proto::sharing::{ProjectKey, Sharing};

use crate::naming::Named;
use crate::output::{self, Table, count};
use crate::settings::Settings;

const HOW_TO_ANSWER: &str =
    "Answer with numbers, ranges, names or folders, such as `1 3-5 acme/* ~/w/**`; Enter for none.";

/// Lists this machine's projects and, unless `yes`, asks what to share and what to keep off.
pub async fn ask(settings: &Settings, client: &HubClient, yes: bool) -> anyhow::Result<()> {
    let config = settings.agent_config()?;
    let projects = relic_agent::local_projects(&config)?;
    let list = relic_agent::rules(&config, client).await?;
    if projects.is_empty() {
        output::note(format!("This machine has no transcripts yet. New projects will be {}.", list.choices.default));
        return Ok(());
    }
    show(&projects, &mut Explainer::new(&config, list)?)?;
    if yes {
        output::note("`relic share PROJECT LEVEL` changes a level.");
        return Ok(());
    }

    output::note(HOW_TO_ANSWER);
    let chosen = interview(&projects, &mut std::io::stdin().lock())?;
    if chosen.is_empty() {
        return Ok(());
    }
    for (sharing, sites) in chosen {
        let _: ShareAnswer = client.post("/sharing", &ShareRequest { sharing, sites, ..Default::default() }).await?;
    }
    // An answer may reach further than it names, since `off` covers everything below a folder.
    let mut explainer = Explainer::new(&config, relic_agent::rules(&config, client).await?)?;
    let mut names: BTreeMap<Sharing, Vec<&str>> = BTreeMap::new();
    for project in &projects {
        names.entry(level(&mut explainer, project)).or_default().push(&project.site.project);
    }
    for (sharing, names) in names {
        output::note(format!("{sharing}: {}", output::clean_line(&names.join(", "))));
    }
    Ok(())
}

/// The most open level among the project's folders.
fn level(explainer: &mut Explainer, project: &LocalProject) -> Sharing {
    explainer.project(project).iter().map(|folder| folder.level).max().unwrap_or(Sharing::Off)
}

fn show(projects: &[LocalProject], explainer: &mut Explainer) -> std::io::Result<()> {
    let mut table = Table::new(["#", "PROJECT", "SESSIONS", "SHARING", "FOLDER"]).right(&["#", "SESSIONS"]);
    for (project, number) in projects.iter().zip(1..) {
        let folder = project.site.folder.as_ref().map_or("", |folder| &folder.path);
        table.row([
            &count(number),
            &project.site.project,
            &count(project.sessions),
            level(explainer, project).as_str(),
            folder,
        ]);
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
            output::note(format!("Which should be {level} ({})?", level.meaning()));
            let mut line = String::new();
            if answers.read_line(&mut line).context("cannot read the answer")? == 0 {
                bail!("the questions were not answered, and nothing was sent");
            }
            match pick(projects, &line) {
                Ok(picked) => break picked,
                Err(error) => output::note(format!("{error}. {HOW_TO_ANSWER}")),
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
fn pick(projects: &[LocalProject], line: &str) -> anyhow::Result<Vec<usize>> {
    let mut picked = Vec::new();
    for word in line.split([' ', ',', '\t', '\r', '\n']).filter(|word| !word.is_empty()) {
        let (first, last) = word.split_once('-').unwrap_or((word, word));
        let before = picked.len();
        match (first.parse::<usize>(), last.parse::<usize>()) {
            (Ok(first @ 1..), Ok(last)) if last <= projects.len() => picked.extend(first - 1..last),
            _ => {
                let named = Named::parse(word)?;
                picked.extend((0..projects.len()).filter(|&index| named.fits(&projects[index])));
            }
        }
        if picked.len() == before {
            Spelling::parse(word)?;
            bail!("`{word}` is not in the list");
        }
    }
    Ok(picked)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_may_be_any_spelling_and_a_broken_glob_is_told_its_cause() {
        let projects = [("git/acme/shop", "/w/store"), ("git/acme/bank", "/clients/ledger")].map(|(name, root)| {
            let roots = BTreeSet::from([root.to_owned()]);
            let site = ProjectKey { project: name.to_owned(), folder: None };
            LocalProject { site, sessions: 1, is_off_by_path: false, folders: roots.clone(), roots }
        });
        for word in ["ledger", "bank.git", "ssh://git/acme/bank.git", "/clients/ledger/", "/clients/**"] {
            assert_eq!(pick(&projects, word).unwrap(), [1], "{word}");
        }
        assert!(pick(&projects, "acme/[").unwrap_err().to_string().contains("missing ']'"));
    }

    #[test]
    fn a_bad_answer_is_asked_again_and_the_stricter_answer_stays() {
        let site = |name: &str| ProjectKey { project: name.to_owned(), folder: None };
        let projects =
            ["git/acme/a", "git/acme/b", "git/me/c-d", "git/me/e", "git/acme/tax"].map(|name| LocalProject {
                site: site(name),
                sessions: 1,
                is_off_by_path: name.ends_with("tax"),
                folders: BTreeSet::new(),
                roots: BTreeSet::new(),
            });
        let chosen = interview(&projects, &mut "2 9\n0\n3-2\n2, c-d\n\nacme/* 3-4\n".as_bytes()).unwrap();
        let expected = [
            (Sharing::Off, vec![site("git/acme/b"), site("git/me/c-d")]),
            (Sharing::Team, vec![site("git/acme/a"), site("git/me/e")]),
        ];
        assert_eq!(chosen, BTreeMap::from(expected));
        assert!(interview(&projects, &mut "1\n".as_bytes()).is_err());
    }
}
