//! `relic_memory`

use relic_proto::api::{
    MemoryDiffAnswer, MemoryFile, MemoryFileAnswer, MemoryFilesAnswer, MemoryVersion, MemoryVersionsAnswer,
};
use relic_proto::memory::short_id;

use super::{Tool, note_cursor, page};
use crate::api::{Api, Question, segment};
use crate::arguments::{Arguments, CURSOR, filter, number, optional};
use crate::describe::{self, counted};
use crate::reply::{Reply, fullest, split_at_character};

const PAGE: usize = 50;

pub const TOOL: Tool = Tool {
    name: "relic_memory",
    about: "Memory files (CLAUDE.md, AGENTS.md, auto memory) from all machines. Lists them, or reads one. To search \
            them, use relic_search with kind=memory.",
    parameters: &[
        optional("id", "A path, or the id of a file, version or hit"),
        optional("view", "log: its versions. diff: how machines differ, or the last change"),
        filter("project", ""),
        filter("machine", ""),
        filter("scope", "user, project, local, auto or memories"),
        number("offset", 0, ""),
        CURSOR,
    ],
    default_budget: 6_000,
    run: |api, arguments| Box::pin(run(api, arguments)),
};

async fn run(api: &dyn Api, arguments: &Arguments) -> Result<Reply, String> {
    let (id, view, budget) = (arguments.text("id"), arguments.text("view").trim(), arguments.budget);
    let about_file = |rest| segment(id).map(|id| Question::new(format!("/memory/{id}{rest}"), arguments.filters()));
    match (id, view) {
        ("", "" | "diff") => {
            let mut question = Question::new("/memory", arguments.filters());
            if view == "diff" {
                question.set("differs", true);
            }
            page(api, question, PAGE, budget, |answer: &MemoryFilesAnswer| answer.files.len(), write_files).await
        }
        ("", "log") => Err("`id` is missing: the file whose versions to list".to_owned()),
        (_, "log") => {
            let count = |answer: &MemoryVersionsAnswer| answer.versions.len();
            page(api, about_file("/versions")?, PAGE, budget, count, write_versions).await
        }
        (_, "") => {
            let MemoryFileAnswer { file, version, viewer } = about_file("")?.ask(api).await?;
            let heading = format!("version {}", version_line(&file, &version, viewer.as_deref()));
            quoted(&file_line(&file, viewer.as_deref()), &heading, &version.content.unwrap_or_default(), arguments)
        }
        (_, "diff") => {
            let MemoryDiffAnswer { file, from, to, diff, viewer } = about_file("/diff")?.ask(api).await?;
            let side =
                |side: Option<_>| side.map_or("no file".into(), |it| version_line(&file, &it, viewer.as_deref()));
            let heading = format!("from {} to {}", side(from), side(to));
            quoted(&file_line(&file, viewer.as_deref()), &heading, &diff, arguments)
        }
        _ => Err(format!("`view` must be log or diff, not `{view:.80}`")),
    }
}

fn file_line(file: &MemoryFile, viewer: Option<&str>) -> String {
    let holder = file.project.as_deref().map_or(file.harness.to_string(), describe::name);
    let state = match &file.current {
        Some(current) => {
            format!("{} on {}", counted(current.lines, "line"), describe::machine(&current.machine, &file.user, viewer))
        }
        None => "deleted".to_owned(),
    };
    let differs = if file.differs { ", not the same on all machines" } else { "" };
    format!(
        "file {} {} ({} file of {holder}) {state}{differs}",
        short_id(file.id),
        describe::path(&file.path),
        file.scope
    )
}

fn version_line(file: &MemoryFile, version: &MemoryVersion, viewer: Option<&str>) -> String {
    let machine = describe::machine(&version.machine, &file.user, viewer);
    let state = match &file.current {
        _ if version.is_deletion() => " (deleted)",
        Some(current) if current.hash == version.hash => " (current)",
        _ => "",
    };
    format!("{} on {machine} {}{state}", short_id(version.id), describe::time(version.modified))
}

fn write_files(answer: &MemoryFilesAnswer, shown: usize) -> Reply {
    let mut reply = Reply::default();
    answer.files[..shown].iter().for_each(|file| reply.line(file_line(file, answer.viewer.as_deref())));
    reply.note(if shown == 0 { "No memory files. Try fewer filters." } else { "Give `id` to read one." });
    note_cursor(&mut reply, answer.next_cursor.as_deref());
    reply
}

fn write_versions(answer: &MemoryVersionsAnswer, shown: usize) -> Reply {
    let (mut reply, viewer) = (Reply::default(), answer.viewer.as_deref());
    reply.line(file_line(&answer.file, viewer));
    for version in &answer.versions[..shown] {
        reply.line(format!("version {}", version_line(&answer.file, version, viewer)));
    }
    note_cursor(&mut reply, answer.next_cursor.as_deref());
    reply
}

/// As much of `text` as fits, from `offset` on.
fn quoted(file: &str, heading: &str, text: &str, arguments: &Arguments) -> Result<Reply, String> {
    let (offset, length) = (arguments.number("offset", 0), text.chars().count());
    if offset > 0 && offset >= length {
        return Err(format!("`offset` is past the end: this text has {length} characters"));
    }
    Ok(fullest(1..=arguments.budget, arguments.budget, |chars| {
        let mut reply = Reply::default();
        reply.line(file);
        if reply.quote(heading, split_at_character(text, offset).1, chars) {
            reply.note(format!("More: repeat with offset={} (of {length})", offset + chars));
        }
        reply
    }))
}
