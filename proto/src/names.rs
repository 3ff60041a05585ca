//! How what a person types is matched with names and folders.

mod folder;
mod remote;
mod spelling;

use globset::{GlobBuilder, GlobMatcher};
use icu_normalizer::ComposingNormalizerBorrowed;

pub use self::folder::{ComparedFolder, FolderPattern, tidy_path};
pub use self::remote::normalise_remote;
pub use self::spelling::{BadSpelling, Spelling};

/// Folders inside a checkout where tools put its worktrees.
pub const WORKTREE_FOLDERS: &[&str] = &["/.claude/worktrees/", "/.worktrees/"];

/// Matches a name in any case: whole, by its last path segments, or as a glob.
#[derive(Debug)]
pub struct NamePattern {
    lower_case: String,
    glob: Option<GlobMatcher>,
}

impl NamePattern {
    pub fn new(pattern: &str) -> Self {
        let lower_case = fold(pattern);
        let glob = has_wildcard(pattern).then(|| GlobBuilder::new(&lower_case).build().ok()).flatten();
        Self { lower_case, glob: glob.map(|glob| glob.compile_matcher()) }
    }

    pub fn is_glob(&self) -> bool {
        self.glob.is_some()
    }

    pub fn matches(&self, name: &str) -> bool {
        tails(&fold(name)).any(|tail| self.is(tail))
    }

    /// Whether it names `folder` or a folder around it. The home folder and what lies above it have no such name.
    pub fn matches_around(&self, folder: &ComparedFolder) -> bool {
        // A `*` in a name crosses slashes, which in a path would join unrelated folders.
        let slashes = self.lower_case.matches('/').count();
        folder.named_ancestors().any(|path| match self.lower_case.contains("**") {
            true => tails(path).any(|tail| self.is(tail)),
            false => tails(path).nth(slashes).is_some_and(|tail| self.is(tail)),
        })
    }

    fn is(&self, folded: &str) -> bool {
        folded == self.lower_case || self.glob.as_ref().is_some_and(|glob| glob.is_match(folded))
    }
}

/// `c`, `b/c` and `a/b/c`, for `a/b/c`.
fn tails(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('/').map(|(slash, _)| &name[slash + 1..]).chain([name])
}

pub fn has_wildcard(text: &str) -> bool {
    text.contains(['*', '?', '[', '{'])
}

/// Lower case, in Unicode's composed form. macOS gives `é` as one character or as two.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // `to_lowercase` on the whole text would spell a sigma by its place in the word.
    let lower_case: String = text.chars().flat_map(char::to_lowercase).collect();
    ComposingNormalizerBorrowed::new_nfc().normalize(&lower_case).into_owned()
}

/// Whether `path` is `folder` or lies in it. Either may be a Windows path.
pub fn is_within(path: &str, folder: &str) -> bool {
    let rest = path.strip_prefix(folder.trim_end_matches(['/', '\\']));
    !folder.is_empty() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '\\']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_segments_or_as_a_glob() {
        let fits = |pattern| NamePattern::new(pattern).matches("github.com/acme/Shop");
        for pattern in ["github.com/acme/shop", "acme/shop", "SHOP", "acme/*", "*", "sh?p"] {
            assert!(fits(pattern), "{pattern}");
        }
        for pattern in ["hop", "acme", "github.com", "other/*", "["] {
            assert!(!fits(pattern), "{pattern}");
        }
    }

    #[test]
    fn a_name_fits_the_folders_below_its_namesake_but_not_by_the_home_folder() {
        let folder = ComparedFolder::new("/Users/ada/Clients/bank-nda/src", &[]);
        for pattern in ["clients", "bank-nda", "clients/*", "*-nda", "**/bank-nda/**"] {
            assert!(NamePattern::new(pattern).matches_around(&folder), "{pattern}");
        }
        for pattern in ["ada", "users", "bank", "c*c", "other/*"] {
            assert!(!NamePattern::new(pattern).matches_around(&folder), "{pattern}");
        }
    }

    #[test]
    fn a_folder_holds_itself_and_what_is_below_it() {
        assert!(is_within("/a/b", "/a/b") && is_within("/a/b/c", "/a/b/") && is_within(r"C:\a\b", r"C:\a"));
        assert!(!is_within("/a/bc", "/a/b") && !is_within("/a", "/a/b") && !is_within("/a", ""));
    }
}
