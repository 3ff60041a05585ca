//! A file's path inside its checkout, which is the same on every machine and in every worktree.

use relic_proto::names::{WORKTREE_FOLDERS, is_within};

/// The folder that a session worked in.
#[derive(Clone, Copy)]
pub struct Checkout<'a>(pub &'a str);

impl Checkout<'_> {
    /// The path of `file` within the checkout, with forward slashes. It is `None` if `file` lies outside.
    pub fn inside(self, file: &str) -> Option<String> {
        let (folder, file) = (self.0.replace('\\', "/"), file.replace('\\', "/"));
        // A worktree inside a checkout shares its paths.
        let folder = WORKTREE_FOLDERS.iter().find_map(|mark| Some(folder.split_once(mark)?.0)).unwrap_or(&folder);
        if !is_within(&file, folder) {
            return (!is_absolute(&file)).then(|| file.trim_start_matches("./").to_owned());
        }
        let rest = &file[folder.trim_end_matches('/').len()..];
        let in_worktree = WORKTREE_FOLDERS.iter().find_map(|mark| Some(rest.strip_prefix(mark)?.split_once('/')?.1));
        Some(in_worktree.unwrap_or(rest).trim_start_matches('/').to_owned())
    }

    pub fn shown(self, file: &str) -> String {
        self.inside(file).unwrap_or_else(|| file.to_owned())
    }
}

/// Whether `path` is absolute on Unix or on Windows.
pub fn is_absolute(path: &str) -> bool {
    path.starts_with(['/', '\\', '~']) || path.as_bytes().get(1) == Some(&b':')
}

/// Whether `end` is the last whole components of `path`. Both have forward slashes.
pub fn ends_with(path: &str, end: &str) -> bool {
    path.strip_suffix(end).is_some_and(|rest| rest.is_empty() || rest.ends_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worktrees_and_systems_agree_on_a_path() {
        for (folder, file) in [
            ("/a/shop", "/a/shop/src/x.rs"),
            ("/a/shop/", "/a/shop/.claude/worktrees/try/src/x.rs"),
            ("/a/shop/.worktrees/try", "/a/shop/.worktrees/try/src/x.rs"),
            ("/a/shop/.worktrees/try", "/a/shop/src/x.rs"),
            (r"C:\shop", r"C:\shop\src\x.rs"),
            ("", "src/x.rs"),
        ] {
            assert_eq!(Checkout(folder).inside(file).as_deref(), Some("src/x.rs"), "{file}");
        }
        assert_eq!(Checkout("/a/shop").inside("/a/shop2/x.rs"), None);
    }
}
