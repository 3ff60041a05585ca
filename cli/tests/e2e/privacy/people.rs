//! Invitations, the last admin token, and the audit log's wording.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Answer, Machine, TestHub, Transcript, assert_contains, column, released_binary, todays_binary, uuid,
};

const PEOPLE: &str = "/ui/settings/people";
const URL_FIELD: &str = "url=https://hub.example";

fn invite(hub: &TestHub, user: &str) -> Value {
    hub.post("/invites", &json!({"user": user, "url": "https://hub.example"}))
}

fn join(hub: &TestHub, invite: &Value) -> Answer {
    hub.post_as(invite["code"].as_str(), "/join", &json!({"machine": "laptop"}))
}

fn id(item: &Value) -> &str {
    item["id"].as_str().unwrap()
}

fn open(hub: &TestHub) -> Vec<String> {
    column(&hub.get("/invites")["invites"], "user")
}

fn submit(hub: &TestHub, path: &str, fields: &str) -> Answer {
    Answer::of(hub.request(Method::POST, path, Some(&hub.token)).body(fields.to_owned()))
}

/// The hidden fields of a page, as its form would send them.
fn hidden_fields(page: &str) -> String {
    let field = |input: &str| input.split_once("\">").unwrap().0.replace("\" value=\"", "=");
    page.split("type=\"hidden\" name=\"").skip(1).map(field).collect::<Vec<_>>().join("&")
}

#[test]
fn an_open_invitation_is_listed_until_it_is_used() {
    let hub = TestHub::start();
    let made = invite(&hub, "grace");
    let listed = hub.host.ok(&["invite", "--list"]).stdout;
    assert_eq!(
        listed.lines().nth(1).unwrap().split_whitespace().take(4).collect::<Vec<_>>(),
        [id(&made), "grace", "new", "ada"]
    );
    assert!(!listed.contains("relicinv_"));
    join(&hub, &made).ok();
    assert_contains(&hub.host.ok(&["invite", "--list"]).stderr, "No invitation is open");
}

#[test]
fn a_withdrawn_invitation_lets_nobody_in() {
    let hub = TestHub::start();
    let (withdrawn, kept) = (invite(&hub, "grace"), invite(&hub, "tom"));
    assert_contains(&hub.host.ok(&["invite", "--withdraw", id(&withdrawn)]).stderr, "for grace is withdrawn");
    join(&hub, &withdrawn).error(401);
    join(&hub, &kept).ok();
    assert_contains(&hub.host.fails(1, &["invite", "--withdraw", id(&kept)]), "no open invitation");
}

#[test]
fn a_person_sees_and_withdraws_only_the_invitations_into_their_own_account() {
    let hub = TestHub::start();
    let grace = hub.machine_of("grace", "laptop");
    let (hers, other) = (invite(&hub, "grace"), invite(&hub, "tom"));
    assert_eq!(column(&grace.json(&["invite", "--list"])["invites"], "id"), [id(&hers)]);
    grace.fails(1, &["invite", "--withdraw", id(&other)]);
    grace.ok(&["invite", "--withdraw", id(&hers)]);
    assert_eq!(open(&hub), ["tom"]);
}

#[test]
fn the_dashboard_lists_and_withdraws_invitations() {
    let hub = TestHub::start();
    let made = invite(&hub, "grace");
    let action = format!("/ui/settings/invites/{}/withdraw", id(&made));
    assert_contains(&hub.try_get(PEOPLE).text, &action);
    let next = submit(&hub, &action, "").headers["location"].to_str().unwrap().to_owned();
    assert_contains(&hub.try_get(&next).text, "no longer works");
    join(&hub, &made).error(401);
}

#[test]
fn invitations_end_with_the_persons_last_token() {
    let hub = TestHub::start();
    let codes = [(); 4].map(|()| invite(&hub, "grace"));
    let revoke = |token: Value| hub.host.ok(&["token", "revoke", id(&token)]);
    let (first, second) = (join(&hub, &codes[0]).ok(), join(&hub, &codes[1]).ok());
    revoke(first);
    assert_eq!(open(&hub).len(), 2);
    revoke(second);
    join(&hub, &codes[2]).error(401);
    join(&hub, &invite(&hub, "grace")).ok();
}

#[test]
fn an_upgrade_ends_the_invitations_of_a_person_who_was_removed() {
    let Some(released) = released_binary() else { return };
    let mut host = Machine::new("hub");
    host.install(released);
    let mut hub = TestHub::start_on(host, &["hub"]);
    let (used, left) = (invite(&hub, "grace"), invite(&hub, "grace"));
    hub.host.ok(&["token", "revoke", id(&join(&hub, &used).ok())]);
    let afterwards = invite(&hub, "grace");
    hub.host.install(&todays_binary());
    hub.restart();
    join(&hub, &left).error(401);
    join(&hub, &afterwards).ok();
}

#[test]
fn reloading_the_page_makes_no_second_code() {
    let hub = TestHub::start();
    let fields = format!("{}&user=grace&{URL_FIELD}", hidden_fields(&hub.try_get(PEOPLE).text));
    assert_contains(&submit(&hub, PEOPLE, &fields).text, "relicinv_");
    let reloaded = submit(&hub, PEOPLE, &fields);
    assert!(reloaded.status == 409 && !reloaded.text.contains("relicinv_"), "{}", reloaded.text);
    assert_eq!(open(&hub), ["grace"]);

    hub.host.ok(&["invite", "--withdraw", id(&hub.get("/invites")["invites"][0])]);
    assert_eq!((submit(&hub, PEOPLE, &fields).status, open(&hub).len()), (409, 0));
}

#[test]
fn inviting_a_name_that_exists_says_that_it_hands_over_the_account() {
    let hub = TestHub::start();
    hub.token_for("grace", "read");
    let said = |user| hub.host.ok(&["invite", "--url", &hub.url, "--user", user]).stderr;
    assert_contains(&said("grace"), "grace already has an account here, and this hands it over");
    assert!(!said("tom").contains("hands it over"));
}

#[test]
fn the_dashboard_asks_before_it_hands_over_an_account() {
    let hub = TestHub::start();
    hub.token_for("grace", "read");
    let question = submit(&hub, PEOPLE, &format!("user=grace&{URL_FIELD}")).text;
    assert_contains(&question, "hands it over");
    assert!(open(&hub).is_empty() && !question.contains("relicinv_"));
    assert_contains(&submit(&hub, PEOPLE, &hidden_fields(&question)).text, "relicinv_");
}

#[test]
fn revoking_the_last_admin_token_says_how_to_get_back_in() {
    let mut hub = TestHub::start();
    let other = hub.post("/tokens", &json!({"user": "grace", "scopes": ["read", "admin"]}));
    let grace = hub.machine_with(other["token"].as_str().unwrap(), "laptop");
    let first = hub.get("/tokens")["tokens"][0].take();
    assert!(!grace.ok(&["token", "revoke", id(&first)]).stderr.contains("last admin"));

    let question = hub.get_as(other["token"].as_str(), &format!("/ui/settings/tokens/{}/revoke", id(&other))).text;
    for said in [question, grace.ok(&["token", "revoke", id(&other)]).stderr, grace.fails(1, &["status"])] {
        assert_contains(&said, "To get back in, restart the hub");
    }
    hub.restart();
    hub.host.ok(&["audit"]);
}

#[test]
fn audit_entries_read_as_sentences() {
    let hub = TestHub::start();
    let laptop = hub.machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).cwd("/work/shop").user("a heron"));
    laptop.write(Transcript::claude(&uuid(2)).cwd("/work/blog").user("an egret"));
    laptop.push();
    let (used, withdrawn) = (invite(&hub, "grace"), invite(&hub, "tom"));
    let token = join(&hub, &used).ok();
    let commands: &[&[&str]] = &[
        &["invite", "--withdraw", id(&withdrawn)],
        &["token", "revoke", id(&token)],
        &["share", "shop", "team"],
        &["share", "--default", "stats"],
        &["project", "merge", "blog", "shop"],
        &["redact", "--pattern", "egret", "--yes"],
        &["forget", "--session", &uuid(1), "--yes"],
        &["export", "hub.zst"],
    ];
    commands.iter().for_each(|args| drop(laptop.ok(args)));
    let sentences = [
        format!("ada made an invitation for grace: {}.", id(&used)),
        format!("grace joined with the machine laptop, by invitation {}.", id(&used)),
        format!("ada withdrew an invitation for tom: {}.", id(&withdrawn)),
        format!("ada revoked a token of grace: {} (laptop).", id(&token)),
        "ada changed sharing: 1 project to team (shop).".into(),
        "ada changed sharing: new projects start as stats.".into(),
        "ada merged two projects, which are now private.".into(),
        "ada redacted 1 secret in 1 stored row.".into(),
        "ada forgot 1 session and 1 row.".into(),
        "ada exported the whole hub.".into(),
    ];
    for shown in [laptop.ok(&["audit"]).stdout, hub.try_get("/ui/settings/audit").text] {
        sentences.iter().for_each(|sentence| assert_contains(&shown, sentence));
    }
}
