//! A session as what was said and done, with each call joined to its results. It holds only the starts of texts.

use std::collections::HashMap;

use jiff::Timestamp;
use relic_proto::activity::{Action, Activity};
use relic_proto::api::Excerpt;
use relic_proto::ids::{Key, RowId};
use relic_proto::{Kind, Role, label};
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row};

use super::command::{Command, without_description};
use crate::store::database::Columns;
use crate::store::database::packed::PLAIN_CHARS;
use crate::store::upgrade;

/// Other requests wait for the embedded database's one connection, so each read is short.
const PAGE_ROWS: i64 = 2000;
/// How much of its input tells a call that runs no command from another.
const INPUT_CHARS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Enough to tell what was asked and edited.
    Edits,
    Commands,
}

pub struct Event {
    pub id: RowId,
    pub timestamp: Timestamp,
    pub what: What,
}

pub enum What {
    /// A person's words, a slash command that set the model to work, or a subagent's brief.
    Prompt,
    Answer,
    Summary,
    Interrupted,
    ApiError,
    Call(Box<Call>),
}

pub struct Call {
    /// A script that runs commands counts as [`Action::Shell`].
    pub action: Action,
    /// The command, or another tool's name and input.
    pub text: String,
    pub command: Command,
    pub files: Vec<String>,
    pub model: Option<String>,
    /// Its own result, then those of later polls.
    pub results: Vec<CallResult>,
    pub in_background: bool,
    /// Set by [`super::verdicts::judge`].
    pub verdict: Verdict,
}

pub struct CallResult {
    pub id: RowId,
    pub timestamp: Timestamp,
    pub is_error: Option<bool>,
    pub activity: Activity,
}

#[derive(Default, PartialEq)]
pub enum Verdict {
    /// It was refused, has not finished, or only found nothing.
    #[default]
    Unknown,
    Passed,
    Failed(Excerpt),
}

impl Event {
    pub fn call(&self) -> Option<&Call> {
        if let What::Call(call) = &self.what { Some(call) } else { None }
    }

    /// The files that it changed. An edit that failed or got no result changed none.
    pub fn changed_files(&self) -> &[String] {
        let is_done = |call: &&Call| call.results.last().is_some_and(|result| result.is_error != Some(true));
        self.call().filter(|call| call.action == Action::Edit).filter(is_done).map_or(&[], |call| &call.files)
    }

    pub fn is_prompt(&self) -> bool {
        matches!(self.what, What::Prompt)
    }

    pub fn is_answer(&self) -> bool {
        matches!(self.what, What::Answer)
    }
}

/// The caller has checked that the viewer may read `session`.
pub async fn load(pool: &PgPool, session: i64, detail: Detail) -> sqlx::Result<Vec<Event>> {
    let mut builder = Builder::default();
    let mut position = (i64::MIN, i64::MIN);
    loop {
        let rows = sqlx::query(
            "SELECT session_id, key, seq, timestamp, kind, role, label, tool, call_id, model, is_error, files,
                    action, commands, process, exit_code, refused, CASE WHEN is_upgraded THEN packed_rest END AS packed_rest,
                    CASE WHEN label = 'command' THEN left(text, 80)
                         WHEN is_upgraded THEN text
                         WHEN NOT $4 OR label = 'edit' THEN ''
                         WHEN kind = 'tool_call' THEN left(text, $8)
                         WHEN kind = 'tool_result' AND action IS NULL THEN left(text, $7)
                         ELSE '' END AS text
             FROM rows, LATERAL (
                 SELECT $4 AND kind = 'tool_result' AND action IS NULL AND (is_error OR tool = ANY ($5))) old (is_upgraded)
             WHERE session_id = $1 AND seq >= $2 AND (seq, key) > ($2, $3) AND hidden = 0
               AND kind NOT IN ('thinking', 'memory') AND coalesce(label, '') NOT IN ('recall', 'injected')
             ORDER BY seq, key LIMIT $6",
        )
        .bind(session)
        .bind(position.0)
        .bind(position.1)
        .bind(detail == Detail::Commands)
        .bind(upgrade::POLLING_TOOLS)
        .bind(PAGE_ROWS)
        .bind(PLAIN_CHARS as i32)
        .bind(upgrade::SCRIPT_CHARS as i32)
        .fetch_all(pool)
        .await?;
        for row in &rows {
            builder.add(row)?;
        }
        match rows.last().filter(|_| rows.len() as i64 == PAGE_ROWS) {
            Some(last) => position = (last.try_get("seq")?, last.try_get("key")?),
            None => return Ok(builder.events),
        }
    }
}

#[derive(Default)]
struct Builder {
    events: Vec<Event>,
    /// The event that takes the results of each call id.
    by_call_id: HashMap<String, usize>,
    by_process: HashMap<Key, usize>,
    /// A prompt only if the model speaks next: `/review` is one, and `/theme` is not.
    slash_command: Option<Event>,
}

impl Builder {
    fn add(&mut self, row: &PgRow) -> sqlx::Result<()> {
        let (id, timestamp, head) = (row.row_id()?, row.time("timestamp")?, row.whole_text()?);
        let activity = upgrade::activity(row, &head)?.unwrap_or_default();
        let call_id: Option<String> = row.try_get("call_id")?;
        let what = match (row.named("kind")?, row.try_get::<Option<&str>, _>("label")?) {
            (Kind::Text, _) if row.named::<Role>("role")? == Role::Assistant => What::Answer,
            (Kind::Text, _) => What::Prompt,
            (Kind::Meta, Some(label::SUMMARY | label::RECAP)) => What::Summary,
            (Kind::Meta, Some(label::INTERRUPTED)) => What::Interrupted,
            (Kind::Meta, Some(label::API_ERROR)) => What::ApiError,
            (Kind::Meta, Some(label::COMMAND)) => {
                self.slash_command = head.starts_with('/').then_some(Event { id, timestamp, what: What::Prompt });
                return Ok(());
            }
            (Kind::ToolCall, _) => {
                if let Some(&polled) = activity.process.and_then(|process| self.by_process.get(&process)) {
                    self.by_call_id.extend(call_id.map(|call_id| (call_id, polled)));
                    return Ok(());
                }
                What::Call(Box::new(Call::new(row, activity, &head)?))
            }
            (Kind::ToolResult, _) => {
                let result = CallResult { id, timestamp, is_error: row.try_get("is_error")?, activity };
                self.add_result(call_id, result);
                return Ok(());
            }
            _ => return Ok(()),
        };
        let is_the_model = matches!(what, What::Answer | What::Call(_));
        self.events.extend(self.slash_command.take().filter(|_| is_the_model));
        self.by_call_id.extend(call_id.map(|call_id| (call_id, self.events.len())));
        self.events.push(Event { id, timestamp, what });
        Ok(())
    }

    fn add_result(&mut self, call_id: Option<String>, result: CallResult) {
        let Some(&number) = call_id.and_then(|call_id| self.by_call_id.get(&call_id)) else { return };
        let What::Call(call) = &mut self.events[number].what else { return };
        if let Some(process) = result.activity.process {
            self.by_process.insert(process, number);
            call.in_background = true;
        }
        call.results.push(result);
    }
}

impl Call {
    fn new(row: &PgRow, Activity { action, commands, .. }: Activity, input: &str) -> sqlx::Result<Self> {
        let tool = row.try_get::<Option<&str>, _>("tool")?.unwrap_or_default();
        let files: Vec<String> = row.try_get::<Option<_>, _>("files")?.unwrap_or_default();
        let opaque = |input: &str| (action, format!("{tool} {input}"), Command::opaque(tool, input));
        let (action, text, command) = match (action, commands) {
            (Action::Edit, _) => opaque(&files.join(" ")),
            (Action::Shell, _) => (action, without_description(input).to_owned(), Command::parse(input)),
            (Action::Script, Some(commands)) => {
                let command = Command { hides_status: true, ..Command::parse(&commands) };
                (Action::Shell, commands, command)
            }
            _ if action.runs_commands() => opaque(input),
            _ => opaque(&input.chars().take(INPUT_CHARS).collect::<String>()),
        };
        let model = row.try_get("model")?;
        let (results, verdict) = Default::default();
        Ok(Self { action, text, command, files, model, results, in_background: false, verdict })
    }

    /// Whether it runs a command that does more than look, as `ls` and `cat` do.
    pub fn does_work(&self) -> bool {
        self.action == Action::Shell && !self.command.only_looks
    }
}
