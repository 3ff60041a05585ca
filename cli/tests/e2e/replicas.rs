//! Two hubs on one Postgres server are one hub to whoever uses them.

mod at_once;
mod balancer;
mod jobs;
mod partitions;

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    Machine, Process, Signal, TestDatabase, TestHub, Transcript, USER, assert_contains, column, eventually, sorted,
    uuid,
};

const USERS: [&str; 4] = [USER, "bob", "cyd", "dee"];
const AGENTS: usize = 100;
const PUSHING_AT_THE_KILL: usize = 16;

fn plain_pair() -> Option<[TestHub; 2]> {
    TestHub::pair(|| Machine::new("hub"))
}

fn database(hubs: &[TestHub; 2]) -> &TestDatabase {
    hubs[0].database.as_ref().unwrap()
}

/// 0 for a count that has not begun.
fn metric(hub: &TestHub, name: &str) -> u64 {
    let page = hub.try_get("/metrics").text;
    let value = page.lines().find_map(|line| line.strip_prefix("relic_")?.strip_prefix(name)?.strip_prefix(' '));
    value.map_or(0, |value| value.parse().unwrap())
}

fn batches_answered(hub: &TestHub, status: u16) -> u64 {
    metric(hub, &format!(r#"http_requests_total{{route="/sync/v1/batch",method="POST",status="{status}"}}"#))
}

struct Agent {
    machine: Machine,
    transcript: Transcript,
    texts: Vec<String>,
}

impl Agent {
    fn take_a_turn(&mut self) {
        let text = |role| format!("marker {role} {} of {}", self.texts.len(), &self.transcript.id[..8]);
        let turn = [text("question"), text("answer")];
        self.machine.write(self.transcript.user(&turn[0]).assistant(&turn[1]));
        self.texts.extend(turn);
    }
}

fn start_pushing(agents: &mut [Agent]) -> Vec<Process> {
    agents.iter_mut().for_each(Agent::take_a_turn);
    agents.iter().map(|agent| agent.machine.spawn(&["push"])).collect()
}

#[track_caller]
fn assert_serves_every_row(hub: &TestHub, agents: &[Agent]) {
    let sessions = sorted(column(&hub.all_pages("/sessions", "sessions"), "id"));
    assert_eq!(sessions, agents.iter().map(|agent| agent.transcript.id.clone()).collect::<Vec<_>>());
    let mut ids = Vec::new();
    for agent in agents {
        let rows = hub.get(&format!("/sessions/{}", agent.transcript.id))["rows"].take();
        assert_eq!(column(&rows, "text"), agent.texts);
        ids.extend(column(&rows, "id"));
    }
    assert_eq!(hub.get("/usage")["total"]["replies"], ids.len() / 2);
    hub.wait_for_index();
    assert_eq!(sorted(column(&hub.all_pages("/search?q=marker&limit=200", "hits"), "id")), sorted(ids));
}

#[test]
fn a_hundred_agents_push_through_both_and_killing_one_loses_nothing() {
    let Some(mut hubs) = plain_pair() else { return };
    // Their start made one admin, with a token for each hub that works on the other.
    assert_eq!(column(&hubs[0].get_as(Some(&hubs[1].token), "/tokens").ok()["tokens"], "user"), [USER; 2]);
    hubs[1].get_as(Some(&hubs[0].token), "/status").ok();

    let tokens = USERS.map(|user| hubs[0].token_for(user, "read,push"));
    for token in &tokens {
        hubs[1].post_as(Some(token), "/sharing", &json!({"default": true, "sharing": "team"})).ok();
    }
    let agent = |number: usize| Agent {
        machine: hubs[number % 2].machine_with(&tokens[number / 2 % USERS.len()], &format!("laptop-{number}")),
        transcript: Transcript::claude(&uuid(number as u32)),
        texts: Vec::new(),
    };
    let mut agents: Vec<Agent> = (0..AGENTS).map(agent).collect();

    // Nothing commits until every agent has begun and both hubs have had to turn some away.
    let lock = database(&hubs).lock("sources", "EXCLUSIVE");
    let pushes = start_pushing(&mut agents);
    eventually("every agent", || {
        let cursors = r#"http_requests_total{route="/sync/v1/cursors",method="POST",status="200"}"#;
        let is_full = |hub| metric(hub, cursors) >= AGENTS as u64 / 2 && batches_answered(hub, 429) > 0;
        hubs.iter().all(is_full).then_some(())
    });
    drop(lock);
    for mut push in pushes {
        assert_eq!(push.wait().code, Some(0), "{}", push.output());
    }
    for hub in &hubs {
        assert_eq!(metric(hub, "rows_ingested_total"), AGENTS as u64, "each stored half of the rows");
        assert_serves_every_row(hub, &agents);
    }

    // The second hub dies with its transactions open, among the first one's.
    let mut lock = database(&hubs).lock("sources", "EXCLUSIVE");
    let pushes = start_pushing(&mut agents[..PUSHING_AT_THE_KILL]);
    eventually("full slots", || hubs.iter().all(|hub| metric(hub, "push_slots_free") == 0).then_some(()));
    lock.wait_until_it_holds_someone_up();
    hubs[1].kill();
    drop(lock);
    for (number, (mut push, agent)) in pushes.into_iter().zip(&mut agents).enumerate() {
        assert_eq!(push.wait().code, Some(number as i32 % 2), "{}", push.output());
        if number % 2 == 1 {
            assert_eq!(agent.machine.set("RELIC_URL", &hubs[0].url).json(&["push"])["rows_added"], 2);
        }
    }
    assert_serves_every_row(&hubs[0], &agents);
    hubs[1].restart();
    assert_serves_every_row(&hubs[1], &agents);
}

#[test]
fn a_hub_that_hangs_in_a_transaction_does_not_hold_the_other_up_for_good() {
    let Some(mut hubs) = plain_pair() else { return };
    let (laptop, desktop) = (hubs[0].machine("laptop"), hubs[1].machine("desktop"));
    laptop.write(Transcript::claude(&uuid(1)).user("heron"));
    desktop.write(Transcript::claude(&uuid(2)).user("heron"));

    let mut lock = database(&hubs).lock("sources", "EXCLUSIVE");
    let mut held_up = laptop.spawn(&["push"]);
    lock.wait_until_it_holds_someone_up();
    hubs[0].process.signal(Signal::STOP);
    drop(lock);
    desktop.push();
    assert_eq!(column(&hubs[1].hits("heron"), "session"), [uuid(2)]);

    hubs[0].process.signal(Signal::CONT);
    held_up.wait();
    laptop.push();
    for hub in &hubs {
        hub.wait_for_index();
        assert_eq!(sessions_found(&hub.hits("heron")), [1, 2].map(uuid));
    }
}

#[test]
fn a_hub_without_an_index_is_not_ready_while_another_is() {
    let Some(mut hubs) = plain_pair() else { return };
    let laptop = hubs[0].machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).user("heron"));
    laptop.push();
    hubs[1].stop();
    fs::remove_dir_all(hubs[1].data_dir().join("index")).unwrap();

    let lock = database(&hubs).lock("rows", "ACCESS EXCLUSIVE");
    hubs[1].restart();
    let readiness = |hub: &TestHub| hub.get_as(None, "/readyz");
    assert_contains(&readiness(&hubs[1]).error(503), "building its search index");
    readiness(&hubs[0]).ok();
    // Alone, it is better than none.
    hubs[0].kill();
    eventually("the last hub to be ready", || (readiness(&hubs[1]).status == 200).then_some(()));
    hubs[0].restart();
    drop(lock);
    eventually("the new index", || (readiness(&hubs[1]).status == 200).then_some(()));
    assert_eq!(sessions_found(&hubs[1].hits("heron")), [uuid(1)]);
}

fn sessions_found(hits: &Value) -> Vec<String> {
    sorted(column(hits, "session"))
}
