//! Decides which files a pass opens, and in what order.

use std::path::PathBuf;

use anyhow::Context;
use relic_harness::Source;

use crate::cache::Cache;
use crate::held::{Held, Release, Releases};
use crate::scan::{self, Scan};
use crate::selection::Selection;
use crate::state::State;
use crate::{AgentConfig, PushOptions, Roots, databases, naming};

/// Every transcript under the roots, newest first.
pub fn survey(config: &AgentConfig) -> Scan {
    let mut scan = find(&config.roots, &mut Cache::load(&State::of(config, false).cache_path()));
    databases::list_changed(&mut scan, &mut Cache::default());
    sort_newest_first(&mut scan.sources);
    scan
}

/// About how many transcript bytes the last hub that was pushed to has yet to see.
pub fn pending_bytes(config: &AgentConfig) -> u64 {
    let mut cache = Cache::load(&State::of(config, false).cache_path());
    let mut scan = find(&config.roots, &mut cache);
    databases::list_changed(&mut scan, &mut cache);
    keep_pending(&mut scan.sources, &cache, &PushOptions::default());
    scan.sources.iter().map(|source| cache.new_bytes(source)).sum()
}

/// The transcripts that the last pushes held back because their project is unknown, soonest to expire first.
pub fn held_back(config: &AgentConfig) -> Vec<Held> {
    Cache::load(&State::of(config, false).cache_path()).held()
}

/// Lets later pushes send work whose project is unknown.
pub fn release(config: &AgentConfig, release: Release) -> anyhow::Result<()> {
    let file = State::of(config, false).releases_path();
    Releases::load(&file).add(release).with_context(|| format!("cannot write {}", file.display()))
}

pub fn find(roots: &Roots, cache: &mut Cache) -> Scan {
    let mut scan = scan::scan(roots);
    naming::settle_names(&mut scan.sources, cache);
    cache.prune(&scan.sources);
    scan
}

/// The sources among these files and in these folders. The rest is walked only if one of them may have a namesake.
pub fn find_only(roots: &Roots, paths: &[PathBuf], cache: &mut Cache) -> Scan {
    let selection = Selection::new(roots, paths);
    let mut scan = scan::scan_only(roots, selection.paths.clone());
    if !naming::are_settled(&scan.sources, cache) {
        scan.sources = find(roots, cache).sources;
        scan.sources.retain(|source| selection.contains(source));
    }
    scan
}

/// Leaves the sources that a pass must open, newest first.
pub fn keep_pending(sources: &mut Vec<Source>, cache: &Cache, options: &PushOptions) {
    sources.retain(|source| {
        source.size > 0 && options.since.is_none_or(|since| source.modified >= since) && !cache.is_pushed(source)
    });
    sources.shrink_to_fit();
    sort_newest_first(sources);
}

/// Equal times are ordered by path, so that in a copy whose times were lost a project's files compress together.
fn sort_newest_first(sources: &mut [Source]) {
    sources
        .sort_unstable_by(|a, b| b.modified.cmp(&a.modified).then_with(|| a.path.as_os_str().cmp(b.path.as_os_str())));
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::scan::tests::write;

    #[test]
    fn only_the_chosen_files_and_folders_are_pending_newest_first() {
        let home = tempfile::tempdir().unwrap();
        let at = |path: &str| home.path().join(".claude/projects").join(path);
        for path in ["p/s1.jsonl", "p/s1/subagents/agent-a.jsonl", "p/s2.jsonl", "../../outside/s3.jsonl"] {
            write(at(path), "{}\n");
        }
        // A walk that came by here would report it.
        symlink("knot.jsonl", at("p/knot.jsonl")).unwrap();
        symlink(at(".."), home.path().join("link")).unwrap();
        std::fs::File::open(at("p/s1.jsonl")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        let mut cache = Cache::default();
        let only = ["p/../p/s1.jsonl", "../../link/projects/p/s1", "gone.jsonl", "../../outside/s3.jsonl"].map(at);
        let mut scan = find_only(&Roots::of_home_copy(home.path()), &only, &mut cache);
        keep_pending(&mut scan.sources, &cache, &PushOptions::default());
        let names: Vec<_> = scan.sources.iter().map(|source| source.name.as_str()).collect();
        assert_eq!((names, scan.problems), (vec!["claude/s1/agent-a", "claude/s1"], vec![]));
    }

    #[test]
    fn a_chosen_namesake_is_named_as_in_a_whole_pass() {
        let home = tempfile::tempdir().unwrap();
        let (roots, mut cache) = (Roots::of_home_copy(home.path()), Cache::default());
        let [first, newcomer] = ["a", "b"].map(|folder| home.path().join(format!(".claude/projects/{folder}/s.jsonl")));
        write(&first, "{}\n");
        let found = find(&roots, &mut cache).sources;
        cache.record(&found[0]);
        write(&newcomer, "{}\n");
        let found = find_only(&roots, &[newcomer], &mut cache).sources;
        assert!(matches!(&found[..], [only] if only.name.starts_with("claude/s~")), "{found:?}");
    }
}
