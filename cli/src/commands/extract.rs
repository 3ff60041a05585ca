//! `relic extract`: what a push would send for one file.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::ensure;
use relic_proto::Harness;
use relic_proto::ids::Key;
use relic_proto::sync::{Chunk, NewRow, Problem, Reply, SessionPart};
use serde::Serialize;

use crate::settings::Settings;
use crate::{output, progress};

#[derive(clap::Args)]
#[command(after_help = "Each line has a `type`: session, row, usage (one a model reply) or problem.\n\
    A session's line comes before its rows, and again if more is learnt of it.")]
pub struct Args {
    /// A harness's transcript, plain or .zst, or its database
    file: PathBuf,
    /// The output is always NDJSON
    #[arg(long, hide = true)]
    json: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Line<'a> {
    Row {
        session: &'a str,
        #[serde(flatten)]
        row: &'a NewRow,
        /// A row leaves it out when false.
        #[serde(skip_serializing_if = "Option::is_none")]
        truncated: Option<bool>,
    },
    Usage {
        session: &'a str,
        #[serde(flatten)]
        reply: &'a Reply,
        cache_write: u64,
    },
    Problem(Problem),
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let config = settings.agent_config()?;
    tokio::task::spawn_blocking(move || {
        let mut printer = Printer::default();
        relic_agent::extract_file(&args.file, &config, |chunk| printer.chunk(chunk))?;
        printer.finish(&args.file)
    })
    .await?
}

/// Merges what chunks repeat, as the hub does.
#[derive(Default)]
struct Printer {
    /// The last line of each session.
    sessions: HashMap<String, Key>,
    /// A reply is written several times as it streams, so usage comes last.
    replies: Vec<(String, Reply)>,
    reply_places: HashMap<Key, usize>,
    problems: BTreeMap<String, u32>,
}

impl Printer {
    fn chunk(&mut self, chunk: Chunk) -> anyhow::Result<()> {
        for mut part in chunk.sessions {
            let (rows, replies) = (std::mem::take(&mut part.rows), std::mem::take(&mut part.replies));
            self.session(&part, chunk.harness)?;
            for row in &rows {
                output::print_json(&Line::Row {
                    session: &part.id,
                    row,
                    truncated: (!row.truncated).then_some(false),
                })?;
            }
            replies.into_iter().for_each(|reply| self.reply(&part.id, reply));
        }
        for problem in chunk.problems {
            *self.problems.entry(problem.message).or_default() += problem.count;
        }
        Ok(())
    }

    fn session(&mut self, part: &SessionPart, harness: Harness) -> anyhow::Result<()> {
        let line = serde_json::json!({
            "type": "session",
            "id": part.id,
            "harness": harness,
            "parent": part.parent,
            "spawned_by": part.spawned_by,
            "forked_from": part.forked_from,
            "title": part.title,
            "project": part.project.as_ref().map(|project| &project.name),
            "cwd": part.cwd,
            "branch": part.branch,
        });
        let key = Key::of(&[line.to_string().as_bytes()]);
        if self.sessions.insert(part.id.clone(), key) == Some(key) { Ok(()) } else { output::print_json(&line) }
    }

    fn reply(&mut self, session: &str, reply: Reply) {
        let place = *self.reply_places.entry(reply.key).or_insert(self.replies.len());
        match self.replies.get_mut(place) {
            Some((_, kept)) if reply.output >= kept.output => *kept = reply,
            Some(_) => {}
            None => self.replies.push((session.to_owned(), reply)),
        }
    }

    fn finish(self, file: &Path) -> anyhow::Result<()> {
        for (session, reply) in &self.replies {
            let cache_write = reply.cache_write_5m.saturating_add(reply.cache_write_1h);
            output::print_json(&Line::Usage { session, reply, cache_write })?;
        }
        for (message, count) in &self.problems {
            output::print_json(&Line::Problem(Problem { message: message.clone(), count: *count }))?;
        }
        let file = file.display();
        progress::note_some(self.problems.keys().map(|message| format!("{file}: {message}")));
        if self.sessions.is_empty() {
            ensure!(self.problems.is_empty(), "cannot read {file}: a transcript has one JSON object on each line");
            output::note(format!("{file} holds no conversation."));
        }
        Ok(())
    }
}
