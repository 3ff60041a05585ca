//! What a change lists, removing a rule, `--explain`, and what each level means.

use serde_json::{Value, json};

use super::{Pair, assert_lacks};
use crate::support::assert_contains;

#[test]
fn a_change_lists_what_it_opens_and_what_it_closes() {
    let pair = Pair::new();
    for name in ["bank", "shop", "same"] {
        pair.checkout(name, &format!("acme/{name}"));
        pair.work(name, name);
    }
    pair.laptop.push();
    pair.share(&["bank", "private"]);
    pair.share(&["same", "stats"]);
    let said = pair.share(&["acme/*", "stats"]);
    let changes: Vec<&str> =
        said.lines().filter(|line| line.starts_with("Opens") || line.starts_with("Closes")).collect();
    assert_eq!(
        changes,
        [
            "Opens git.example/acme/bank: from private to stats, 1 session.",
            "Closes git.example/acme/shop: from team to stats, 1 session."
        ]
    );
    assert_lacks(&pair.share(&["acme/*", "stats"]), "Opens");
}

#[test]
fn removing_a_pattern_lists_what_that_opens_even_if_it_was_never_pushed() {
    let pair = Pair::new();
    pair.work("w/old", "old");
    pair.laptop.push();
    pair.share(&["~/w/**", "off"]);
    pair.work("w/new", "new");
    assert_eq!((pair.sent().len(), pair.shared().len()), (1, 0));
    let said = pair.share(&["--remove", "~/w/**"]);
    assert_contains(&said, &format!("Opens old ({}): from off to team, 1 session.", pair.at("w/old")));
    assert_contains(&said, &format!("Opens new ({}): from off to team, 1 session on this machine.", pair.at("w/new")));
    pair.laptop.push();
    assert_eq!(pair.shared(), ["new", "old"]);
    assert_contains(&pair.hub.machine("admins").ok(&["audit"]).stdout, "removed a sharing rule that fitted 1 project");
}

#[test]
fn removing_a_rule_that_is_not_there_is_refused() {
    let pair = Pair::new();
    pair.checkout("bank", "acme/bank");
    pair.work("bank", "bank");
    pair.share(&["bank", "private"]);
    pair.laptop.push();
    for spelling in ["acme/*", "shop", "~/w/**"] {
        assert_contains(&pair.laptop.fails(1, &["share", "--remove", spelling]), "you have no rule for");
    }
    assert!(pair.shared().is_empty());
}

#[test]
fn a_new_default_lists_the_held_work_that_it_lets_go() {
    let pair = Pair::new();
    pair.work("old", "old");
    pair.laptop.push();
    pair.share(&["--default", "off"]);
    pair.work("new", "new");
    assert_eq!((pair.sent(), pair.shared()), (vec!["old".to_owned()], vec!["old".to_owned()]));
    let said = pair.share(&["--default", "private"]);
    assert_contains(&said, "from off to private, 1 session on this machine");
    assert_eq!((pair.sent().len(), pair.shared()), (2, vec!["old".to_owned()]));
}

#[test]
fn a_glob_of_folders_shares_while_the_default_is_off() {
    let pair = Pair::new();
    pair.share(&["--default", "off"]);
    pair.share(&["~/w/**", "team"]);
    for folder in ["w/shop", "other"] {
        pair.checkout(folder, folder);
        pair.work(folder, folder.trim_start_matches("w/"));
    }
    assert_eq!((pair.sent(), pair.shared()), (vec!["shop".to_owned()], vec!["shop".to_owned()]));
}

#[test]
fn a_merge_opens_no_folder_that_a_pattern_closed() {
    let pair = Pair::new();
    for (folder, remote) in [("w/old", "acme/old"), ("new", "acme/new")] {
        pair.checkout(folder, remote);
        pair.work(folder, &remote[5..]);
    }
    pair.share(&["~/w/**", "private"]);
    pair.laptop.push();
    assert_contains(&pair.laptop.ok(&["project", "merge", "old", "new"]).stdout, "Closes git.example/acme/new");
    assert!(pair.shared().is_empty());
}

#[test]
fn explain_names_the_rule_and_agrees_with_a_push() {
    let pair = Pair::new();
    pair.checkout("clients/bank", "acme/bank");
    pair.checkout("shop", "acme/shop");
    let expected = [
        ("clients/bank/src", "off", "rule", json!(pair.at("clients"))),
        ("shop", "stats", "rule", json!("acme/*")),
        ("tax/2026", "off", "config", json!(pair.at("tax"))),
        ("diary", "private", "rule", json!(pair.at("diary"))),
        ("blog", "team", "default", Value::Null),
    ];
    for (number, (folder, ..)) in expected.iter().enumerate() {
        pair.work(folder, &format!("word{number}"));
    }
    pair.share(&["./clients", "off"]);
    pair.share(&["acme/*", "stats"]);
    pair.share(&["diary", "private"]);
    pair.laptop.write_config("[sharing]\noff = [\"~/tax\"]\n");
    let (sent, shared) = (pair.sent(), pair.shared());
    for (number, (folder, level, source, rule)) in expected.into_iter().enumerate() {
        let told = pair.laptop.json(&["share", "--explain", folder]);
        assert_eq!(
            [&told["sharing"], &told["source"], &told["rule"]],
            [&json!(level), &json!(source), &rule],
            "{folder}"
        );
        let word = format!("word{number}");
        assert_eq!(
            (&told["sent"], level == "team"),
            (&json!(sent.contains(&word)), shared.contains(&word)),
            "{folder}"
        );
    }
    let here = pair.share_in("shop", &["--explain"]);
    assert_contains(&here, "git.example/acme/shop, by its remote");
    assert_contains(&here, "the pattern `acme/*` is stats");
    assert_contains(&pair.laptop.fails(1, &["share", "--explain", "nowhere"]), "is not a folder");
}

#[test]
fn an_admin_can_export_a_private_session_and_not_one_that_was_off() {
    let pair = Pair::new();
    pair.work("diary", "exported");
    pair.work("tax", "hidden");
    assert_contains(&pair.share(&["diary", "private"]), "teammates see nothing, though an admin can export it");
    pair.share(&["tax", "off"]);
    pair.laptop.push();
    let admin = pair.hub.machine("admins");
    assert!(super::words(&admin).is_empty());
    admin.ok(&["export", "hub.zst"]);
    let export = zstd::decode_all(std::fs::File::open(admin.home().join("hub.zst")).unwrap()).unwrap();
    let export = String::from_utf8(export).unwrap();
    assert_contains(&export, "otter exported");
    assert_lacks(&export, "otter hidden");
}
