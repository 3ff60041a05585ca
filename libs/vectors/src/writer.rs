//! The writing side: opening, committing and merging.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::path::Path;

use relic_proto::ids::{Key, RowId};

use crate::index::Snapshot;
use crate::quantize::Space;
use crate::segment::{Entry, Part, Row, Segment};
use crate::store::Store;
use crate::{Document, Error, Index, LogPosition, tags};

/// Of a segment's vectors. It bounds the time and memory that a merge takes, and a purge for each segment.
const MAX_SEGMENT_BYTES: usize = if cfg!(test) { 1 << 15 } else { 16 << 20 };
/// A segment is rewritten once one row in this many is deleted.
const ROWS_TO_EACH_DELETED: usize = 4;

/// Opens the index in `dir`, a folder of its own, and reads it into memory.
///
/// One that is missing, damaged, or of another model, dimension or version starts empty, at the default position.
pub fn open(dir: &Path, model: &str, dimensions: usize) -> Result<(Index, Writer), Error> {
    let index = Index::new(Space::new(dimensions)?);
    let store = Store::lock(dir, model, dimensions)?;
    let mut writer = Writer { index: index.clone(), store, parts: Vec::new(), added: BTreeMap::new() };
    match writer.store.load() {
        Ok(snapshot) => {
            writer.store.remove_unused(&snapshot.parts)?;
            index.publish(snapshot);
            writer.rollback();
        }
        Err(error) => {
            if !writer.store.is_empty() {
                tracing::warn!(%error, dir = %dir.display(), "starting the vector index afresh");
            }
            writer.reset()?;
        }
    }
    Ok((index, writer))
}

/// Changes the index. Searches see nothing of a change before its commit, and a crash loses only what came after.
///
/// Changes wait in memory until then. A call that fails leaves them waiting, and may be tried again.
pub struct Writer {
    index: Index,
    store: Store,
    /// Those of the last commit, with the deletions since.
    parts: Vec<Part>,
    added: BTreeMap<RowId, Added>,
}

struct Added {
    row: Row,
    tags: Vec<u64>,
    vectors: Vec<i8>,
}

impl Writer {
    /// Adds a row with a vector for each of its chunks, in place of any that it had. With no chunks it is deleted.
    pub fn add(&mut self, doc: &Document, chunks: &[impl AsRef<[f32]>]) -> Result<(), Error> {
        let mut vectors = Vec::new();
        for chunk in chunks {
            self.index.space.quantize(chunk.as_ref(), &mut vectors)?;
        }
        self.delete_row(doc.id);
        if !vectors.is_empty() {
            let row = Row { id: doc.id, origin: doc.origin, time: doc.timestamp.as_microsecond(), place: doc.place };
            self.added.insert(doc.id, Added { row, tags: tags::of_document(doc), vectors });
        }
        Ok(())
    }

    pub fn delete_row(&mut self, id: RowId) {
        self.delete(id..=id);
    }

    pub fn delete_session(&mut self, session: Key) {
        self.delete(RowId { session, record: Key(0) }..=RowId { session, record: Key(u64::MAX) });
    }

    fn delete(&mut self, ids: RangeInclusive<RowId>) {
        for part in &mut self.parts {
            part.delete(&ids);
        }
        self.added.extract_if(ids, |_, _| true).for_each(drop);
    }

    /// Makes the changes durable together with `position`, and shows them to searches.
    pub fn commit(&mut self, position: LogPosition) -> Result<(), Error> {
        // Newer segments join the new rows while they are of like size, so that few stay and each row moves seldom.
        let mut bytes: usize = self.added.values().map(|added| added.vectors.len()).sum();
        let mut kept = self.parts.len();
        while let Some(last) = self.parts[..kept].last().map(|part| part.segment.bytes())
            && last <= 2 * bytes
            && last + bytes <= MAX_SEGMENT_BYTES
        {
            bytes += last;
            kept -= 1;
        }
        self.rewrite(kept..self.parts.len(), position)?;
        self.compact(|part| part.deleted_rows() * ROWS_TO_EACH_DELETED >= part.segment.rows.len())
    }

    /// Returns to the last commit.
    pub fn rollback(&mut self) {
        self.parts.clone_from(&self.index.snapshot().parts);
        self.added.clear();
    }

    /// Empties the index, whatever state its files are in.
    pub fn reset(&mut self) -> Result<(), Error> {
        self.index.publish(Snapshot::default());
        self.rollback();
        self.store.clear()?;
        self.commit(LogPosition::default())
    }

    /// Rewrites the segments that hold deleted or replaced rows, so that nothing of them stays in any file.
    ///
    /// Changes that are waiting are committed first, at the position of the last commit.
    pub fn purge_deleted(&mut self) -> Result<(), Error> {
        self.commit(self.index.position())?;
        self.compact(|part| part.deleted_rows() > 0)
    }

    /// One segment at a time, so that memory never holds the index twice. No change may be waiting.
    fn compact(&mut self, is_due: impl Fn(&Part) -> bool) -> Result<(), Error> {
        while let Some(due) = self.parts.iter().position(&is_due) {
            // It takes in the next if both fit, or segments that shrink would pile up.
            let fits = |pair: &[Part]| pair[0].live_bytes() + pair[1].live_bytes() <= MAX_SEGMENT_BYTES;
            let count = if self.parts.get(due..due + 2).is_some_and(fits) { 2 } else { 1 };
            self.rewrite(due..due + count, self.index.position())?;
        }
        Ok(())
    }

    /// Commits, with the live rows of the `old` parts and the added rows in new segments that take their place.
    fn rewrite(&mut self, old: std::ops::Range<usize>, position: LogPosition) -> Result<(), Error> {
        let added =
            self.added.values().map(|added| Entry { row: added.row, tags: &added.tags, vectors: &added.vectors });
        let mut entries: Vec<Entry> = self.parts[old.clone()].iter().flat_map(Part::entries).chain(added).collect();
        entries.sort_by_key(|entry| entry.row.id);

        let mut parts = self.parts[..old.start].to_vec();
        let mut rest = entries.as_slice();
        while !rest.is_empty() {
            let mut bytes = 0;
            let fitting = rest.iter().take_while(|entry| {
                bytes += entry.vectors.len();
                bytes <= MAX_SEGMENT_BYTES
            });
            let (first, others) = rest.split_at(fitting.count().max(1));
            parts.push(self.store.write_segment(Segment::build(first, self.index.space.width()))?);
            rest = others;
        }
        parts.extend_from_slice(&self.parts[old.end..]);

        let snapshot = Snapshot { parts, position };
        self.store.commit(&snapshot)?;
        self.index.publish(snapshot);
        self.rollback();
        Ok(self.store.remove_unused(&self.parts)?)
    }
}
