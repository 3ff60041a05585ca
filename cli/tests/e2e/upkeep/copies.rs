//! A machine's state that was copied onto another, as by cloning its disk.

use std::process::Command;

use super::{session, words};
use crate::support::{Machine, TestHub, Transcript, assert_contains, uuid};

fn copy_of(original: &Machine, hub: &TestHub) -> Machine {
    let copy = hub.machine("laptop");
    assert!(Command::new("cp").arg("-a").args([original.relic_home(), copy.relic_home()]).status().unwrap().success());
    copy
}

#[test]
fn the_copy_takes_an_id_of_its_own_and_neither_hides_the_others_turns() {
    let hub = TestHub::start();
    let original = hub.machine("laptop");
    original.write(&session(1, "shared"));
    original.push();
    let copy = copy_of(&original, &hub);
    original.write(session(1, "shared").user("and").assistant("heron original"));
    copy.write(session(1, "shared").title("a copy").user("or").user("else").assistant("heron copy"));
    original.push();
    assert_contains(&copy.push().stderr, "takes a new id");
    assert!([&original, &copy].iter().all(|machine| !machine.push().stderr.contains("new id")));
    assert_eq!(words(&hub), ["copy", "original", "shared"]);
    assert_eq!(hub.get("/status")["machines"].as_array().unwrap().len(), 2);
}

#[test]
fn the_copy_keeps_off_the_folders_that_the_original_does() {
    let hub = TestHub::start();
    let original = hub.machine("laptop");
    let (tax, shop) = (original.folder("tax/2026"), original.folder("shop"));
    original.ok(&["share", &original.folder("tax"), "off"]);
    original.push();
    let copy = copy_of(&original, &hub);
    original.push();
    copy.write(Transcript::claude(&uuid(1)).cwd(&tax).user("heron hidden"));
    copy.write(Transcript::claude(&uuid(2)).cwd(&shop).user("heron open"));
    assert_contains(&copy.push().stderr, "takes a new id");
    assert_eq!(words(&hub), ["open"]);
}
