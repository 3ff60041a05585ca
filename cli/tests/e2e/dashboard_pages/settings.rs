//! Each change that the settings pages make.

use reqwest::Method;
use serde_json::json;

use super::{ESCAPED, HOSTILE, assert_lacks, attribute, page, work};
use crate::support::{Answer, Machine, TestHub, assert_contains, column, encode, uuid};

const SHARING: &str = "/ui/settings";
const MACHINES: &str = "/ui/settings/machines";
const FORGET: &str = "/ui/settings/forget";
const PEOPLE: &str = "/ui/settings/people";

/// The page that a form leads to, after any redirect.
#[track_caller]
fn submit(hub: &TestHub, token: &str, path: &str, fields: &[(&str, &str)], status: u16) -> String {
    let body: Vec<String> = fields.iter().map(|(name, value)| format!("{name}={}", encode(value))).collect();
    let answer = Answer::of(hub.request(Method::POST, path, Some(token)).body(body.join("&")));
    if let Some(location) = answer.headers.get("location") {
        return page(hub, token, location.to_str().unwrap(), status);
    }
    assert_eq!(answer.status, status, "{path}: {}", answer.text);
    assert_lacks(&answer.text, &["<img src=x"]);
    answer.text
}

fn hidden(page: &str, name: &str) -> String {
    attribute(page, &format!("type=\"hidden\" name=\"{name}\""), "value=\"")
}

#[test]
fn settings_change_what_the_token_may() {
    let hub = TestHub::start();
    let olga = hub.token_for("olga", "read,push");
    let laptop = hub.machine_with(&olga, "olgas-laptop");
    work(&laptop, 1, HOSTILE, "Read");
    work(&laptop, 2, "secret-plan", "Read");
    (3..50).for_each(|number| work(&laptop, number, &format!("work-{number}"), "Read"));
    laptop.push();

    sharing(&hub, &olga);
    invitations_and_tokens(&hub, &olga);
    forgetting(&hub, &olga, &laptop);
    audit_log(&hub, &olga);
}

fn sharing(hub: &TestHub, olga: &str) {
    let shared = || column(&hub.get("/projects")["projects"], "project");
    let projects_on = |path| page(hub, olga, path, 200).matches("name=\"site\"").count();
    assert_eq!([SHARING, "/ui/settings?page=2", "/ui/settings?find=WORK-4"].map(projects_on), [40, 9, 11]);

    let path = "/ui/settings?find=img";
    let found = page(hub, olga, path, 200);
    assert_contains(&found, &format!("<select name=\"sharing\" aria-label=\"Sharing of {ESCAPED}\""));
    let site = hidden(&found, "site");
    let to_team = [("site", site.as_str()), ("sharing", "team")];
    let reader = hub.token_for("olga", "read");
    assert_contains(&page(hub, &reader, path, 200), "needs a token with the <code>push</code> scope");
    submit(hub, &reader, path, &to_team, 403);
    submit(hub, olga, path, &[("site", &site), ("sharing", "public")], 400);
    assert!(shared().is_empty());
    let saved = submit(hub, olga, path, &to_team, 200);
    assert_eq!((saved.matches(">Saved<").count(), saved.matches("name=\"site\"").count()), (1, 1));
    assert_eq!(shared(), [HOSTILE]);
    assert_contains(&submit(hub, olga, "/ui/settings?level=private", &to_team, 200), "no longer fits");

    assert_contains(&submit(hub, olga, SHARING, &[("pattern", "typo"), ("sharing", "team")], 404), "value=\"typo\"");
    let preview = submit(hub, olga, SHARING, &[("pattern", "work-1?"), ("sharing", "team")], 200);
    let confirmed = [("pattern", "work-1?"), ("sharing", "team"), ("confirm", &hidden(&preview, "confirm"))];
    assert_contains(&submit(hub, olga, SHARING, &confirmed, 200), "work-1?");
    submit(hub, olga, SHARING, &[("default", "true"), ("sharing", "stats")], 200);
    assert_eq!((shared().len(), hub.get_as(Some(olga), "/projects").ok()["default"].take()), (11, json!("stats")));
    assert_lacks(&page(hub, &hub.token, SHARING, 200), &["secret-plan", "work-1", ESCAPED]);
}

fn invitations_and_tokens(hub: &TestHub, olga: &str) {
    let join = |page: &str, machine: &str| {
        let line = attribute(page, "The invitation is ready", "data-copy=\"");
        let code = line.strip_prefix("relic join https://hub.example ").unwrap();
        hub.post_as(Some(code), "/join", &json!({"machine": machine})).ok()
    };
    let url = ("url", "https://hub.example/");
    assert_contains(&submit(hub, olga, MACHINES, &[], 409), "no other machine can reach");
    let own = join(&submit(hub, olga, MACHINES, &[url, ("user", "grace")], 200), HOSTILE);
    submit(hub, olga, PEOPLE, &[url, ("user", "grace")], 403);
    assert_contains(&submit(hub, &hub.token, PEOPLE, &[url, ("user", HOSTILE)], 400), ESCAPED);
    let graces = join(&submit(hub, &hub.token, PEOPLE, &[url, ("user", "grace"), ("expires", "3600")], 200), "graces");
    assert_eq!([&own["user"], &graces["user"]], ["olga", "grace"]);

    let machines = page(hub, olga, MACHINES, 200);
    assert_contains(&machines, "olgas-laptop");
    assert_contains(&machines, ESCAPED);
    assert_lacks(&machines, &["graces", PEOPLE, own["token"].as_str().unwrap()]);
    assert_lacks(&page(hub, &hub.token, MACHINES, 200), &["olgas-laptop", "graces"]);
    assert_contains(&page(hub, &hub.token, PEOPLE, 200), "graces");
    assert_lacks(&page(hub, olga, PEOPLE, 403), &["graces"]);

    let revoke_url =
        |token: &serde_json::Value| format!("/ui/settings/tokens/{}/revoke", token["id"].as_str().unwrap());
    page(hub, olga, &revoke_url(&graces), 404);
    submit(hub, olga, &revoke_url(&graces), &[], 404);
    for (revoker, token) in [(olga, &own), (&hub.token, &graces)] {
        let status = || hub.get_as(token["token"].as_str(), "/status").status;
        assert_contains(&page(hub, revoker, &revoke_url(token), 200), "Revoke this token");
        assert_eq!(status(), 200);
        assert_contains(&submit(hub, revoker, &revoke_url(token), &[], 200), "is revoked");
        assert_eq!(status(), 401);
    }
}

fn forgetting(hub: &TestHub, olga: &str, laptop: &Machine) {
    let sessions = || hub.get_as(Some(olga), "/status").ok()["sessions"].take();
    let confirm = |token: &str, preview: &str, status| {
        let values = ["kind", "name", "plan"].map(|name| (name, hidden(preview, name)));
        submit(hub, token, FORGET, &values.each_ref().map(|(name, value)| (*name, value.as_str())), status)
    };
    let path = format!("{FORGET}?session={}", uuid(1));
    let preview = page(hub, olga, &path, 200);
    assert_contains(&preview, "Forget 1 session and");
    assert_contains(&preview, ESCAPED);
    assert_lacks(&page(hub, &hub.token, &path, 404), &[ESCAPED]);
    assert_contains(&page(hub, &hub.token_for("olga", "read"), &path, 403), "relic open");
    confirm(&hub.token, &preview, 404);
    submit(hub, olga, FORGET, &[("session", &uuid(1))], 400);
    assert_eq!(sessions(), 49);
    assert_contains(&confirm(olga, &preview, 200), "Forgot 1 session and");
    assert_eq!(sessions(), 48);

    let stale = page(hub, olga, &format!("{FORGET}?kind=project&name=secret-plan"), 200);
    work(laptop, 50, "secret-plan", "Read");
    laptop.push();
    let fresh = confirm(olga, &stale, 409);
    assert_contains(&fresh, "Forget 2 sessions and");
    assert_eq!(sessions(), 49);
    confirm(olga, &fresh, 200);
    assert_eq!(sessions(), 47);

    assert_contains(&page(hub, olga, &format!("{FORGET}?before=2020-01-01"), 200), "None of your sessions");
    assert_contains(&page(hub, olga, &format!("{FORGET}?before=soon"), 400), "value=\"soon\"");
    confirm(olga, &page(hub, olga, &format!("{FORGET}?before=1d"), 200), 200);
    assert_eq!(sessions(), 0);
}

fn audit_log(hub: &TestHub, olga: &str) {
    assert_lacks(&page(hub, olga, "/ui/settings/audit", 403), &["made a token"]);
    let whole = page(hub, &hub.token, "/ui/settings/audit", 200);
    for part in ["changed sharing", "made an invitation", "revoked a token", ESCAPED] {
        assert_contains(&whole, part);
    }
    assert_lacks(&whole, &["secret-plan", "relicinv_"]);
    let newest = page(hub, &hub.token, "/ui/settings/audit?limit=3", 200);
    let older = page(hub, &hub.token, &attribute(&newest, "rel=\"next\"", "href=\""), 200);
    assert_eq!([newest, older].map(|page| page.matches("olga forgot ").count()), [3, 0]);
}

#[test]
fn a_guest_is_told_to_sign_in() {
    let hub = TestHub::start_on(Machine::new("hub"), &["hub", "--trust", "127.0.0.0/8"]);
    for path in [SHARING, MACHINES, FORGET, PEOPLE, "/ui/settings/audit"] {
        let answer = hub.get_as(None, path);
        assert_eq!(answer.status, 403, "{path}");
        assert_contains(&answer.text, "This needs a token");
    }
    assert_eq!(hub.get_as(None, "/ui/usage").status, 200);
}
