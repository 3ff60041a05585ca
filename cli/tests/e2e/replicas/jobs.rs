//! Background jobs run on one hub at a time, and their work is done once.

use jiff::Timestamp;

use super::{database, plain_pair};
use crate::support::{TestHub, Transcript, column, eventually, sorted, uuid};

const EXPIRING: &str = "deleting sessions past their retention";
const SCRUBBED: &str = "applied new redaction rules";

#[test]
fn retention_and_new_redaction_rules_run_once() {
    let Some(mut hubs) = plain_pair() else { return };
    let example = relic_redact::examples().into_iter().find(|example| example.kind == "npm-token").unwrap();
    let laptop = hubs[0].machine("laptop");
    laptop.write(Transcript::claude(&uuid(1)).at("2020-01-01T00:00:00Z").user("long ago"));
    laptop.push();
    // Switching redaction back on leaves a session as new rules would find it: outdated.
    let mut outdated = Transcript::claude(&uuid(2));
    outdated.at(&Timestamp::now().to_string());
    for (config, text) in [("[redact]\nenabled = false", example.text.as_str()), ("", "and then")] {
        laptop.write_config(config);
        laptop.write(outdated.user(text));
        laptop.ok(&["push"]);
    }

    // Whichever hub begins a job can't finish it before the other has come to it too.
    for hub in &mut hubs {
        hub.stop();
        hub.host.write_config("[hub]\nretention = '365d'");
    }
    let lock = database(&hubs).lock("rows", "EXCLUSIVE");
    hubs.iter_mut().for_each(TestHub::restart);
    let logged = |line: &str| hubs.iter().map(|hub| hub.logs().matches(line).count()).sum::<usize>();
    let has_given_way = |job| logged(&format!("another hub's turn to {job}")) > 0;
    eventually("both hubs", || {
        assert!(logged(EXPIRING) <= 1, "both hubs are deleting");
        (has_given_way("delete expired") && has_given_way("apply new redaction")).then_some(())
    });
    drop(lock);

    let jobs_audited = || {
        let actions = column(&hubs[1].get("/audit")["entries"], "action");
        sorted(actions.into_iter().filter(|action| action != "token.create").collect())
    };
    eventually("the jobs", || (logged(SCRUBBED) > 0 && jobs_audited().len() >= 2).then_some(()));
    assert_eq!([logged(EXPIRING), logged(SCRUBBED)], [1, 1]);
    assert_eq!(jobs_audited(), ["forget", "redact"]);
    for hub in &hubs {
        assert_eq!(column(&hub.all_pages("/sessions", "sessions"), "id"), [uuid(2)]);
        assert!(!hub.dump().contains(&example.secret));
    }
}
