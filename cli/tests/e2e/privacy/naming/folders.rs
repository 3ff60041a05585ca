//! `off` on a folder: all that lies below it, however the system spells it.

use super::{NOTHING_OFF, PROMISE, Pair, assert_lacks};
use crate::support::{Transcript, assert_contains, uuid};

/// Work in a plain folder, a subfolder and a checkout below `clients`, and beside it.
fn with_clients() -> Pair {
    let pair = Pair::new();
    pair.checkout("clients/bank", "acme/bank");
    for (folder, word) in
        [("clients", "top"), ("clients/notes/2026", "sub"), ("clients/bank", "bank"), ("clients2", "open")]
    {
        pair.work(folder, word);
    }
    pair.laptop.push();
    pair
}

fn assert_covers_all_below(spelling: &str) {
    let pair = with_clients();
    let said = pair.share(&[spelling, "off"]);
    for part in ["Closes clients (", "Closes 2026 (", "Closes git.example/acme/bank", "now private"] {
        assert_contains(&said, part);
    }
    assert_eq!(pair.shared(), ["open"]);
    pair.checkout("clients/new", "acme/new");
    for folder in ["clients", "clients/notes/2027", "clients/bank/src", "clients/new"] {
        pair.work(folder, "hidden");
    }
    pair.work("clients2", "open2");
    assert_eq!(pair.sent(), ["bank", "open", "open2", "sub", "top"]);
}

#[test]
fn off_on_a_path_covers_its_subfolders_and_checkouts() {
    assert_covers_all_below("./clients");
}

#[test]
fn off_on_a_folders_name_covers_its_subfolders_and_checkouts() {
    assert_covers_all_below("clients");
}

#[test]
fn off_on_a_glob_of_folders_covers_its_subfolders_and_checkouts() {
    assert_covers_all_below("~/clients/**");
}

#[test]
fn sharing_a_project_below_an_off_folder_says_that_it_stays_off() {
    let pair = with_clients();
    pair.share(&["~/clients", "off"]);
    for spelling in ["acme/bank", "~/clients/bank", "acme/*", "~/clients/*"] {
        let said = pair.share(&[spelling, "team"]);
        assert_contains(&said, &format!("The rule `{}` still keeps work off", pair.at("clients")));
        assert_lacks(&said, "teammates read");
    }
    pair.work("clients/bank", "hidden");
    assert_eq!((pair.sent().len(), pair.shared()), (4, vec!["open".to_owned()]));
}

#[test]
fn sharing_what_this_machine_holds_back_unknown_to_the_hub_says_so() {
    let pair = Pair::new();
    for (folder, remote) in [("clients/bank", "acme/bank"), ("tax", "me/tax")] {
        pair.checkout(folder, remote);
        pair.work(folder, "hidden");
    }
    pair.share(&["~/clients", "off"]);
    pair.laptop.write_config("[sharing]\noff = [\"~/tax\"]\n");
    for folder in ["clients/bank", "tax"] {
        let said = pair.share_in(folder, &[".", "team"]);
        assert_contains(&said, "is still off");
        assert_lacks(&said, "teammates read");
    }
    assert!(pair.sent().is_empty());
}

#[test]
fn another_level_on_a_plain_folder_says_that_those_below_keep_theirs() {
    let pair = with_clients();
    assert_contains(&pair.share(&["~/clients", "private"]), "The projects below it keep their level");
    assert_eq!(pair.shared(), ["bank", "open", "sub"]);
}

#[test]
fn forgetting_a_project_names_the_off_folder_around_it() {
    let pair = with_clients();
    pair.share(&["~/clients/**", "off"]);
    assert_contains(&pair.laptop.ok(&["forget", "--project", "bank", "--dry-run"]).stdout, "~/clients/**");
}

#[test]
fn a_checkout_outside_the_off_folder_keeps_its_level() {
    let pair = with_clients();
    pair.checkout("w/bank", "acme/bank");
    pair.work("w/bank", "outside");
    pair.laptop.push();
    let said = pair.share(&["~/clients/**", "off"]);
    assert_contains(&said, &format!("{} on laptop is off", pair.at("clients/bank")));
    pair.share(&["--default", "private"]);
    pair.work("w/bank", "outside2");
    pair.laptop.push();
    assert_eq!(pair.shared(), ["open", "outside", "outside2"]);
}

#[test]
fn a_stored_session_in_an_off_subfolder_makes_its_checkout_private() {
    let pair = Pair::new();
    pair.checkout("mono", "acme/mono");
    pair.work("mono/secrets", "secret");
    pair.laptop.push();
    let said = pair.share(&["~/*/secrets", "off"]);
    assert_contains(&said, "Closes git.example/acme/mono: from team to private");
    assert_lacks(&said, NOTHING_OFF);
    assert!(pair.shared().is_empty());
    assert_contains(&pair.share(&["--explain", "mono"]), "private: ");
}

#[test]
fn a_glob_turns_off_only_a_part_of_a_checkout() {
    let pair = Pair::new();
    pair.checkout("mono", "acme/mono");
    pair.work("mono/secrets/2026", "hidden");
    pair.work("mono/docs", "docs");
    assert_contains(&pair.share_in("mono", &["./secrets/**", "off"]), PROMISE);
    assert_eq!((pair.sent(), pair.shared()), (vec!["docs".to_owned()], vec!["docs".to_owned()]));
}

#[test]
fn the_project_of_the_home_folder_is_turned_off_alone() {
    let pair = Pair::new();
    pair.work("", "stray");
    pair.work("shop", "shop");
    pair.laptop.push();
    assert_contains(&pair.share(&["home", "off"]), PROMISE);
    pair.work("", "hidden");
    pair.work("shop", "shop2");
    assert_eq!((pair.sent().len(), pair.shared()), (3, vec!["shop".to_owned(), "shop2".to_owned()]));
}

#[test]
fn a_link_and_its_folder_are_one_folder() {
    for (named, worked_in) in
        [("./link", "volume/tax/2026"), ("./volume/tax", "link/2026"), ("~/link/**", "volume/tax")]
    {
        let pair = Pair::new();
        pair.link("link", "volume/tax");
        pair.work(worked_in, "before");
        pair.laptop.push();
        assert_lacks(&pair.share(&[named, "off"]), NOTHING_OFF);
        assert!(pair.shared().is_empty(), "{named}");
        pair.work("link/new", "hidden");
        pair.work("volume/tax/newer", "hidden");
        assert_eq!(pair.sent(), ["before"], "{named}");
    }
}

/// Each is a folder as a rule spells it, and as a Mac's harness recorded it.
const MAC_SPELLINGS: [(&str, &str); 5] = [
    ("/tmp/relic-tax", "/private/tmp/relic-tax/2026"),
    ("/private/var/relic-nda", "/var/relic-nda"),
    ("~/Clients", "HOME/clients/bank"),
    ("~/Erkl\u{e4}rung", "HOME/ERKLA\u{308}RUNG"),
    ("~/w/../diary/", "HOME/./diary"),
];

/// The recorded remote places each session, so only the rule on its folder can hold it back.
fn assert_mac_spellings_meet(turn_off: impl Fn(&Pair, &[&str])) {
    let pair = Pair::new();
    let work = |first: u32, word: &str| {
        for (number, recorded) in
            (first..).zip(MAC_SPELLINGS.map(|(_, recorded)| recorded).into_iter().chain(["/srv/open"]))
        {
            let (id, cwd) = (uuid(number), recorded.replace("HOME/", &pair.at("")));
            let word = if cwd == "/srv/open" { "open" } else { word };
            let mut session = Transcript::codex(&id);
            session.cwd(&cwd).user(&format!("otter {word}"));
            let mut lines: Vec<serde_json::Value> = session.jsonl().lines().map(|line| line.parse().unwrap()).collect();
            lines[0]["payload"]["git"]["repository_url"] = format!("https://git.example/acme/{number}").into();
            pair.laptop.write_file(session.path(), lines.iter().map(|line| format!("{line}\n")).collect::<String>());
        }
    };
    work(100, "before");
    assert_eq!(pair.sent().len(), 6);
    turn_off(&pair, &MAC_SPELLINGS.map(|(rule, _)| rule));
    work(200, "hidden");
    assert_eq!(pair.sent(), ["before", "before", "before", "before", "before", "open", "open"]);
    assert_eq!(pair.shared(), ["open", "open"]);
}

#[test]
fn a_rule_fits_a_folder_in_any_case_and_normal_form_and_under_private() {
    assert_mac_spellings_meet(|pair, rules| rules.iter().for_each(|rule| drop(pair.share(&[rule, "off"]))));
}

#[test]
fn the_config_fits_a_folder_in_any_case_and_normal_form_and_under_private() {
    assert_mac_spellings_meet(|pair, rules| {
        pair.laptop.write_config(format!("[sharing]\noff = {}\n", serde_json::json!(rules)));
    });
}

#[test]
fn the_config_follows_a_link_among_the_folders_that_it_lists() {
    let pair = Pair::new();
    pair.work("clients/notes", "hidden");
    pair.link("clients/bank", "volume/bank");
    pair.work("volume/bank/src", "hidden");
    pair.work("volume/shop", "shop");
    pair.laptop.write_config("[sharing]\noff = [\"~/clients/*\"]\n");
    assert_eq!(pair.sent(), ["shop"]);
}
