//! Tests that run over the registry. A harness's fixtures are a root of its own, `tests/fixtures/NAME/`, and
//! `NAME.snap` beside that folder shows what they give. A file `X.sql` in it is run to make the database `X`.

mod databases;
mod fixtures;
mod fuzz;
#[path = "../../../extract/src/tests/fuzz/mutate.rs"]
mod mutate;
mod opencode;
mod samples;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use relic_extract::Extracted;
use relic_harness::{Adapter, Layout, Source, Titles};
use relic_proto::ids::Key;
use relic_proto::sync::{Reply, SessionPart};

fn files_below(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.into_iter().flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect()
}

fn fits(pattern: &[&str], path: &[&str]) -> bool {
    match (pattern, path) {
        (["**", rest @ ..], [_, deeper @ ..]) => fits(rest, path) || fits(pattern, deeper),
        ([segment, rest @ ..], [name, deeper @ ..]) => relic_harness::fits_segment(segment, name) && fits(rest, deeper),
        _ => pattern.is_empty() && path.is_empty(),
    }
}

/// The transcripts below a root, with a database's sessions in its place.
fn sources(adapter: &'static dyn Adapter, root: &Path) -> Vec<Source> {
    let mut sources = Vec::new();
    for path in files_below(root) {
        let names: Vec<_> = path.strip_prefix(root).unwrap().to_str().unwrap().split('/').collect();
        let mut stores = adapter.profile().stores.iter();
        let store = stores.find(|(pattern, _)| fits(&Vec::from_iter(pattern.replace('!', "").split('/')), &names));
        let Some((_, layout)) = store.filter(|(pattern, _)| !pattern.contains('!')) else { continue };
        let file = Source::new(adapter, path.clone(), *layout, &path.metadata().unwrap());
        match layout {
            Layout::Database => {
                sources.extend(adapter.sessions(&path).unwrap().into_iter().map(|s| file.of_session(s)))
            }
            _ => sources.push(file),
        }
    }
    sources
}

fn bytes_of(source: &Source) -> Vec<u8> {
    let Some(id) = source.records_id() else { return fs::read(&source.path).unwrap() };
    let records = source.adapter.records(&source.path, &id).unwrap();
    records.flat_map(|record| (record.unwrap().replace('\n', " ") + "\n").into_bytes()).collect()
}

fn extract(source: &Source, mut bytes: &[u8]) -> Extracted {
    source.extractor().read(&mut bytes, usize::MAX, &mut |_| None).unwrap()
}

/// What a hub would hold: each session once, the first copy of each row, and the fullest copy of each reply.
#[derive(Debug, Default, PartialEq)]
struct Archive {
    sessions: BTreeMap<String, SessionPart>,
}

impl Archive {
    fn of(sources: &[Source]) -> Self {
        let mut archive = Self::default();
        for source in sources {
            let mut extracted = extract(source, &bytes_of(source));
            assert_eq!(extracted.problems, [], "{}", source.path.display());
            if let Some(own) = extracted.sessions.last_mut() {
                let sidecar = source.adapter.sidecar(source, &Titles::new());
                own.title = sidecar.title.or_else(|| source.session.as_ref()?.title.clone()).or(own.title.take());
                own.spawned_by = sidecar.spawned_by.or(own.spawned_by.take());
            }
            archive.add(extracted.sessions);
        }
        archive
    }

    fn add(&mut self, parts: Vec<SessionPart>) {
        for part in parts {
            let session = self.sessions.entry(part.id.clone()).or_default();
            session.id = part.id;
            session.parent = session.parent.take().or(part.parent);
            session.spawned_by = session.spawned_by.take().or(part.spawned_by);
            session.forked_from = session.forked_from.take().or(part.forked_from);
            session.cwd = session.cwd.take().or(part.cwd);
            session.branch = session.branch.take().or(part.branch);
            session.title = part.title.or(session.title.take());
            part.spawned.into_iter().for_each(|(child, call)| _ = session.spawned.entry(child).or_insert(call));
            for row in part.rows {
                if session.rows.iter().all(|stored| stored.key != row.key) {
                    session.rows.push(row);
                }
            }
            for reply in part.replies {
                match session.replies.iter_mut().find(|stored| stored.key == reply.key) {
                    Some(stored) if stored.output > reply.output => {}
                    Some(stored) => *stored = reply,
                    None => session.replies.push(reply),
                }
            }
        }
    }

    /// A reply that several sessions hold counts once.
    fn replies(&self) -> BTreeMap<Key, &Reply> {
        let mut replies: Vec<_> = self.sessions.values().flat_map(|session| &session.replies).collect();
        replies.sort_by_key(|reply| reply.output);
        replies.into_iter().map(|reply| (reply.key, reply)).collect()
    }
}
