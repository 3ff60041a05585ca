//! Repositories that the real git made.

use std::process::Command;

use super::*;
use crate::fixture::Tree;

const TRACKED: [&str; 3] = ["api/CLAUDE.local.md", "api/CLAUDE.md", "docs/ไทย.md"];

fn git(tree: &Tree, line: &str) {
    let mut git = Command::new("git");
    git.current_dir(tree.at("p")).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
    git.env("HOME", tree.at("home")).env("GIT_CONFIG_NOSYSTEM", "1");
    let output = git.args(["-c", "user.name=a", "-c", "user.email=a@example.com"]).args(line.split(' ')).output();
    assert!(output.as_ref().unwrap().status.success(), "{line}: {output:?}");
}

/// Commits [`TRACKED`] after the `setup` commands, and leaves one more file untracked.
fn repository(setup: &[&str]) -> Tree {
    let tree = Tree::new(&[]);
    TRACKED.iter().for_each(|name| tree.write(&format!("p/{name}"), "x"));
    setup.iter().chain(&["add .", "commit -m first"]).for_each(|line| git(&tree, line));
    tree.write("p/api/CLAUDE", "x");
    tree
}

fn tracked(tree: &Tree, root: &str) -> Vec<&'static str> {
    let is_tracked = |name: &&str| is_checked_in(&tree.env(), &tree.at(root).join(name));
    TRACKED.into_iter().chain(["api/CLAUDE", "api"]).filter(is_tracked).collect()
}

#[test]
fn an_index_of_version_4_without_a_hash_is_read() {
    let tree = repository(&["init", "config feature.manyFiles true"]);
    assert_eq!(std::fs::read(tree.at("p/.git/index")).unwrap()[..8], *b"DIRC\0\0\0\x04");
    assert_eq!(tracked(&tree, "p"), TRACKED);
}

#[test]
fn a_split_index_is_read_with_its_shared_part() {
    let tree = repository(&["init", "config splitIndex.maxPercentChange 100"]);
    git(&tree, "update-index --split-index");
    git(&tree, "rm --cached api/CLAUDE.md");
    git(&tree, "add api/CLAUDE");
    assert_eq!(tracked(&tree, "p"), ["api/CLAUDE.local.md", "docs/ไทย.md", "api/CLAUDE"]);
}

#[test]
fn a_sparse_index_tracks_what_is_checked_out() {
    let tree = repository(&["init"]);
    git(&tree, "sparse-checkout set --cone --sparse-index api");
    assert_eq!(tracked(&tree, "p"), TRACKED[..2]);
}

#[test]
fn a_sha256_repository_and_its_worktree_are_read() {
    let tree = repository(&["init --object-format=sha256"]);
    git(&tree, "worktree add ../fix");
    assert_eq!([tracked(&tree, "p"), tracked(&tree, "fix")], [TRACKED; 2]);
    assert_eq!(Checkout::at(&tree.at("fix")).unwrap().main_root(), tree.at("p"));
}

#[test]
fn a_truncated_index_tracks_nothing() {
    let tree = repository(&["init"]);
    let index = std::fs::read(tree.at("p/.git/index")).unwrap();
    for length in [0, 11, 40, 100] {
        tree.write("p/.git/index", &index[..length]);
        assert_eq!(tracked(&tree, "p"), [""; 0], "{length}");
    }
}

#[test]
fn a_mistyped_line_hides_no_remote() {
    let config = GitConfig::parse("[core]\n\t= oops\n[user\n[remote \"origin\"]\n\t!\n\turl = host:shop\n");
    assert_eq!(config.remotes(), [("origin".to_owned(), "host:shop".to_owned())]);
}
