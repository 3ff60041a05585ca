//! What the release stored opens whole: its hub, its export and its agent's state.

use serde_json::{Value, json};

use super::answers::{Answers, assert_holds, remove_fields};
use super::hub_running;
use super::team::{ANSWER, CODEX_PROMPT, MODEL, NOTE, PROMPT, Team};
use crate::support::{TestDatabase, TestHub, column, encode, released_binary, sorted, todays_binary, unpack_samples};

fn upgrade(hub: &mut TestHub) {
    assert_eq!(hub.get("/status")["version"], "0.1.0");
    hub.host.install(&todays_binary());
    hub.restart();
    assert_ne!(hub.get("/status")["version"], "0.1.0");
}

/// Of the fixture's prose, what the embedding endpoint was sent since the last call.
fn embedded_prose(team: &Team) -> Vec<&'static str> {
    let sent = team.endpoint.take_texts().concat();
    [PROMPT, ANSWER, CODEX_PROMPT, NOTE.trim()].into_iter().filter(|text| sent.contains(text)).collect()
}

/// Fills a released hub, lets `reopen` put today's hub in its place, and checks that nothing is lost.
fn assert_survives(reopen: impl FnOnce(&mut Team)) {
    let Some(released) = released_binary() else { return };
    let mut team = Team::start(released, released, released);
    let answers = Answers::of(&team);
    assert_eq!(embedded_prose(&team).len(), 4);

    reopen(&mut team);
    answers.assert_given_by(&team);
    team.assert_whole();
    assert_eq!(embedded_prose(&team), [""; 0], "stored vectors are used, not made again");
}

#[test]
fn a_hub_that_the_release_wrote_opens_whole() {
    assert_survives(|team| upgrade(&mut team.hub));
}

#[test]
fn an_export_that_the_release_wrote_imports_whole() {
    assert_survives(|team| {
        team.laptop.ok(&["export", "hub.zst"]);
        team.hub.stop();
        let (mut host, database) = (team.endpoint.host(MODEL), TestDatabase::create());
        if let Some(database) = &database {
            host.set("RELIC_DATABASE_URL", &database.url);
        }
        host.ok(&["import", team.laptop.home().join("hub.zst").to_str().unwrap()]);
        let token = team.hub.token.clone();
        // The old token is put where a first start would write a new one, so the list of tokens stays as it was.
        host.write_file(host.relic_home().join("admin.token"), token);
        team.hub = TestHub::start_with(host, database, &["hub"]);
    });
}

#[test]
fn todays_agent_goes_on_from_the_released_agents_state() {
    let Some(released) = released_binary() else { return };
    let mut team = Team::start(released, released, released);
    let answers = Answers::of(&team);

    upgrade(&mut team.hub);
    for machine in [&mut team.laptop, &mut team.tower] {
        assert_eq!(machine.install(&todays_binary()).json(&["push", "--wait"])["rows_added"], 0);
    }
    answers.assert_given_by(&team);
    team.assert_appended_lines_arrive();
}

/// Every session with all its rows. Titles and costs are left out, since real sessions have some that are arguable.
fn stored_sessions(hub: &TestHub) -> Value {
    let sessions = hub.all_pages("/sessions?limit=200", "sessions");
    let with_rows = |session: &Value| {
        let [id, harness] = ["id", "harness"].map(|field| encode(session[field].as_str().unwrap()));
        let rows = hub.all_pages(&format!("/sessions/{id}?harness={harness}"), "rows");
        let mut session = session.clone();
        // The release listed a subagent in the folder where it started, and today it is listed with its parent.
        if session["parent"].is_string() {
            remove_fields(&mut session, &["project"]);
        }
        (format!("{harness} {id}"), json!({"session": session, "rows": rows}))
    };
    let mut stored = sessions.as_array().unwrap().iter().map(with_rows).collect();
    remove_fields(&mut stored, &["title", "cost_usd", "unpriced_models"]);
    stored
}

#[test]
fn the_real_samples_survive_an_upgrade_of_hub_and_agent() {
    let Some(released) = released_binary() else { return };
    let mut hub = hub_running(released);
    let mut laptop = hub.machine("laptop");
    let Some(()) = unpack_samples(&laptop) else { return };
    laptop.install(released).push();
    let stored = stored_sessions(&hub);
    assert!(stored.as_object().unwrap().len() > 100);

    upgrade(&mut hub);
    assert_holds(&stored, &stored_sessions(&hub));

    // A better extractor may find other rows, so the measure is a new user's first push of the same files.
    laptop.install(&todays_binary()).push();
    let newcomer_token = hub.token_for("grace", "read,push");
    let mut newcomer = hub.machine_with(&newcomer_token, "tower");
    newcomer.set("CLAUDE_CONFIG_DIR", laptop.claude_dir()).set("CODEX_HOME", laptop.codex_dir()).push();
    let [upgraded, fresh] = [&hub.token, &newcomer_token].map(|token| {
        let get = |path: &str| hub.get_as(Some(token), path).ok();
        let (status, hits) = (get("/status"), get("/search?q=readme&mode=keyword&limit=200&group=session"));
        let found = sorted(column(&hits["hits"], "session"));
        assert!(!found.is_empty());
        json!({"sessions": status["sessions"], "rows": status["rows"], "usage": get("/usage")["total"], "found": found})
    });
    assert_holds(&fresh, &upgraded);
}
