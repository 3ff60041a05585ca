//! Where transcripts ran, read from their first lines alone.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use relic_harness::{Layout, Source};
use relic_proto::sharing::ProjectKey;
use relic_proto::sync::{Project, ProjectBasis};

use crate::input::Input;
use crate::project::Projects;
use crate::sniff::identify;
use crate::state::State;
use crate::trail::Start;
use crate::transcript::CHUNK_BYTES;
use crate::{AgentConfig, Roots, accepted, off_folders, plan};

/// A prompt history outlives transcripts, so it may be all that is left of a project.
fn prompt_folders(history: &Source) -> io::Result<BTreeSet<String>> {
    let mut input = Input::of(history)?;
    let mut extractor = history.extractor();
    let mut folders = BTreeSet::new();
    loop {
        let extracted = extractor.read(&mut input, CHUNK_BYTES, &mut |_| None)?;
        folders.extend(extracted.sessions.into_iter().filter_map(|part| part.cwd));
        if extracted.at_end {
            return Ok(folders);
        }
    }
}

/// The first working folder of a transcript of any harness.
pub fn working_folder(roots: &Roots, transcript: &Path) -> Option<String> {
    let is_one_session = |source: &Source| !matches!(source.layout, Layout::History | Layout::Database);
    let source = identify(transcript, roots).ok()?.filter(is_one_session)?;
    Start::of(&source).ok()??.cwd
}

/// A project that has transcripts or prompts on this machine.
#[derive(Debug)]
pub struct LocalProject {
    pub site: ProjectKey,
    pub sessions: u64,
    /// The config keeps all of them off.
    pub is_off_by_path: bool,
    /// Where its sessions started.
    pub folders: BTreeSet<String>,
    /// Its checkouts, or its plain folder.
    pub roots: BTreeSet<String>,
}

/// The most recently active first. Nothing is sent anywhere.
pub fn local_projects(config: &AgentConfig) -> anyhow::Result<Vec<LocalProject>> {
    let machine_id = machine_id(config)?;
    let mut projects =
        Projects::on_this_disk().remembering(off_folders::load(&State::of(config, false).off_folders_path()));
    let mut found: Vec<LocalProject> = Vec::new();
    let mut positions = BTreeMap::new();
    let mut note = |cwd: &str, project: Project, is_session: bool| {
        let folder = project.root.as_deref().filter(|_| project.basis != ProjectBasis::Guess).unwrap_or(cwd);
        let site = ProjectKey::new(&project.name, project.basis, &machine_id, folder);
        let position = *positions.entry(site.clone()).or_insert_with(|| {
            found.push(LocalProject {
                site,
                sessions: 0,
                is_off_by_path: true,
                folders: BTreeSet::new(),
                roots: BTreeSet::new(),
            });
            found.len() - 1
        });
        found[position].folders.insert(cwd.to_owned());
        found[position].roots.insert(folder.to_owned());
        found[position].sessions += u64::from(is_session);
        found[position].is_off_by_path &= config.off_paths.fits(cwd);
    };
    let (histories, transcripts): (Vec<_>, Vec<_>) =
        plan::survey(config).sources.into_iter().partition(|source| source.layout == Layout::History);
    // A push reports the files that can't be read.
    for source in transcripts {
        if let Ok(Some(Start { cwd: Some(cwd), remote, .. })) = Start::of(&source)
            && let Some(project) = projects.of(Some(&cwd), remote.as_deref())
        {
            note(&cwd, project, !source.is_subagent());
        }
    }
    for cwd in histories.iter().flat_map(|history| prompt_folders(history).unwrap_or_default()) {
        if let Some(project) = projects.of(Some(&cwd), None) {
            note(&cwd, project, false);
        }
    }
    Ok(found)
}

/// The random id by which hubs know this machine.
pub fn machine_id(config: &AgentConfig) -> anyhow::Result<String> {
    let state = State::of(config, false);
    // Whoever holds the lock has made the id, or is just about to.
    let _lock = state.try_lock()?;
    accepted::remember_first(&state)?;
    Ok(state.machine(&config.machine_name)?.id)
}
