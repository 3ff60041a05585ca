//! Matches a harness's [`Pattern`]s one folder at a time, so that a walk enters only folders that can hold a match.

use std::path::PathBuf;

use relic_harness::{Layout, PACKED_SUFFIX, Pattern, fits_segment as fits};

const ANY_FOLDERS: &str = "**/";

pub fn layout_of(patterns: &[Pattern], file_name: &str) -> Option<Layout> {
    let (pattern, layout) = first_fit(patterns, file_name)?;
    // macOS leaves `._` files beside those that it copies to a foreign disk or archive.
    (!pattern.starts_with('!') && !file_name.starts_with("._")).then_some(layout)
}

/// The pattern that takes a file, or leaves it out.
pub fn first_fit(patterns: &[Pattern], file_name: &str) -> Option<Pattern> {
    let name = file_name.strip_suffix(PACKED_SUFFIX).unwrap_or(file_name);
    let mut here = patterns.iter().map(|(pattern, layout)| (pattern.trim_start_matches(ANY_FOLDERS), *layout));
    here.find(|(pattern, _)| fits(pattern.trim_start_matches('!'), name))
}

/// What remains of the patterns inside the folder of this name.
pub fn inside(patterns: &[Pattern], folder_name: &str) -> Vec<Pattern> {
    let mut inner = Vec::new();
    for &(pattern, layout) in patterns {
        let split = pattern.trim_start_matches(ANY_FOLDERS).split_once('/');
        let rest = split.filter(|(first, _)| fits(first, folder_name)).map(|(_, rest)| rest);
        for remaining in [pattern.starts_with(ANY_FOLDERS).then_some(pattern), rest].into_iter().flatten() {
            if !inner.contains(&(remaining, layout)) {
                inner.push((remaining, layout));
            }
        }
    }
    inner
}

/// Where the patterns name every subfolder outright, the walk goes to those and does not list `folder` itself.
pub fn folders_to_list(folder: PathBuf, patterns: Vec<Pattern>) -> Vec<(PathBuf, Vec<Pattern>)> {
    let named = |(pattern, _): &Pattern| Some(pattern.split_once('/')?.0).filter(|first| !first.contains('*'));
    let Some(mut names) = patterns.iter().map(named).collect::<Option<Vec<_>>>() else {
        return vec![(folder, patterns)];
    };
    names.dedup();
    names.into_iter().flat_map(|name| folders_to_list(folder.join(name), inside(&patterns, name))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_pattern_that_fits_decides() {
        let patterns = [
            ("*/chats/!*.ledger.jsonl", Layout::Session),
            ("*/chats/*.jsonl", Layout::Session),
            ("*/chats/**/*.jsonl", Layout::Subagent),
        ];
        let chats = inside(&inside(&patterns, "shop"), "chats");
        assert_eq!(layout_of(&chats, "a.jsonl"), Some(Layout::Session));
        assert_eq!(layout_of(&chats, "a.ledger.jsonl"), None);
        assert_eq!(layout_of(&inside(&chats, "a"), "b.jsonl.zst"), Some(Layout::Subagent));
        assert_eq!(layout_of(&patterns, "a.jsonl"), None);
    }

    #[test]
    fn a_name_may_have_several_wildcards() {
        let patterns = [("!*.*.jsonl*", Layout::Session), ("*.jsonl.reset.*", Layout::Session)];
        let names = ["a.jsonl.reset.10.5Z.zst", "a.trace.jsonl.reset.1", "a.jsonl.deleted.1", "a.jsonl"];
        assert_eq!(names.map(|name| layout_of(&patterns, name).is_some()), [true, false, false, false]);
    }
}
