//! Where transcripts ran, read from their first lines alone.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use relic_extract::Extractor;
use relic_proto::ids::Key;
use relic_proto::sharing::ProjectKey;
use relic_proto::sync::{Machine, OffListRequest, Project, ProjectBasis};

use crate::input::Input;
use crate::off::Off;
use crate::project::Projects;
use crate::source::{Layout, Source};
use crate::state::State;
use crate::transcript::CHUNK_BYTES;
use crate::{AgentConfig, HubClient, held, plan};

/// The first working folder of a transcript, and its project.
pub type Whereabouts = (Option<String>, Option<Project>);

/// Unset for a file that gives no rows.
pub fn of(source: &Source, projects: &mut Projects) -> io::Result<Option<Whereabouts>> {
    let mut input = Input::open(&source.path, source.is_packed())?;
    let mut extractor = Extractor::new(source.format(), source.modified);
    let mut found = None;
    loop {
        let extracted = extractor.read(&mut input, 1, &mut |_| None)?;
        if let Some(part) = extracted.sessions.into_iter().next() {
            let project = projects.of(part.cwd.as_deref(), extracted.remote.as_deref());
            found = Some((part.cwd, project));
        }
        if extracted.at_end || found.as_ref().is_some_and(|(cwd, _)| cwd.is_some()) {
            return Ok(found);
        }
    }
}

/// A prompt history outlives transcripts, so it may be all that is left of a project.
fn prompt_folders(history: &Source) -> io::Result<BTreeSet<String>> {
    let mut input = Input::open(&history.path, history.is_packed())?;
    let mut extractor = Extractor::new(history.format(), history.modified);
    let mut folders = BTreeSet::new();
    loop {
        let extracted = extractor.read(&mut input, CHUNK_BYTES, &mut |_| None)?;
        folders.extend(extracted.sessions.into_iter().filter_map(|part| part.cwd));
        if extracted.at_end {
            return Ok(folders);
        }
    }
}

/// The main transcript of a subagent, if it is still there.
pub fn parent(source: &Source) -> Option<Source> {
    let mut path = source.session_folder()?.as_os_str().to_owned();
    path.push(".jsonl");
    let metadata = std::fs::metadata(&path).ok()?;
    Some(Source::new(path.into(), Layout::Session, &metadata))
}

/// A project that has transcripts or prompts on this machine.
#[derive(Debug)]
pub struct LocalProject {
    pub site: ProjectKey,
    pub sessions: u64,
    /// The config keeps all of them off.
    pub is_off_by_path: bool,
}

/// The most recently active first. Nothing is sent anywhere.
pub fn local_projects(config: &AgentConfig) -> anyhow::Result<Vec<LocalProject>> {
    let machine_id = machine_id(config)?;
    let mut projects = Projects::on_this_disk(config.roots.clone())
        .remembering(held::load(&State::of(config, false).held_folders_path()));
    let mut found: Vec<LocalProject> = Vec::new();
    let mut positions = BTreeMap::new();
    let mut note = |cwd: &str, project: Project, is_session: bool| {
        let folder = project.root.as_deref().filter(|_| project.basis != ProjectBasis::Guess).unwrap_or(cwd);
        let site = ProjectKey::new(&project.name, project.basis, &machine_id, folder);
        let position = *positions.entry(site.clone()).or_insert_with(|| {
            found.push(LocalProject { site, sessions: 0, is_off_by_path: true });
            found.len() - 1
        });
        found[position].sessions += u64::from(is_session);
        found[position].is_off_by_path &= config.off_paths.fits(cwd);
    };
    let (histories, transcripts): (Vec<_>, Vec<_>) =
        plan::survey(config).sources.into_iter().partition(|source| source.layout == Layout::History);
    // A push reports the files that can't be read.
    for source in transcripts {
        if let Ok(Some((Some(cwd), Some(project)))) = of(&source, &mut projects) {
            note(&cwd, project, !matches!(source.layout, Layout::Subagent | Layout::FlatSubagent));
        }
    }
    for cwd in histories.iter().flat_map(|history| prompt_folders(history).unwrap_or_default()) {
        if let Some(project) = projects.of(Some(&cwd), None) {
            note(&cwd, project, false);
        }
    }
    Ok(found)
}

/// The name of a folder's project, if a push would send it.
pub async fn project_unless_off(config: &AgentConfig, hub: &HubClient, cwd: &str) -> anyhow::Result<Option<String>> {
    if config.off_paths.fits(cwd) {
        return Ok(None);
    }
    let machine = Machine { id: machine_id(config)?, name: config.machine_name.clone(), import: false };
    let list = hub.off_list(&OffListRequest { machine: machine.clone() }).await?;
    let held_folders = State::of(config, false).held_folders_path();
    let project =
        Projects::on_this_disk(config.roots.clone()).remembering(held::load(&held_folders)).of(Some(cwd), None);
    let mut off = Off::new(Key::default(), &machine.id, config.off_paths.clone(), list, held_folders);
    Ok(project.filter(|project| !off.holds_back(Some(cwd), Some(project))).map(|project| project.name))
}

/// The random id by which hubs know this machine.
pub fn machine_id(config: &AgentConfig) -> anyhow::Result<String> {
    let state = State::of(config, false);
    // Whoever holds the lock has made the id, or is just about to.
    let _lock = state.try_lock()?;
    Ok(state.machine(&config.machine_name)?.id)
}
