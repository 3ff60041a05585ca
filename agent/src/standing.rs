//! Judges a folder by the rules, and by what the disk tells of the checkouts around and behind it.

use std::path::{Path, PathBuf};

use relic_memory::real_path;
use relic_proto::names::is_within;
use relic_proto::sync::ProjectBasis;

use crate::off::Off;
use crate::project::Projects;

/// Whether work may leave the machine, most open first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    #[default]
    Open,
    /// Its folder is gone and nothing tells its project, which may be one that is off.
    Unplaced,
    Off,
}

/// For a session that starts in `cwd`, and whose transcript recorded `remote`.
pub fn of_start(off: &mut Off, projects: &mut Projects, cwd: &str, remote: Option<&str>) -> Standing {
    if is_off(off, projects, cwd, remote) {
        return Standing::Off;
    }
    let Some(project) = projects.of(Some(cwd), remote) else { return Standing::Off };
    // relic 0.1 counted such a folder as part of the dotfiles, so their `off` may have been meant for it.
    if !off.is_named(cwd, &project)
        && projects.home_checkout_above(cwd).is_some_and(|home| is_ruled_off(off, projects, &home))
    {
        return Standing::Off;
    }
    let is_placed = project.basis != ProjectBasis::Guess
        || !projects.checkouts_above(cwd).is_empty()
        || off.knows(cwd, &project)
        || off.releases.has_folder(cwd);
    if is_placed { Standing::Open } else { Standing::Unplaced }
}

/// Whether a file or folder that a session visited is off. `start` is where that session began.
pub fn is_visit_off(off: &mut Off, projects: &mut Projects, folder: &Path, start: Option<&str>) -> bool {
    if off.fits_path(folder) {
        return true;
    }
    let name = folder.to_string_lossy();
    let Some(project) = projects.of(Some(&name), None) else { return false };
    let checkout = projects.checkouts_above(&name).into_iter().next();
    let is_own = start.is_some_and(|start| is_within(&name, start));
    if project.basis == ProjectBasis::Guess {
        // A deleted subfolder that happens to have the name of an off project is not that project.
        match &checkout {
            _ if off.is_remembered(&name) => {}
            Some(checkout) => return is_visit_off(off, projects, Path::new(checkout), start),
            None if is_own => return false,
            None => {}
        }
    }
    // Under `--default off`, scratch space and the tools' own folders would otherwise close every session.
    let below_home = projects.home().and_then(|home| folder.strip_prefix(home).ok());
    let is_hidden = below_home.is_some_and(|rest| rest.as_os_str().as_encoded_bytes().starts_with(b"."));
    if off.is_the_default() && (is_hidden || checkout.is_none() && (is_own || below_home.is_none())) {
        return folder.ancestors().any(|above| is_ruled_off(off, projects, &above.to_string_lossy()));
    }
    is_off(off, projects, &name, None)
}

/// The folders by which a visit to `path` is judged: where it lies as written, and behind any links.
pub fn visited_folders(projects: &Projects, path: &str) -> Vec<PathBuf> {
    let in_home = Path::new(path).strip_prefix("~").ok();
    let path = in_home.zip(projects.home()).map_or_else(|| path.into(), |(rest, home)| home.join(rest));
    let parent = |path: &Path| path.parent().unwrap_or(path).to_owned();
    if !projects.is_on_this_disk() || !path.is_absolute() {
        return vec![path];
    }
    match path.symlink_metadata() {
        Ok(found) if found.is_file() => vec![parent(&path)],
        Ok(found) if found.is_symlink() => {
            let real = real_path(&path);
            vec![parent(&path), if real.is_dir() { real } else { parent(&real) }]
        }
        _ => vec![path],
    }
}

fn is_off(off: &mut Off, projects: &mut Projects, cwd: &str, remote: Option<&str>) -> bool {
    let project = projects.of(Some(cwd), remote);
    let main = projects.main_checkout(cwd);
    if off.holds_back(Some(cwd), project.as_ref()) || main.as_ref().is_some_and(|main| off.fits_path(main.as_ref())) {
        return true;
    }
    // A worktree or submodule is as closed as its repository, until a rule names it.
    project.is_some_and(|project| !off.is_named(cwd, &project))
        && main.into_iter().chain(projects.checkouts_above(cwd)).any(|checkout| is_ruled_off(off, projects, &checkout))
}

fn is_ruled_off(off: &mut Off, projects: &mut Projects, folder: &str) -> bool {
    let project = projects.of(Some(folder), None);
    let is_ruled = !off.is_the_default() || project.as_ref().is_some_and(|project| off.has_rule(folder, project));
    is_ruled && off.holds_back(Some(folder), project.as_ref())
}
