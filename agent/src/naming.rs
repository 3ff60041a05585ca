//! Gives each file a unique source name, which it keeps when another file of the same name comes or goes.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use relic_harness::Source;
use relic_proto::ids::Key;
use relic_proto::limits;

use crate::cache::Cache;

/// A suffix is `~` and a key.
const SUFFIX_BYTES: usize = 17;

/// Drops links to one file and `.zst` twins of plain files, and adds a suffix to all namesakes but one.
///
/// A lost cache may swap two namesakes' names. Both are then read again, which changes no row.
pub fn settle_names(sources: &mut Vec<Source>, cache: &mut Cache) {
    for source in sources.iter_mut() {
        limits::keep_head(&mut source.name, limits::NAME_BYTES - SUFFIX_BYTES);
    }
    sources.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    let mut suffixed = BTreeSet::new();
    for namesakes in sources.chunk_by_mut(|a, b| a.name == b.name) {
        if namesakes.len() == 1 && !cache.is_suffixed(&namesakes[0]) {
            continue;
        }
        let holder = cache.stamp(&namesakes[0].name).map(|stamp| stamp.path_key);
        namesakes.sort_by_cached_key(|source| {
            (Some(source.path_key) != holder, source.is_packed(), Reverse(source.size), source.path.clone())
        });
        let (mut paths, mut identities, mut is_taken) = (HashSet::new(), HashSet::new(), false);
        for source in namesakes {
            if !paths.insert(source.path_key) || !identities.insert(source.identity) {
                source.name.clear();
            } else if is_taken || cache.is_suffixed(source) {
                source.name = suffixed_name(&source.name, source.path_key);
                suffixed.insert(source.path_key);
            } else {
                is_taken = true;
            }
        }
    }
    sources.retain(|source| !source.name.is_empty());
    cache.set_suffixed(suffixed);
}

/// Whether some of the machine's sources can keep their names without a look at the others.
pub fn are_settled(sources: &[Source], cache: &Cache) -> bool {
    let mut names = HashSet::new();
    sources.iter().all(|source| {
        names.insert(&source.name)
            && source.name.len() <= limits::NAME_BYTES - SUFFIX_BYTES
            && !cache.is_suffixed(source)
            && cache.stamp(&source.name).is_none_or(|stamp| stamp.path_key == source.path_key)
    })
}

fn suffixed_name(name: &str, path_key: Key) -> String {
    format!("{name}~{path_key}")
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::Roots;
    use crate::scan::{scan, tests::write};

    /// Each source's file, and whether its name has a suffix.
    fn named(home: &Path, cache: &mut Cache) -> Vec<(String, bool)> {
        let mut sources = scan(&Roots::of_home_copy(home)).sources;
        settle_names(&mut sources, cache);
        sources.iter().for_each(|source| cache.record(source));
        let file = |source: &Source| source.path.strip_prefix(home.join(".codex")).unwrap().display().to_string();
        sources.iter().map(|source| (file(source), source.name.contains('~'))).collect()
    }

    #[test]
    fn twins_and_links_are_one_source() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(".codex").join(path);
        write(at("sessions/a/r.jsonl"), "1");
        write(at("sessions/a/r.jsonl.zst"), "larger");
        std::fs::create_dir_all(at("sessions/b")).unwrap();
        std::fs::hard_link(at("sessions/a/r.jsonl"), at("sessions/b/r.jsonl")).unwrap();
        assert_eq!(named(home.path(), &mut Cache::default()), [("sessions/a/r.jsonl".into(), false)]);
    }

    #[test]
    fn a_newcomer_takes_the_suffix_and_keeps_it() {
        let (home, mut cache) = (tempfile::tempdir().unwrap(), Cache::default());
        let at = |path: &str| home.path().join(".codex").join(path);
        let (first, newcomer) = ("sessions/b/r.jsonl", "sessions/a/r.jsonl");
        write(at(first), "1");
        assert_eq!(named(home.path(), &mut cache), [(first.into(), false)]);
        write(at(newcomer), "larger");
        assert_eq!(named(home.path(), &mut cache), [(first.into(), false), (newcomer.into(), true)]);
        std::fs::remove_file(at(first)).unwrap();
        assert_eq!(named(home.path(), &mut cache), [(newcomer.into(), true)]);
    }
}
