//! A wrong clock deletes nothing, and pins no session to the top.

use jiff::{SignedDuration, Timestamp};

use crate::support::{Machine, TestHub, Transcript, assert_contains, column, eventually, uuid};

const RETENTION: &str = "[hub]\nretention = '365d'\n";

fn write_at(machine: &Machine, number: u32, days_ago: i64) {
    let time = Timestamp::now() - SignedDuration::from_hours(24 * days_ago);
    machine.write(Transcript::claude(&uuid(number)).at(&time.to_string()).user("heron"));
}

fn hold_of(hub: &TestHub) -> String {
    eventually("retention to be held", || hub.get("/status")["retention_held"].as_str().map(str::to_owned))
}

#[test]
fn a_start_with_the_clock_years_ahead_erases_nothing() {
    let mut hub = TestHub::start();
    write_at(&hub.host, 1, 1);
    hub.host.push();
    hub.host.write_config(RETENTION);
    let Some(()) = hub.host.skew_clock("+3y") else { return };
    hub.restart();
    assert_contains(&hold_of(&hub), "days past the last time");
    hub.host.mend_clock();
    hub.restart();
    eventually("the hold to end", || hub.get("/status")["retention_held"].is_null().then_some(()));
    assert_eq!(hub.get("/status")["sessions"], 1);
}

#[test]
fn a_run_that_would_remove_far_more_than_usual_waits_for_an_admin() {
    let mut hub = TestHub::start();
    (0..20).for_each(|number| write_at(&hub.host, number, if number == 0 { 1 } else { 400 }));
    hub.host.push();
    hub.host.write_config(RETENTION);
    hub.restart();
    assert_contains(&hold_of(&hub), "19 sessions of 20 would go");
    assert_contains(&hub.host.run(&["doctor"]).stdout, "relic forget --expired");
    assert_contains(&hub.host.fails(1, &["forget", "--expired"]), "19 sessions of 20");
    assert_eq!(hub.get("/status")["sessions"], 20);
    hub.host.ok(&["forget", "--expired", "--yes"]);
    let status = hub.get("/status");
    assert!(status["sessions"] == 1 && status["retention_held"].is_null(), "{status}");
}

fn assert_later_work_is_listed_first(hub: &TestHub) {
    write_at(&hub.host, 2, 0);
    hub.host.push();
    assert_eq!(column(&hub.get("/sessions")["sessions"], "id"), [uuid(2), uuid(1)]);
    assert_eq!(column(&hub.get("/search?q=heron&sort=newest")["hits"], "session"), [uuid(2), uuid(1)]);
}

#[test]
fn a_session_from_the_future_sinks_like_any_other() {
    let hub = TestHub::start();
    write_at(&hub.host, 1, -3650);
    hub.host.push();
    assert_later_work_is_listed_first(&hub);
}

#[test]
fn a_session_that_came_while_the_hubs_own_clock_was_ahead_sinks_too() {
    let mut hub = TestHub::embedded(Machine::new("hub"));
    let Some(()) = hub.host.skew_clock("+10y") else { return };
    hub.restart();
    write_at(&hub.host, 1, -3640);
    hub.host.push();
    hub.host.mend_clock();
    hub.restart();
    assert_later_work_is_listed_first(&hub);
}

#[test]
fn a_start_with_the_clock_behind_leaves_sessions_their_dates() {
    let mut host = Machine::new("hub");
    let Some(()) = host.skew_clock("-400d") else { return };
    let mut hub = TestHub::embedded(host);
    hub.host.mend_clock();
    hub.restart();
    write_at(&hub.host, 1, 7);
    hub.host.push();
    let before = hub.get("/sessions");
    hub.host.skew_clock("-3y").unwrap();
    hub.restart();
    hub.host.mend_clock();
    hub.restart();
    assert_eq!(hub.get("/sessions"), before);
}
