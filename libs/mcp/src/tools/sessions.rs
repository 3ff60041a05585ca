//! `relic_sessions`

use relic_proto::api::SessionsAnswer;

use super::{Tool, note_cursor, page};
use crate::api::{Api, Question};
use crate::arguments::{Arguments, CURSOR, LIMIT, filter};
use crate::describe;
use crate::reply::Reply;

pub const TOOL: Tool = Tool {
    name: "relic_sessions",
    about: "List past sessions, the last active first.",
    parameters: &[
        filter("project", ""),
        filter("machine", ""),
        filter("user", ""),
        filter("branch", ""),
        filter("harness", "such as claude or codex"),
        filter("session", "List this one and its subagents"),
        filter("since", ""),
        filter("until", ""),
        LIMIT,
        CURSOR,
    ],
    default_budget: 4_000,
    run: |api, arguments| Box::pin(run(api, arguments)),
};

async fn run(api: &dyn Api, arguments: &Arguments) -> Result<Reply, String> {
    let mut question = Question::new("/sessions", arguments.filters());
    question.set("subagents", !arguments.text("session").is_empty());
    let count = |answer: &SessionsAnswer| answer.sessions.len();
    page(api, question, arguments.limit(10), arguments.budget, count, write).await
}

fn write(answer: &SessionsAnswer, shown: usize) -> Reply {
    let mut reply = Reply::default();
    for session in &answer.sessions[..shown] {
        reply.line(describe::session(session, answer.viewer.as_deref()));
        reply.line(format!("  {}", describe::extent(session)));
    }
    if shown == 0 {
        reply.note("No sessions. Try fewer filters; relic_status tells what the hub holds.");
    }
    note_cursor(&mut reply, answer.next_cursor.as_deref());
    reply
}
