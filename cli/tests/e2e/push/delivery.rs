//! Pushes over a line that is slow, narrow, lossy or dead.

use std::fs::File;
use std::time::Duration;

use super::{push, texts};
use crate::support::{Gateway, Treatment};
use crate::support::{Machine, Signal, TestHub, Transcript, assert_contains, eventually, uuid};

struct Line<'a> {
    hub: &'a TestHub,
    gateway: Gateway,
    laptop: Machine,
}

impl<'a> Line<'a> {
    fn to(hub: &'a TestHub) -> Self {
        let (gateway, mut laptop) = (Gateway::before(hub.address()), hub.machine("laptop"));
        laptop.set("RELIC_URL", &gateway.url);
        Self { hub, gateway, laptop }
    }
}

#[test]
fn every_row_arrives_once() {
    let hub = TestHub::start();
    nothing_new_is_one_request(Line::to(&hub));
    a_dry_run_sends_no_rows_and_a_push_no_secrets(Line::to(&hub));
    a_busy_hub_is_given_the_pause_it_asks_for(Line::to(&hub));
    a_full_disk_or_a_lost_answer_loses_nothing(Line::to(&hub));
    a_conflict_goes_on_from_the_hubs_cursor(Line::to(&hub));
    batches_and_chunks_shrink_to_fit(Line::to(&hub));
    a_second_push_waits_for_the_lock(Line::to(&hub));
}

fn nothing_new_is_one_request(Line { gateway, laptop, .. }: Line) {
    laptop.write(Transcript::claude(&uuid(1)).user("one"));
    // A file that was written a moment ago is looked at once more.
    eventually("a pass that opens nothing", || (laptop.json(&["push"])["files_opened"] == 0).then_some(()));
    gateway.take_requests();
    assert_contains(&laptop.ok(&["push"]).stdout, "Nothing new in 1 transcript");
    let requests = gateway.take_requests();
    assert!(matches!(&requests[..], [hello] if hello.body.len() < 300), "{requests:?}");
}

fn a_dry_run_sends_no_rows_and_a_push_no_secrets(Line { hub, gateway, laptop }: Line) {
    laptop.write_config("[redact]\npatterns = ['ACME-[0-9]+']\n");
    let mut transcript = Transcript::claude(&uuid(2));
    laptop.write(transcript.branch("ACME-1").user("one"));
    push(&laptop);
    laptop.write(transcript.user("ticket ACME-2"));
    assert_eq!(laptop.json(&["push", "--dry-run"])["rows_added"], 0);
    assert_eq!(texts(hub, &uuid(2)), ["one"]);

    assert_eq!(push(&laptop)["rows_added"], 1);
    assert!(texts(hub, &uuid(2))[1].starts_with("ticket [REDACTED:"));
    let requests = gateway.take_requests();
    assert_eq!(requests.iter().filter(|request| request.is_batch()).count(), 2);
    assert!(requests.iter().all(|request| !request.body.contains("ACME-")));

    laptop.write(Transcript::codex(&uuid(3)).user("unsent"));
    assert_eq!(laptop.json(&["push", "--dry-run", "--since", "1d"])["rows_added"], 0);
    assert!(gateway.take_requests().iter().all(|request| !request.body.contains("unsent")));
}

fn a_busy_hub_is_given_the_pause_it_asks_for(Line { gateway, laptop, .. }: Line) {
    laptop.write(Transcript::claude(&uuid(4)).user("one"));
    let mut refusals = vec![429, 503];
    gateway.treat_batches(move |_| refusals.pop().map_or(Treatment::Forward, Treatment::Answer));
    assert_eq!(push(&laptop)["rows_added"], 1);
    let batches: Vec<_> = gateway.take_requests().into_iter().filter(|request| request.is_batch()).collect();
    assert_eq!(batches.len(), 3);
    assert!(batches[2].arrived - batches[0].arrived >= Duration::from_secs(2));
}

fn a_full_disk_or_a_lost_answer_loses_nothing(Line { hub, gateway, laptop }: Line) {
    laptop.write(Transcript::claude(&uuid(5)).user("one"));
    gateway.treat_next_batch(Treatment::Answer(507));
    assert_contains(&laptop.fails(1, &["push"]), "disk is nearly full");
    gateway.treat_next_batch(Treatment::LoseAnswer);
    assert_contains(&laptop.fails(1, &["push"]), "cannot reach the hub");
    assert_eq!(push(&laptop)["bytes_sent"], 0);
    assert_eq!(texts(hub, &uuid(5)), ["one"]);
}

/// `rows` prompts of 50 kB each.
fn bulky(number: u32, rows: usize) -> Transcript {
    let mut transcript = Transcript::claude(&uuid(number));
    for row in 0..rows {
        transcript.user(&format!("{row} {} end", " ".repeat(50_000)));
    }
    transcript
}

fn a_conflict_goes_on_from_the_hubs_cursor(Line { hub, gateway, laptop }: Line) {
    laptop.write(&bulky(6, 120));
    gateway.treat_next_batch(Treatment::Repeat);
    assert_eq!(push(&laptop)["files_postponed"], 0);
    assert_eq!(hub.get(&format!("/sessions/{}?limit=1", uuid(6)))["session"]["rows"]["text"], 120);
}

fn batches_and_chunks_shrink_to_fit(Line { gateway, laptop, .. }: Line) {
    for (number, rows) in [(7, 1), (8, 8), (9, 1), (10, 1)] {
        laptop.write(&bulky(number, rows));
    }
    let limit = |bytes| {
        move |batch: &crate::support::Request| match batch.body.len() > bytes {
            true => Treatment::Answer(413),
            false => Treatment::Forward,
        }
    };
    gateway.treat_batches(limit(120_000));
    assert_eq!(push(&laptop)["rows_added"], 11);

    // One row cannot be divided.
    laptop.write(&bulky(11, 1));
    laptop.write(Transcript::claude(&uuid(12)).user("small"));
    gateway.treat_batches(limit(10_000));
    let outcome = laptop.run(&["push"]);
    assert_eq!(outcome.code, Some(1));
    assert_contains(&outcome.stderr, &format!("{}.jsonl", uuid(11)));
    assert_contains(&outcome.stdout, "1 new");
}

fn a_second_push_waits_for_the_lock(Line { hub, laptop, .. }: Line) {
    push(&laptop);
    laptop.write(Transcript::claude(&uuid(13)).user("one"));
    let lock = File::open(laptop.agent_state().join("push.lock")).unwrap();
    lock.lock().unwrap();
    let mut second = laptop.spawn(&["push"]);
    second.wait_for("Another push is running");
    assert_eq!(hub.try_get(&format!("/sessions/{}", uuid(13))).status, 404);
    lock.unlock().unwrap();
    assert_eq!(second.wait().code, Some(0));
    assert_eq!(texts(hub, &uuid(13)), ["one"]);
}

#[test]
fn an_agent_outlasts_its_hub_and_keeps_to_its_schedule() {
    let mut hub = TestHub::start();
    let (laptop, mut transcript) = (hub.machine("laptop"), Transcript::claude(&uuid(1)));
    hub.stop();
    laptop.write(transcript.user("one"));
    assert_contains(&laptop.fails(1, &["push"]), "cannot reach the hub");
    let mut agent = laptop.spawn(&["agent", "--schedule", "1s"]);
    agent.wait_for("Trying again");

    hub.restart();
    agent.wait_for("Pushed 1 row");
    laptop.write(transcript.user("two").user("three"));
    eventually("the next pass", || (texts(&hub, &uuid(1)).len() == 3).then_some(()));
    // The lock is held only during a pass.
    assert_eq!(push(&laptop)["rows_added"], 0);
    agent.signal(Signal::TERM);
    assert_eq!(agent.wait().code, Some(0));
}
