//! `claudeMdExcludes`: globs on absolute paths.

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobMatcher};

use crate::{ClaudeSettings, disk};

#[derive(Default)]
pub struct Excludes {
    /// Each with the glob as written, and its settings file.
    matchers: Vec<(GlobMatcher, String, PathBuf)>,
    pub problems: Vec<(PathBuf, String)>,
}

impl Excludes {
    pub fn new(settings: &ClaudeSettings) -> Self {
        let mut excludes = Self::default();
        for (glob, file) in settings.excludes() {
            for spelling in [glob.to_owned(), with_links_followed(glob)] {
                match GlobBuilder::new(&spelling).literal_separator(true).empty_alternates(true).build() {
                    Ok(built) => excludes.matchers.push((built.compile_matcher(), glob.to_owned(), file.to_owned())),
                    Err(error) => {
                        let problem = format!("`{glob}` in claudeMdExcludes is not applied: {}", error.kind());
                        excludes.problems.push((file.to_owned(), problem));
                    }
                }
            }
        }
        excludes
    }

    /// The glob that excludes a file, and where it is set.
    pub fn matching(&self, path: &Path) -> Option<(&str, &Path)> {
        let mut matchers = self.matchers.iter();
        let (_, glob, file) = matchers.find(|(glob, ..)| glob.is_match(path) || glob.is_match(disk::real(path)))?;
        Some((glob, file))
    }
}

/// On macOS, `/tmp/x/**` must also match under `/private/tmp`.
fn with_links_followed(glob: &str) -> String {
    let literal = glob.split(['*', '?', '{', '[']).next().unwrap_or_default();
    match literal.rfind('/').filter(|&end| end > 0 && glob.starts_with('/')) {
        Some(end) => globset::escape(&disk::real(Path::new(&glob[..end])).to_string_lossy()) + &glob[end..],
        None => glob.to_owned(),
    }
}
