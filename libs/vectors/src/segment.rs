//! Rows in the order of their ids, with their vectors. A segment never changes; deletions are kept beside it.

use std::io;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use relic_proto::ids::{Key, RowId};
use rustc_hash::FxHashMap;

use crate::Similarity;
use crate::codes::Codes;
use crate::file::{Sink, Source, require};
use crate::quantize::{Query, unit_scale};

#[derive(Clone, Copy)]
pub struct Row {
    pub id: RowId,
    pub origin: Key,
    /// Microseconds since 1970.
    pub time: i64,
    pub place: u32,
}

impl Row {
    fn encode(&self) -> [u64; 5] {
        [self.id.session.0, self.id.record.0, self.origin.0, self.time.cast_unsigned(), self.place.into()]
    }

    fn decode([session, record, origin, time, place]: [u64; 5]) -> Self {
        let id = RowId { session: Key(session), record: Key(record) };
        Self { id, origin: Key(origin), time: time.cast_signed(), place: place as u32 }
    }
}

/// A row on its way into a segment.
pub struct Entry<'a> {
    pub row: Row,
    pub tags: &'a [u64],
    pub vectors: &'a [i8],
}

/// Rows of one class pass or fail a filter together, except for its times.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Class {
    pub session: Key,
    pub place: u32,
    pub tag_set: u32,
}

impl Class {
    fn encode(&self) -> [u64; 3] {
        [self.session.0, self.place.into(), self.tag_set.into()]
    }

    fn decode([session, place, tag_set]: [u64; 3]) -> Self {
        Self { session: Key(session), place: place as u32, tag_set: tag_set as u32 }
    }
}

pub struct Segment {
    width: usize,
    pub rows: Vec<Row>,
    /// For each row, the number of its class.
    pub row_classes: Vec<u32>,
    pub classes: Vec<Class>,
    pub tag_sets: Vec<Vec<u64>>,
    /// The low half of each row's origin, and its number. Sorted.
    by_origin: Vec<[u32; 2]>,
    /// The number of each row's first vector, and then the number of vectors.
    starts: Vec<u32>,
    /// For each vector, the number of its row.
    pub owners: Vec<u32>,
    vectors: Vec<i8>,
    scales: Vec<f32>,
    pub codes: Codes,
}

impl Segment {
    pub fn build(entries: &[Entry], width: usize) -> Self {
        let (mut tag_sets, mut tag_set_numbers) = (Vec::new(), FxHashMap::default());
        let (mut classes, mut class_numbers) = (Vec::new(), FxHashMap::default());
        let (mut row_classes, mut starts, mut owners) = (Vec::new(), vec![0], Vec::new());
        let mut vectors = Vec::with_capacity(entries.iter().map(|entry| entry.vectors.len()).sum());
        for (number, entry) in (0..).zip(entries) {
            let tag_set =
                *tag_set_numbers.entry(entry.tags).or_insert_with(|| push(&mut tag_sets, entry.tags.to_vec()));
            let class = Class { session: entry.row.id.session, place: entry.row.place, tag_set };
            row_classes.push(*class_numbers.entry(class).or_insert_with(|| push(&mut classes, class)));
            vectors.extend_from_slice(entry.vectors);
            owners.resize(vectors.len() / width, number);
            starts.push(owners.len() as u32);
        }
        let rows: Vec<Row> = entries.iter().map(|entry| entry.row).collect();
        let mut by_origin: Vec<_> = (0..).zip(&rows).map(|(number, row)| [row.origin.0 as u32, number]).collect();
        by_origin.sort_unstable();
        let scales: Vec<f32> = vectors.chunks_exact(width).map(unit_scale).collect();
        let codes = Codes::build(&vectors, &scales, width);
        Self { width, rows, row_classes, classes, tag_sets, by_origin, starts, owners, vectors, scales, codes }
    }

    pub fn write(&self, sink: &mut Sink) -> io::Result<()> {
        sink.put(&self.rows.iter().map(Row::encode).collect::<Vec<_>>())?;
        sink.put(&self.row_classes)?;
        sink.put(&self.classes.iter().map(Class::encode).collect::<Vec<_>>())?;
        sink.put(&self.tag_sets.iter().map(|tags| tags.len() as u32).collect::<Vec<_>>())?;
        sink.put(&self.tag_sets.concat())?;
        sink.put(&self.by_origin)?;
        sink.put(&self.starts)?;
        sink.put(&self.owners)?;
        sink.put(&self.vectors)?;
        sink.put(&self.scales)?;
        self.codes.write(sink)
    }

    pub fn read(source: &mut Source, width: usize) -> io::Result<Self> {
        let rows = source.take()?.into_iter().map(Row::decode).collect();
        let row_classes = source.take()?;
        let classes = source.take()?.into_iter().map(Class::decode).collect();
        let (lengths, tags) = (source.take::<u32>()?, source.take::<u64>()?);
        let mut rest = tags.iter().copied();
        let tag_sets = lengths.iter().map(|&length| rest.by_ref().take(length as usize).collect()).collect();
        let (by_origin, starts, owners) = (source.take()?, source.take()?, source.take()?);
        let (vectors, scales) = (source.take()?, source.take()?);
        require(vectors.len() == scales.len() * width, "a segment's vectors are of another size")?;
        let codes = Codes::read(source, scales.len(), width)?;
        Ok(Self { width, rows, row_classes, classes, tag_sets, by_origin, starts, owners, vectors, scales, codes })
    }

    /// Of its vectors.
    pub fn bytes(&self) -> usize {
        self.vectors.len()
    }

    /// The numbers of a row's vectors.
    #[inline(always)]
    pub fn chunks(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    #[inline(always)]
    pub fn nearest(&self, row: usize, query: &Query) -> Similarity {
        let mut best = Similarity { chunk: 0, cosine: f32::NEG_INFINITY };
        for (chunk, vector) in (0..).zip(self.chunks(row)) {
            let cosine = query.cosine(&self.vectors[vector * self.width..][..self.width], self.scales[vector]);
            if cosine > best.cosine {
                best = Similarity { chunk, cosine };
            }
        }
        best
    }

    /// Deleted ones too.
    pub fn rows_of_origin(&self, origin: Key) -> impl Iterator<Item = usize> {
        let half = origin.0 as u32;
        let from = &self.by_origin[self.by_origin.partition_point(|pair| pair[0] < half)..];
        let rows = from.iter().take_while(move |pair| pair[0] == half).map(|pair| pair[1] as usize);
        rows.filter(move |&row| self.rows[row].origin == origin)
    }

    fn rows_with(&self, ids: &RangeInclusive<RowId>) -> impl Iterator<Item = usize> {
        let first = self.rows.partition_point(|row| row.id < *ids.start());
        (first..self.rows.len()).take_while(|&row| self.rows[row].id <= *ids.end())
    }

    fn entry(&self, row: usize) -> Entry<'_> {
        let (chunks, Class { tag_set, .. }) = (self.chunks(row), self.classes[self.row_classes[row] as usize]);
        let vectors = &self.vectors[chunks.start * self.width..chunks.end * self.width];
        Entry { row: self.rows[row], tags: &self.tag_sets[tag_set as usize], vectors }
    }
}

/// Returns the new item's number.
fn push<T>(items: &mut Vec<T>, item: T) -> u32 {
    items.push(item);
    items.len() as u32 - 1
}

/// A segment as one commit has it.
#[derive(Clone)]
pub struct Part {
    pub segment: Arc<Segment>,
    /// Names its file.
    pub number: u64,
    pub checksum: u32,
    /// A bit for each row, as far as the last deleted one.
    pub deleted: Arc<Vec<u64>>,
}

impl Part {
    #[inline(always)]
    pub fn is_live(&self, row: usize) -> bool {
        self.deleted.get(row / 64).is_none_or(|bits| bits >> (row % 64) & 1 == 0)
    }

    pub fn find(&self, id: RowId) -> Option<usize> {
        self.segment.rows_with(&(id..=id)).find(|&row| self.is_live(row))
    }

    pub fn delete(&mut self, ids: &RangeInclusive<RowId>) {
        for row in self.segment.rows_with(ids) {
            let deleted = Arc::make_mut(&mut self.deleted);
            deleted.resize(deleted.len().max(row / 64 + 1), 0);
            deleted[row / 64] |= 1 << (row % 64);
        }
    }

    pub fn deleted_rows(&self) -> usize {
        self.deleted.iter().map(|bits| bits.count_ones() as usize).sum()
    }

    pub fn live_rows(&self) -> usize {
        self.segment.rows.len() - self.deleted_rows()
    }

    pub fn live_bytes(&self) -> usize {
        self.entries().map(|entry| entry.vectors.len()).sum()
    }

    /// The live rows.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'_>> {
        (0..self.segment.rows.len()).filter(|&row| self.is_live(row)).map(|row| self.segment.entry(row))
    }
}
