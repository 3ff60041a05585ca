//! `relic_status`

use std::cmp::Reverse;

use relic_proto::api::Status;
use relic_proto::quote;

use super::{Tool, note_rest};
use crate::api::{Api, Question};
use crate::arguments::Arguments;
use crate::describe::{self, counted};
use crate::reply::{Reply, fullest};

pub const TOOL: Tool = Tool {
    name: "relic_status",
    about: "What the hub holds, and when each machine last pushed. Check it when expected history is missing.",
    parameters: &[],
    default_budget: 2_000,
    run: |api, arguments| Box::pin(run(api, arguments)),
};

async fn run(api: &dyn Api, arguments: &Arguments) -> Result<Reply, String> {
    let mut status: Status = Question::new("/status", Vec::new()).ask(api).await?;
    status.machines.sort_by_key(|machine| Reverse(machine.last_push));
    Ok(fullest(0..=status.machines.len(), arguments.budget, |shown| write(&status, shown)))
}

fn write(status: &Status, shown: usize) -> Reply {
    let mut reply = Reply::default();
    let viewer = status.viewer.as_deref();
    let kinds = status.rows.iter().filter(|(_, count)| **count > 0).map(|(kind, count)| format!(", {count} {kind}"));
    reply.line(format!("{}{}", counted(status.sessions, "session"), kinds.collect::<String>()));
    reply.line(format!("read as {}", viewer.map_or("a guest, who sees what the team shares".into(), describe::name)));
    for machine in &status.machines[..shown] {
        let name = describe::machine(&machine.name, &machine.user, viewer);
        let pushed = machine.last_push.map_or("never".to_owned(), describe::time);
        let problems =
            if machine.problems > 0 { format!(", {}", counted(machine.problems, "problem")) } else { String::new() };
        reply.line(format!("machine {name}: last push {pushed}{problems}"));
    }
    if status.sessions == 0 {
        reply.note("Nothing is here for this reader yet: `relic push` sends a machine's transcripts.");
    }
    if status.index_lag > 0 {
        reply.note(format!("Stored but not yet searchable: {}.", counted(status.index_lag, "row")));
    }
    if let Some(reason) = &status.embedding.reason {
        reply.note(format!("Search by meaning is held up: {}", quote::line(reason, 200)));
    } else if status.embed_lag > 0 {
        reply.note(format!("Not yet found by meaning: {}.", counted(status.embed_lag, "row")));
    }
    if let Some(cause) = &status.paused {
        reply.note(format!("The hub takes no pushes: {}", quote::line(cause, 200)));
    }
    note_rest(&mut reply, status.machines.len() - shown, false, "");
    reply
}
