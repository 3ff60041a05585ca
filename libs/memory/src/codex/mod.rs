//! Which files Codex loads, and in what order.

mod config;
#[cfg(test)]
mod tests;

use std::path::Path;

use relic_proto::tokens::head_within_tokens;

pub use self::config::CodexConfig;
use crate::explanation::{Cause, Session};
use crate::text::{Flaw, decode_leniently, line_at, read_bytes, read_head};
use crate::{ReadError, disk, markdown_files};

const NAMES: [&str; 2] = ["AGENTS.override.md", "AGENTS.md"];
const SUMMARY_TOKENS: usize = 2500;

pub fn load(session: &mut Session) {
    let (env, dir) = (session.env, session.dir);
    let config = if session.is_lint() { CodexConfig::load_as_trusted(env, dir) } else { CodexConfig::load(env, dir) };
    for (path, problem) in &config.problems {
        session.skip(path, Cause::BadSettings, problem);
    }
    for path in &config.untrusted {
        session.skip(path, Cause::ByDesign, "its settings are not applied until you trust this project in Codex");
    }
    memories(session, &config);
    global(session);
    let names: Vec<&str> = NAMES.into_iter().chain(config.fallbacks.iter().map(String::as_str)).collect();
    let mut room = config.max_bytes;
    for folder in disk::down(&config.root, dir) {
        let mut chosen = None;
        for path in names.iter().map(|name| folder.join(name)).filter(|path| disk::is_present(path)) {
            match &chosen {
                None => {
                    project_file(session, &path, &config, &mut room);
                    chosen = Some(path).filter(|path| path.is_file());
                }
                Some(first) => hidden(session, &path, first),
            }
        }
    }
    for (folder, path) in session.candidates(&config.fallbacks) {
        let reason = if !names.iter().any(|name| path == folder.join(name)) {
            "Codex does not read this name"
        } else if !dir.starts_with(folder) {
            "in a subfolder: Codex looks no deeper than where it starts"
        } else {
            "above the project's root: the nearest folder with a root marker such as .git, else the working folder"
        };
        session.leave(&path, Cause::ByDesign, reason);
    }
}

fn hidden(session: &mut Session, path: &Path, first: &Path) {
    let reason = format!("hidden by {}: Codex takes one file a folder", session.show(first));
    session.leave(path, Cause::HiddenBy(first.to_owned()), reason);
}

/// Unlike a project's, a blank override here hides nothing.
fn global(session: &mut Session) {
    let [first, second] = NAMES.map(|name| session.env.codex.join(name));
    for path in [&first, &second] {
        if let Some((text, flaw)) = read_whole(session, path) {
            session.load(path, "global instructions".to_owned(), &text, flaw);
            return hidden(session, &second, &first);
        }
    }
}

fn read_whole(session: &mut Session, path: &Path) -> Option<(String, Option<Flaw>)> {
    match read_bytes(path).and_then(|bytes| decode_leniently(&bytes)) {
        Ok((text, _)) if text.trim().is_empty() => session.skip(path, Cause::ByDesign, "it is empty"),
        Ok(read) => return Some(read),
        Err(ReadError::Missing) => {}
        Err(error) => session.skip(path, Cause::Unreadable, error.to_string()),
    }
    None
}

fn project_file(session: &mut Session, path: &Path, config: &CodexConfig, room: &mut u64) {
    let limit = match config.max_bytes {
        bytes if bytes % 1024 == 0 => format!("the {} KiB cap (project_doc_max_bytes)", bytes / 1024),
        bytes => format!("the {bytes}-byte cap (project_doc_max_bytes)"),
    };
    if config.is_distrusted {
        return session.skip(path, Cause::ByDesign, "the project's trust_level is untrusted");
    } else if config.max_bytes == 0 {
        return session.skip(path, Cause::ByDesign, "project_doc_max_bytes is 0");
    } else if *room == 0 {
        return session.skip(path, Cause::PastCap, format!("the files above it fill {limit}"));
    }
    let read = read_head(path, room.saturating_add(1)).and_then(|mut bytes| {
        let is_cut = bytes.len() as u64 > *room;
        bytes.truncate(bytes.len() - usize::from(is_cut));
        Ok((if is_cut { decode_cut(&bytes) } else { decode_leniently(&bytes) }?, bytes.len(), is_cut))
    });
    match read {
        Ok(((text, _), _, false)) if text.trim().is_empty() => session.skip(path, Cause::ByDesign, "it is empty"),
        Ok(((text, flaw), bytes, is_cut)) => {
            *room -= bytes as u64;
            let reason = match path.file_name().and_then(|name| NAMES.iter().position(|known| name == *known)) {
                Some(0) => "project override",
                Some(_) => "project instructions",
                None => "project instructions, named in project_doc_fallback_filenames",
            };
            let loaded = session.load(path, reason.to_owned(), &text, flaw);
            if is_cut {
                loaded.cut_at(line_at(&text, text.len()), &limit);
            }
        }
        Err(error) => session.skip(path, Cause::Unreadable, error.to_string()),
    }
}

/// The cap counts bytes, so it may fall within a character.
fn decode_cut(bytes: &[u8]) -> Result<(String, Option<Flaw>), ReadError> {
    let mut shortened = (0..4).filter_map(|less| decode_leniently(&bytes[..bytes.len().saturating_sub(less)]).ok());
    shortened.find(|(_, flaw)| !matches!(flaw, Some(Flaw::NotUtf8 { .. }))).map_or_else(|| decode_leniently(bytes), Ok)
}

fn memories(session: &mut Session, config: &CodexConfig) {
    let folder = session.env.codex.join(config.memories_folder);
    let summary = folder.join("memory_summary.md");
    if config.uses_memories
        && let Some((text, flaw)) = read_whole(session, &summary)
    {
        let part = head_within_tokens(&text, SUMMARY_TOKENS);
        let cut = if part.len() < text.len() { "; cut to 2,500 tokens" } else { "" };
        session.load(&summary, format!("summary of Codex's memories{cut}"), part, flaw);
    }
    let reason = if config.uses_memories { "a memory, read on demand" } else { "memories are off in config.toml" };
    // There is a file for every session in a folder below.
    for path in markdown_files(&folder).iter().filter(|path| path.parent() == summary.parent()) {
        session.leave(path, Cause::ByDesign, reason);
    }
}
