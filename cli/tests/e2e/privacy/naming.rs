//! Naming a project in `relic share` and in the commands like it, and what they then say.

mod dashboard;
mod folders;
mod older;
mod rules;

use crate::support::{Machine, Outcome, Process, TestHub, Transcript, assert_contains, column, sorted, uuid};

const PROMISE: &str = "stays on your machines";
const NOTHING_OFF: &str = "keeps nothing off today";

/// Olga, whose new projects are `team`, and Tom, who reads them.
struct Pair {
    hub: TestHub,
    olga: String,
    laptop: Machine,
    tom: Machine,
    sessions: std::cell::Cell<u32>,
}

impl Pair {
    fn new() -> Self {
        Self::on(TestHub::start())
    }

    fn on(hub: TestHub) -> Self {
        let olga = hub.token_for("olga", "read,push");
        let (laptop, tom) = (hub.machine_with(&olga, "laptop"), hub.machine_of("tom", "toms"));
        laptop.ok(&["share", "--default", "team"]);
        Self { hub, olga, laptop, tom, sessions: 0.into() }
    }

    /// The path of `folder` in the laptop's home folder.
    fn at(&self, folder: &str) -> String {
        self.laptop.home().join(folder).display().to_string()
    }

    fn checkout(&self, folder: &str, remote: &str) {
        let config = format!("[remote \"origin\"]\n\turl = git@git.example:{remote}.git\n");
        self.laptop.write_file(format!("{folder}/.git/config"), config);
    }

    fn link(&self, link: &str, target: &str) {
        std::fs::create_dir_all(self.at(target)).unwrap();
        std::os::unix::fs::symlink(self.at(target), self.at(link)).unwrap();
    }

    /// A session in `folder`, which is made if need be.
    fn work(&self, folder: &str, word: &str) {
        std::fs::create_dir_all(self.at(folder)).unwrap();
        self.sessions.set(self.sessions.get() + 1);
        let mut session = Transcript::claude(&uuid(self.sessions.get()));
        self.laptop.write(session.cwd(&self.at(folder)).user(&format!("otter {word}")).reply("done", [5, 1, 0]));
    }

    fn run_in(&self, folder: &str, args: &[&str]) -> Outcome {
        let mut command = self.laptop.command(args);
        command.current_dir(self.at(folder));
        Process::start(command).wait()
    }

    /// What `relic share` prints in `folder`.
    #[track_caller]
    fn share_in(&self, folder: &str, args: &[&str]) -> String {
        let outcome = self.run_in(folder, &[&["share"], args].concat());
        assert_eq!(outcome.code, Some(0), "share {args:?}\n{}{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }

    #[track_caller]
    fn share(&self, args: &[&str]) -> String {
        self.share_in("", args)
    }

    /// The words that the hub holds, after a push.
    fn sent(&self) -> Vec<String> {
        self.laptop.push();
        words(&self.laptop)
    }

    fn shared(&self) -> Vec<String> {
        words(&self.tom)
    }
}

fn words(reader: &Machine) -> Vec<String> {
    let snippets = column(&reader.json(&["search", "otter", "--limit", "100"])["hits"], "snippet");
    sorted(snippets.iter().map(|snippet| snippet.replace("otter ", "")).collect())
}

#[track_caller]
fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "found {part:?} in:\n{text}");
}

/// Turns acme/bank off by each spelling in turn, typed in the folder beside it. Its checkout is `w/ledger`, and
/// `HOME` stands for the home folder. Each must close what is stored and hold back new work in every checkout.
fn assert_each_keeps_off(spellings: &[(&str, &str)]) {
    let pair = Pair::new();
    for (folder, remote) in [("w/ledger", "acme/bank"), ("trees/fix", "acme/bank"), ("w/shop", "acme/shop")] {
        pair.checkout(folder, remote);
    }
    pair.work("w/ledger/src", "before");
    pair.work("w/shop", "shop");
    let mut stored = pair.sent();
    for (number, (folder, spelling)) in spellings.iter().enumerate() {
        let spelling = spelling.replace("HOME/", &pair.at(""));
        let said = pair.share_in(folder, &[&spelling, "off"]);
        assert_contains(&said, "Closes git.example/acme/bank: from team to off");
        assert_contains(&said, PROMISE);
        assert_eq!(pair.shared(), ["shop"], "{spelling}");
        pair.work("w/ledger", &format!("ledger{number}"));
        pair.work("trees/fix", &format!("fix{number}"));
        assert_eq!(pair.sent(), stored, "{spelling}");

        let said = pair.share_in(folder, &["--remove", &spelling]);
        assert_contains(&said, "Opens git.example/acme/bank: from off to team");
        stored = pair.sent();
        assert_eq!((stored.len(), pair.shared()), (4 + 2 * number, stored.clone()), "{spelling}");
    }
}

#[test]
fn a_dot_names_the_project_here() {
    assert_each_keeps_off(&[("w/ledger", "."), ("w/ledger/src", "./"), ("w/ledger/src", "..")]);
}

#[test]
fn a_path_names_the_project_there() {
    let relative = [("w/shop", "../ledger"), ("", "w/ledger"), ("w", "ledger/")];
    assert_each_keeps_off(&[&relative[..], &[("", "HOME/w/ledger/"), ("w", "~/w/shop/../ledger")]].concat());
}

#[test]
fn a_folders_name_names_its_project_where_the_remote_differs() {
    assert_each_keeps_off(&[("", "ledger"), ("w/shop", "Ledger")]);
}

#[test]
fn any_clone_url_names_its_project() {
    let urls = [
        "git@git.example:acme/bank.git",
        "https://olga:pw@git.example/acme/bank/",
        "ssh://git@git.example:22/acme/bank",
    ];
    assert_each_keeps_off(&urls.map(|url| ("", url)));
}

#[test]
fn a_name_may_end_in_dot_git_or_a_slash() {
    assert_each_keeps_off(&[("", "bank.git"), ("", "acme/bank/"), ("", "git.example/acme/bank.git/")]);
}

#[test]
fn every_spelling_shares_too() {
    let pair = Pair::new();
    pair.checkout("w/ledger", "acme/bank");
    pair.work("w/ledger", "bank");
    pair.laptop.push();
    for spelling in [".", "ledger", "bank.git", "https://git.example/acme/bank", "~/w/ledger", "~/w/**"] {
        assert_contains(&pair.share(&["acme/bank", "private"]), "Closes git.example/acme/bank");
        assert!(pair.shared().is_empty());
        assert_contains(&pair.share_in("w/ledger", &[spelling, "team"]), "team: teammates read the sessions");
        assert_eq!(pair.shared(), ["bank"], "{spelling}");
    }
}

#[test]
fn a_project_that_was_never_pushed_is_named_by_its_folder() {
    let pair = Pair::new();
    for (folder, remote) in [("w/ledger", "acme/bank"), ("fix", "acme/bank"), ("w/store", "acme/shop")] {
        pair.checkout(folder, remote);
        pair.work(folder, &remote[5..]);
    }
    let said = pair.share(&["ledger", "off"]);
    assert_contains(&said, "Closes git.example/acme/bank: from team to off, 2 sessions on this machine");
    assert_lacks(&said, NOTHING_OFF);
    pair.share(&["store", "private"]);
    assert_eq!((pair.sent(), pair.shared().len()), (vec!["shop".to_owned()], 0));
    pair.share(&["--remove", "ledger"]);
    assert_eq!(pair.sent(), ["bank", "bank", "shop"]);
}

#[test]
fn a_path_to_a_part_of_a_checkout_does_not_open_all_of_it() {
    let pair = Pair::new();
    pair.checkout("mono", "acme/mono");
    pair.work("mono/docs", "docs");
    pair.share(&["~/mono", "private"]);
    assert_contains(&pair.laptop.fails(1, &["share", "mono/docs", "team"]), "is shared as a whole");
    assert_eq!((pair.sent().len(), pair.shared().len()), (1, 0));
}

#[test]
fn a_broken_glob_is_refused_with_its_cause() {
    let pair = Pair::new();
    for args in [
        &["share", "acme/[", "off"][..],
        &["share", "~/w/[", "team"],
        &["share", "--remove", "~/w/["],
        &["forget", "--project", "acme/[", "--yes"],
        &["project", "merge", "a", "acme/["],
    ] {
        assert_contains(&pair.laptop.fails(1, args), "missing ']'");
    }
    assert_eq!(pair.laptop.json(&["project", "list"])["patterns"], serde_json::json!([]));
}

#[test]
fn a_rule_that_fits_nothing_is_saved_and_says_that_it_keeps_nothing_off() {
    let pair = Pair::new();
    pair.work("shop", "shop");
    for spelling in ["unborn", "client/*", "~/later/**", "~/tax", "https://git.example/acme/vault.git"] {
        let said = pair.share(&[spelling, "off"]);
        assert_contains(&said, NOTHING_OFF);
        assert_lacks(&said, PROMISE);
    }
    pair.checkout("bank", "client/bank");
    pair.checkout("safe", "acme/vault");
    for folder in ["unborn/src", "bank", "later/x", "tax/2026", "safe"] {
        pair.work(folder, "hidden");
    }
    assert_eq!(pair.sent(), ["shop"]);
}

#[test]
fn forget_and_merge_take_every_spelling() {
    let pair = Pair::new();
    pair.checkout("w/ledger", "acme/bank");
    for (folder, word) in [("w/ledger", "bank"), ("notes", "notes"), ("shop", "shop")] {
        pair.work(folder, word);
    }
    pair.laptop.push();
    for spelling in [".", "ledger", "~/w/ledger/", "bank.git", "git@git.example:acme/bank.git"] {
        let preview = pair.run_in("w/ledger", &["forget", "--project", spelling, "--dry-run"]);
        assert_contains(&(preview.stdout.clone() + &preview.stderr), "To forget: 1 session");
        assert_contains(&preview.stdout, "acme/bank");
    }
    let merged = pair.run_in("notes", &["project", "merge", ".", "https://git.example/acme/bank.git"]);
    assert_eq!(merged.code, Some(0), "{}", merged.stderr);
    assert_contains(
        &pair.share(&["notes", "private"]),
        "Closes git.example/acme/bank: from team to private, 2 sessions",
    );
    pair.laptop.ok(&["forget", "--project", "~/w/ledger", "--yes"]);
    assert_eq!(words(&pair.laptop), ["shop"]);
}
