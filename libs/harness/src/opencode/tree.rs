//! The JSON files of OpenCode before 1.2: `storage/session/PROJECT/SESSION.json`, `storage/message/SESSION/MESSAGE.json`
//! and `storage/part/MESSAGE/PART.json`. The session's file stands for them all.

use std::io::{self, ErrorKind};
use std::iter::{empty, once};
use std::path::{Path, PathBuf};

use relic_extract::output::parse_time;
use relic_extract::text;

use super::records::{self, record};
use super::tables::Tables;
use crate::{Records, Source, files, version};

/// A reply's file is written again when it ends, and prompts may have been queued behind it by then.
const WATCHED_MESSAGES: usize = 4;

pub fn is_session(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with("ses_") && name.ends_with(".json")
}

fn storage(session_file: &Path) -> &Path {
    session_file.ancestors().nth(3).unwrap_or(session_file)
}

fn json_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = files::entries(folder)?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    Ok(paths)
}

pub fn title(session_file: &Path) -> Option<String> {
    files::field(session_file, |session| {
        session.text("title").filter(|title| super::is_real_title(title)).map(Into::into)
    })
}

pub fn parent(session_file: &Path) -> Option<String> {
    files::field(session_file, |session| session.text("parentID").map(text::name))
}

/// The session's own file is not written when a reply ends.
pub fn watch(source: &mut Source) {
    let folder = storage(&source.path).join("message").join(&*source.stem());
    let messages = json_files(&folder).unwrap_or_default();
    for path in messages.iter().rev().take(WATCHED_MESSAGES).chain([&folder]) {
        if let Ok(metadata) = path.metadata() {
            // An emptied session file must not pass for an empty session.
            source.size += metadata.len();
            source.modified = source.modified.max(version::modified(&metadata));
            source.depend_on(version::settled(&metadata));
        }
    }
}

/// A session that the database has taken over has no records here.
pub fn records(session_file: &Path, session: &str) -> io::Result<Records> {
    let storage = storage(session_file).to_owned();
    // A database that can't be read is reported on its own account.
    if Tables::open(&storage.with_file_name(super::DATABASE)).and_then(|tables| tables.has(session)).unwrap_or(false) {
        return Ok(Box::new(empty()));
    }
    let header = record(records::SESSION, session, &files::text(session_file)?);
    let mut messages = json_files(&storage.join("message").join(session))?;
    // An id begins with its time, but that wraps around every two years. A damaged file stays behind its neighbour.
    let mut time = None;
    messages.sort_by_cached_key(|path| {
        time = files::field(path, |message| parse_time(message.get("time").get("created"))).or(time);
        time
    });
    let messages = messages.into_iter().flat_map(move |path| records::or_error(message(&storage, &path)));
    Ok(Box::new(once(Ok(header)).chain(messages)))
}

fn message(storage: &Path, path: &Path) -> io::Result<Records> {
    let Some(body) = text_unless_gone(path).transpose()? else { return Ok(Box::new(empty())) };
    let id = path.file_stem().unwrap_or_default();
    let parts = json_files(&storage.join("part").join(id))?.into_iter().filter_map(|part| text_unless_gone(&part));
    Ok(records::message(id.to_string_lossy().into_owned(), &body, parts))
}

/// An undo deletes files at any time.
fn text_unless_gone(path: &Path) -> Option<io::Result<String>> {
    match files::text(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => None,
        Err(error) => Some(Err(io::Error::new(error.kind(), format!("{}: {error}", path.display())))),
        text => Some(text),
    }
}
