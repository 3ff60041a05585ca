//! The same in the dashboard, which cannot look at any disk.

use reqwest::Method;

use super::{NOTHING_OFF, Pair, assert_lacks};
use crate::support::{Answer, assert_contains, encode};

const SHARING: &str = "/ui/settings";

#[track_caller]
fn submit(pair: &Pair, fields: &[(&str, &str)], status: u16) -> String {
    let body: Vec<String> = fields.iter().map(|(name, value)| format!("{name}={}", encode(value))).collect();
    let answer = Answer::of(pair.hub.request(Method::POST, SHARING, Some(&pair.olga)).body(body.join("&")));
    assert_eq!(answer.status, status, "{}", answer.text);
    answer.text
}

/// Sends the form of a preview, as its button does.
#[track_caller]
fn confirm(pair: &Pair, preview: &str) -> String {
    let form = preview.split_once("Nothing has changed yet").unwrap_or_else(|| panic!("no preview in {preview}")).1;
    let fields = form.split("type=\"hidden\" name=\"").skip(1).map(|input| {
        let parts: Vec<&str> = input.splitn(4, '"').collect();
        (parts[0], parts[2].replace("&quot;", "\"").replace("&amp;", "&"))
    });
    let fields: Vec<(&str, String)> = fields.collect();
    submit(pair, &fields.iter().map(|(name, value)| (*name, value.as_str())).collect::<Vec<_>>(), 200)
}

fn with_bank() -> Pair {
    let pair = Pair::new();
    pair.checkout("w/ledger", "acme/bank");
    pair.work("w/ledger", "bank");
    pair.work("shop", "shop");
    pair.laptop.push();
    pair
}

#[test]
fn every_spelling_keeps_off_and_can_be_removed() {
    let pair = with_bank();
    let (path, url) = (pair.at("w/ledger/"), "https://git.example/acme/bank.git");
    for (number, pattern) in
        ["~/w/**", "~/W", "~/w/ledger/src", &path, "ledger", "bank.git", url].into_iter().enumerate()
    {
        let page = submit(&pair, &[("pattern", pattern), ("sharing", "off")], 200);
        assert_contains(&page, "Closes git.example/acme/bank: from team to off");
        assert_eq!(pair.shared(), ["shop"], "{pattern}");
        pair.work("w/ledger/src", "later");
        assert_eq!(pair.sent().len(), 2 + number, "{pattern}");

        let preview = submit(&pair, &[("pattern", pattern), ("remove", "true")], 200);
        assert_contains(&preview, "Opens git.example/acme/bank: from off to team");
        assert_eq!(pair.shared(), ["shop"], "{pattern}");
        assert_contains(&confirm(&pair, &preview), "The rule is removed");
        pair.laptop.push();
        assert_eq!(pair.shared().len(), 3 + number, "{pattern}");
    }
}

#[test]
fn a_broken_glob_or_a_relative_path_is_refused_with_its_cause() {
    let pair = Pair::new();
    for (pattern, cause) in [("acme/[", "missing ']'"), (".", "give its path from / or from ~")] {
        let page = submit(&pair, &[("pattern", pattern), ("sharing", "off")], 400);
        assert_contains(&page, cause);
        assert_lacks(&page, "Remove rule");
    }
}

#[test]
fn a_pattern_that_fits_nothing_says_so() {
    let pair = with_bank();
    for pattern in ["~/later/**", "~/tax", "other/*"] {
        assert_contains(&submit(&pair, &[("pattern", pattern), ("sharing", "off")], 200), NOTHING_OFF);
    }
    assert_eq!(pair.hub.get_as(Some(&pair.olga), SHARING).text.matches("Fits no project on the hub").count(), 3);
    pair.work("later/x", "hidden");
    pair.work("tax/2026", "hidden");
    assert_eq!(pair.sent(), ["bank", "shop"]);
}

#[test]
fn a_pattern_opens_only_what_its_preview_showed() {
    let pair = with_bank();
    pair.share(&["*", "private"]);
    let preview = submit(&pair, &[("pattern", "~/w/**"), ("sharing", "team")], 200);
    assert_contains(&preview, "Opens git.example/acme/bank: from private to team, 1 session");
    pair.work("w/diary", "diary");
    pair.laptop.push();
    let second = confirm(&pair, &preview);
    assert_contains(&second, "This opens 2 projects");
    assert!(pair.shared().is_empty());
    assert_contains(&confirm(&pair, &second), "It fits 2 projects");
    assert_eq!(pair.shared(), ["bank", "diary"]);
}

#[test]
fn lifting_a_folders_off_shows_the_projects_below_it_first() {
    let pair = with_bank();
    pair.share(&["~/w", "off"]);
    let mut projects = pair.laptop.json(&["project", "list"])["projects"].take();
    let entry = projects.as_array_mut().unwrap().iter().find(|entry| entry["project"] == "w").unwrap();
    let site = serde_json::json!({"project": "w", "folder": entry["folder"]}).to_string();
    for change in [("sharing", "private"), ("remove", "true")] {
        assert_contains(&submit(&pair, &[("site", &site), change], 200), "Opens git.example/acme/bank");
        assert_eq!(pair.shared(), ["shop"]);
    }
    confirm(&pair, &submit(&pair, &[("site", &site), ("remove", "true")], 200));
    assert_eq!(pair.shared(), ["bank", "shop"]);
}

#[test]
fn a_machine_follows_the_links_in_a_pattern_at_its_next_push() {
    let pair = with_bank();
    pair.link("link", "w");
    submit(&pair, &[("pattern", "~/link/**"), ("sharing", "off")], 200);
    pair.work("w/ledger", "hidden");
    assert_eq!((pair.sent().len(), pair.shared()), (2, vec!["shop".to_owned()]));
}
