//! `relic_fix`

use relic_proto::api::{Fix, FixAnswer, Step, StepKind};

use super::{Tool, note_rest};
use crate::api::{Api, Question};
use crate::arguments::{Arguments, LIMIT, filter, required};
use crate::describe::{self, Digest};
use crate::reply::{Reply, fullest, largest};

const MOST_DETAIL: usize = 100;
/// Less tells too little, so further failures give way first.
const USEFUL_DETAIL: usize = 3;
/// What each step of detail adds to an excerpt. It also adds one of the steps that followed.
const CHARS_A_STEP: usize = 60;

pub const TOOL: Tool = Tool {
    name: "relic_fix",
    about: "How was this error fixed before? Earlier failures like it, each with the edits and commands that followed \
            until it passed.",
    parameters: &[required("error", "The error's text, as printed"), filter("project", ""), LIMIT],
    default_budget: 5_000,
    run: |api, arguments| Box::pin(run(api, arguments)),
};

async fn run(api: &dyn Api, arguments: &Arguments) -> Result<Reply, String> {
    let mut question = Question::new("/fix", arguments.filters());
    question.set("error", arguments.text("error")).set("limit", arguments.limit(3));
    let answer: FixAnswer = question.ask(api).await?;
    let shown = largest(1..=answer.fixes.len(), arguments.budget, |shown| write(&answer, shown, USEFUL_DETAIL));
    Ok(fullest(1..=MOST_DETAIL, arguments.budget, |detail| write(&answer, shown, detail)))
}

fn write(answer: &FixAnswer, shown: usize, detail: usize) -> Reply {
    let mut digest = Digest::new(detail * CHARS_A_STEP);
    for fix in &answer.fixes[..shown] {
        digest.reply.line(describe::session(&fix.session, answer.viewer.as_deref()));
        let time = describe::time(fix.failure.error.timestamp);
        digest.reply.line(format!("{time}, {:.0}% alike", fix.likeness * 100.0));
        digest.failure(&fix.failure);
        write_steps(&mut digest, fix, detail);
        match &fix.failure.passed {
            Some(run) if run.text == fix.failure.command.text => {
                digest.reply.line(format!("{} the same command passed", run.row.short()))
            }
            run => digest.optional("passed", run.as_ref()),
        }
        digest.optional("said next", fix.conclusion.as_ref());
    }
    let mut reply = digest.finish();
    if shown == 0 {
        reply.note("No earlier failure is like it. Try its most telling line alone, or relic_search.");
    }
    if answer.fixes[..shown].iter().any(|fix| fix.steps_omitted > 0) {
        reply.note("relic_session with `from` reads every step.");
    }
    note_rest(&mut reply, answer.fixes.len() - shown, answer.more, "raise `limit`");
    reply
}

/// Where not all fit, edits are kept first, and then the latest steps.
fn write_steps(digest: &mut Digest, fix: &Fix, count: usize) {
    let mut kept: Vec<(usize, &Step)> = fix.steps.iter().enumerate().rev().collect();
    kept.sort_by_key(|(_, step)| step.kind != StepKind::Edit || step.failed);
    kept.truncate(count);
    kept.sort_by_key(|(position, _)| *position);
    for (_, step) in &kept {
        let what = match step.kind {
            StepKind::Edit => format!("then edited {}", describe::path(&step.files.join(", "))),
            StepKind::Command => "then ran".to_owned(),
            StepKind::Prompt => "then the user said".to_owned(),
            StepKind::Unlisted(name) => format!("then {}", name.as_str()),
        };
        digest.excerpt(&format!("{what}{}", if step.failed { " (failed)" } else { "" }), &step.excerpt);
    }
    digest.omitted(fix.steps_omitted, fix.steps.len() - kept.len(), "step");
}
