//! What applies to work in a folder, and why. Whether it is held back is asked of the code that decides a push.

use relic_proto::ids::Key;
use relic_proto::sharing::{Choices, Policy, ProjectKey, Rule, Sharing};
use relic_proto::sync::{Machine, OffList, OffListRequest};

use crate::held::Releases;
use crate::off::Off;
use crate::project::Projects;
use crate::standing::{self, Standing};
use crate::state::State;
use crate::{AgentConfig, HubClient, LocalProject, OffPaths, machine_id, off_folders};

#[derive(Debug)]
pub struct Explanation {
    pub folder: String,
    /// After merges.
    pub site: ProjectKey,
    /// The project's name before any merge.
    pub own_name: String,
    /// The checkout around the folder, if any.
    pub root: Option<String>,
    pub level: Sharing,
    /// The glob in the config that keeps it off.
    pub config_glob: Option<String>,
    /// The hub's rule that decides it. Unset where the default does.
    pub rule: Option<Rule>,
}

pub struct Explainer {
    machine_id: String,
    choices: Choices,
    policy: Policy,
    paths: OffPaths,
    /// Unset while nothing is off, as in a pass.
    off: Option<Off>,
    projects: Projects,
}

/// The user's rules, and the folders of this machine that the hub knows.
pub async fn rules(config: &AgentConfig, hub: &HubClient) -> anyhow::Result<OffList> {
    let machine = Machine { id: machine_id(config)?, name: config.machine_name.clone(), import: false };
    Ok(hub.off_list(&OffListRequest { machine }).await?)
}

impl Explainer {
    pub fn new(config: &AgentConfig, list: OffList) -> anyhow::Result<Self> {
        let (machine_id, choices) = (machine_id(config)?, list.choices.clone());
        let state = State::of(config, false);
        let projects = Projects::on_this_disk().remembering(off_folders::load(&state.off_folders_path()));
        let off = (choices.keeps_anything_off() || config.off_paths.key().is_some()).then(|| {
            Off::new(Key::default(), &machine_id, config.off_paths.clone(), list, state.off_folders_path())
                .releasing(Releases::load(&state.releases_path()))
        });
        Ok(Self {
            off,
            policy: config.off_paths.policy(&choices, &machine_id),
            paths: config.off_paths.clone().with_rules(&choices, &machine_id),
            machine_id,
            choices,
            projects,
        })
    }

    /// For a session that starts in `cwd`. Unset for a path that names no folder.
    pub fn folder(&mut self, cwd: &str) -> Option<Explanation> {
        self.explain(cwd, None)
    }

    /// For each folder in which the project's sessions started.
    pub fn project(&mut self, project: &LocalProject) -> Vec<Explanation> {
        let remote = project.site.folder.is_none().then(|| format!("https://{}", project.site.project));
        project.folders.iter().filter_map(|cwd| self.explain(cwd, remote.as_deref())).collect()
    }

    fn explain(&mut self, cwd: &str, remote: Option<&str>) -> Option<Explanation> {
        let project = self.projects.of(Some(cwd), remote)?;
        let is_held = self
            .off
            .as_mut()
            .is_some_and(|off| standing::of_start(off, &mut self.projects, cwd, remote) != Standing::Open);
        let folder = project.root.as_deref().unwrap_or(cwd);
        let site = ProjectKey::new(&project.name, project.basis, &self.machine_id, folder);
        let ruling = self.paths.fitting_rule(cwd).or_else(|| self.policy.ruling_in(&site, &self.machine_id, folder));
        let on_hub = ruling.map_or(self.choices.default, |ruling| ruling.level);
        Some(Explanation {
            folder: cwd.to_owned(),
            site: self.policy.merged(&site).clone(),
            // What a push sends is at least private on the hub.
            level: if is_held { Sharing::Off } else { on_hub.max(Sharing::Private) },
            config_glob: self.paths.fitting_glob(cwd).map(str::to_owned),
            rule: ruling.map(|ruling| self.choices.rules[ruling.rule].clone()),
            own_name: project.name,
            root: project.root,
        })
    }
}

/// The name of a folder's project, if a push would send it.
pub async fn project_unless_off(config: &AgentConfig, hub: &HubClient, cwd: &str) -> anyhow::Result<Option<String>> {
    if config.off_paths.fits(cwd) {
        return Ok(None);
    }
    let explained = Explainer::new(config, rules(config, hub).await?)?.folder(cwd);
    Ok(explained.filter(|folder| folder.level != Sharing::Off).map(|folder| folder.own_name))
}
