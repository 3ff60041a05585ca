//! What this machine adds to a request: the projects behind a path, and those that the hub has not seen.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, bail};
use relic_agent::{AgentConfig, Explainer, Explanation, LocalProject, behind_links};
use relic_memory::real_path;
use relic_proto::names::{ComparedFolder, is_within, tidy_path};
use relic_proto::sharing::{Folder, ProjectKey, Sharing};
use relic_proto::sync::OffList;

use crate::naming::{Named, folder_called, is_same, text_of};
use crate::settings::home;

/// The hub takes no more spellings of one folder.
const MOST_SPELLINGS: usize = 100;

pub struct ThisMachine {
    pub config: AgentConfig,
    pub id: String,
    /// The hub's rules before the change.
    pub list: OffList,
    projects: OnceCell<Vec<LocalProject>>,
}

impl ThisMachine {
    pub fn new(config: AgentConfig, list: OffList) -> anyhow::Result<Self> {
        Ok(Self { id: relic_agent::machine_id(&config)?, config, list, projects: OnceCell::new() })
    }

    /// The first call opens every transcript.
    pub fn projects(&self) -> anyhow::Result<&[LocalProject]> {
        if let Some(projects) = self.projects.get() {
            return Ok(projects);
        }
        let projects = relic_agent::local_projects(&self.config)?;
        Ok(self.projects.get_or_init(|| projects))
    }

    pub fn folder(&self, path: String) -> Folder {
        Folder { machine_id: self.id.clone(), path }
    }

    pub fn explain(&self, path: &Path) -> anyhow::Result<Explanation> {
        let explained = Explainer::new(&self.config, self.list.clone())?.folder(&text_of(&real_path(path)));
        explained.with_context(|| format!("{} belongs to no project", path.display()))
    }

    /// The projects that a name fits here. Those that the config keeps off are not named to the hub.
    pub fn called(&self, name: &str) -> anyhow::Result<Vec<&LocalProject>> {
        let named = Named::Name(name.to_owned());
        Ok(self.projects()?.iter().filter(|project| !project.is_off_by_path && named.fits(project)).collect())
    }

    /// What `off` by this name should reach. A word that is also a subfolder of a checkout, such as `docs`, is only a name.
    pub fn to_keep_off(&self, name: &str) -> anyhow::Result<Vec<ProjectKey>> {
        let mut sites: Vec<ProjectKey> = self.called(name)?.into_iter().map(|project| project.site.clone()).collect();
        if let Some(path) = folder_called(name) {
            let Explanation { site, root, config_glob, .. } = self.explain(&path)?;
            let is_meant = name.contains('/') || root.is_none_or(|root| is_same(root.as_ref(), &path));
            sites.extend(Some(site).filter(|_| is_meant && config_glob.is_none()));
        }
        Ok(sites)
    }

    /// The project of a folder, under every spelling that its sessions recorded. The folder may be gone.
    /// A project that the folder held earlier is among them, unless `level` would open it.
    pub fn projects_at(&self, path: &Path, level: Option<Sharing>) -> anyhow::Result<Vec<ProjectKey>> {
        let policy = self.list.choices.policy();
        let known = self.list.folders.iter().filter(|known| is_same(known.path.as_ref(), path));
        let is_own = |site: &&ProjectKey| {
            site.folder.as_ref().is_some_and(|own| own.machine_id == self.id && is_same(own.path.as_ref(), path))
        };
        let mut sites: BTreeSet<ProjectKey> =
            known.map(|known| &known.site).chain(policy.named_sites().filter(is_own)).cloned().collect();
        if path.is_dir() {
            let site = self.explain(path)?.site;
            let is_respelt = |other: &ProjectKey| site.folder.is_some() && other.folder.is_some();
            sites.retain(|other| is_respelt(other) || level.is_none_or(|level| level < policy.level(other)));
            sites.insert(site);
        } else if sites.is_empty() {
            let named = Named::Folder(path.to_owned());
            sites.extend(
                self.projects()?.iter().filter(|project| named.fits(project)).map(|project| project.site.clone()),
            );
        }
        if sites.is_empty() && level == Some(Sharing::Off) {
            let path = tidy_path(&text_of(&real_path(path)));
            let project = path.rsplit('/').next().unwrap_or_default().to_owned();
            sites.insert(ProjectKey { project, folder: Some(self.folder(path)) });
        }
        Ok(sites.into_iter().collect())
    }

    /// Refuses to open a whole checkout for a path that names a part of it, unless the caller stands there.
    pub fn check_opens_no_more(&self, path: &Path, level: Sharing) -> anyhow::Result<()> {
        let Explanation { site, root: Some(root), level: now, .. } = self.explain(path)? else { return Ok(()) };
        if level > now && !is_same(root.as_ref(), path) && !is_same(".".as_ref(), path) {
            bail!(
                "{} is a part of the project {}, which is shared as a whole; name {root} to make all of it {level}",
                path.display(),
                site.project
            );
        }
        Ok(())
    }

    /// The real path first. The hub cannot follow links, so it also gets those that its sessions came through.
    pub fn spellings(&self, path: &Path) -> Vec<Folder> {
        let key = |path: &Path| ComparedFolder::new(&text_of(&real_path(path)), &[]).key().to_owned();
        let (real, wanted) = (tidy_path(&text_of(&real_path(path))), key(path));
        let stored = self.list.folders.iter().map(|known| &known.path).chain(&self.list.working_folders);
        let inside = |folder: &&Path| is_within(&key(folder), &wanted);
        let mut others: BTreeSet<String> =
            stored.filter_map(|folder| Path::new(folder).ancestors().take_while(inside).last()).map(text_of).collect();
        others.extend(Some(tidy_path(&text_of(path))).filter(|typed| is_same(typed.as_ref(), path)));
        others.remove(&real);
        [real].into_iter().chain(others).take(MOST_SPELLINGS).map(|path| self.folder(path)).collect()
    }

    /// The other spellings of a glob on this disk.
    pub fn glob_spellings(&self, glob: &str) -> anyhow::Result<Vec<Folder>> {
        let glob = match glob.strip_prefix('~') {
            Some(rest) => globset::escape(&text_of(&home()?)) + rest,
            None => glob.to_owned(),
        };
        Ok(behind_links(&glob).into_iter().take(MOST_SPELLINGS).map(|path| self.folder(path)).collect())
    }
}
