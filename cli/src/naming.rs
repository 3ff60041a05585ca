//! Reading what a person typed for a project. Only this machine can tell which project a path leads to.

use std::path::{Path, PathBuf};

use relic_agent::LocalProject;
use relic_memory::real_path;
use relic_proto::names::{ComparedFolder, FolderPattern, NamePattern, Spelling, has_wildcard, tidy_path};
use relic_proto::sync::ProjectBasis;

use crate::settings::{Settings, absolute_path, home};

#[derive(Debug)]
pub enum Named {
    /// A name or a glob of names. It is as typed, since a folder may be called `shop.git`; a URL has lost its password.
    Name(String),
    /// An absolute path, with its links as typed.
    Folder(PathBuf),
    /// A glob of paths, from the root or from `~`.
    Folders(String),
}

impl Named {
    pub fn parse(text: &str) -> anyhow::Result<Self> {
        let text = text.trim();
        if let Spelling::Name(name) = Spelling::of(text)? {
            return Ok(match text.ends_with('/').then(|| folder_called(text)).flatten() {
                Some(folder) => Self::Folder(folder),
                None if text.contains("://") => Self::Name(name),
                None => Self::Name(text.to_owned()),
            });
        }
        let text = text.strip_prefix("file://").unwrap_or(text);
        let path = absolute_path(Path::new(text))?;
        if path.is_dir() || !has_wildcard(text) {
            return Ok(Self::Folder(path));
        }
        Ok(Self::Folders(match Spelling::parse(text)? {
            Spelling::Relative(glob) => {
                tidy_path(&format!("{}/{glob}", globset::escape(&std::env::current_dir()?.to_string_lossy())))
            }
            glob => glob.text().to_owned(),
        }))
    }

    /// Whether it names the project, by its name or by a folder that it worked in.
    pub fn fits(&self, project: &LocalProject) -> bool {
        let homes: Vec<String> = home().iter().map(|home| text_of(home)).collect();
        let spellings =
            project.folders.iter().flat_map(|folder| [folder.clone(), text_of(&real_path(folder.as_ref()))]);
        let mut folders = spellings.map(|folder| ComparedFolder::new(&folder, &homes));
        match self {
            Self::Name(name) => {
                let respelt = Spelling::of(name).map_or(name.clone(), |spelling| spelling.text().to_owned());
                [name, &respelt].map(|name| NamePattern::new(name)).iter().any(|pattern| {
                    let is_named =
                        |root: &String| pattern.matches(root) && !ComparedFolder::new(root, &homes).holds_home();
                    pattern.matches(&project.site.project) || !pattern.is_glob() && project.roots.iter().any(is_named)
                })
            }
            Self::Folder(path) => {
                project.roots.iter().chain(&project.folders).any(|folder| is_same(folder.as_ref(), path))
            }
            Self::Folders(glob) => {
                let pattern = FolderPattern::new(glob);
                folders.any(|folder| pattern.fits(&folder))
            }
        }
    }
}

/// The name by which the hub knows the project that `text` names.
pub fn for_hub(text: &str, settings: &Settings) -> anyhow::Result<String> {
    Ok(match Named::parse(text)? {
        Named::Name(text) | Named::Folders(text) => text,
        // A folder that is gone must not stand for the checkout around it.
        Named::Folder(path) if !path.is_dir() => tidy_path(&text_of(&path)),
        Named::Folder(path) => match relic_agent::project_of(&real_path(&path), &settings.roots()?) {
            Some(project) if project.basis == ProjectBasis::Remote => project.name,
            project => project.and_then(|project| project.root).unwrap_or_else(|| text_of(&real_path(&path))),
        },
    })
}

/// The folder that a name leads to from here, if there is one.
pub fn folder_called(name: &str) -> Option<PathBuf> {
    std::path::absolute(name).ok().filter(|path| path.is_dir())
}

/// Whether two paths lead to one folder on this disk, which may or may not mind case.
pub fn is_same(one: &Path, other: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    match (one.metadata(), other.metadata()) {
        (Ok(one), Ok(other)) => (one.dev(), one.ino()) == (other.dev(), other.ino()),
        _ => {
            let [one, other] = [one, other].map(|path| ComparedFolder::new(&text_of(&real_path(path)), &[]));
            one.key() == other.key()
        }
    }
}

pub fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}
