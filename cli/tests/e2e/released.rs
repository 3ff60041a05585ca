//! What release 0.1.0 stored still opens, and what was written against it still works. These run its binary.

mod answers;
mod clients;
mod help;
mod interface;
mod redaction;
mod rereading;
mod schema;
mod settings;
mod storage;
mod team;

use std::path::Path;

use crate::support::{Machine, TestHub};

fn machine_running(binary: &Path) -> Machine {
    let mut machine = Machine::new("laptop");
    machine.install(binary);
    machine
}

fn hub_running(binary: &Path) -> TestHub {
    TestHub::start_on(machine_running(binary), &["hub"])
}
