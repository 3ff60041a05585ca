//! A term's postings, read a block at a time, which is several times faster than a row at a time.

use std::ops::Range;

use tantivy::DocId;
use tantivy::postings::BlockSegmentPostings;

/// A block that spans fewer rows, and is asked about this many of them, is spread out in a table and not searched.
const TABLE_ROWS: usize = 4096;
const ROWS_WORTH_A_TABLE: usize = 24;

/// It only moves forward, so each call must ask about later rows than the last.
pub struct Blocks(pub BlockSegmentPostings);

impl Blocks {
    /// The first row at or after `doc`, or `TERMINATED`.
    pub fn seek(&mut self, doc: DocId) -> DocId {
        let at = self.0.seek(doc);
        self.0.doc(at)
    }

    pub fn into_rows(mut self) -> Vec<DocId> {
        let mut rows = Vec::with_capacity(self.0.doc_freq() as usize);
        while !self.0.docs().is_empty() {
            rows.extend_from_slice(self.0.docs());
            self.0.advance();
        }
        rows
    }

    /// Gives `each` the rows in `range` that have the term, with its frequency.
    #[inline]
    pub fn each_within(&mut self, range: Range<DocId>, mut each: impl FnMut(DocId, u32)) {
        let mut start = self.0.seek(range.start);
        while let docs @ [.., last] = self.0.docs() {
            let is_last_block = *last >= range.end;
            let end = if is_last_block { docs.partition_point(|&doc| doc < range.end) } else { docs.len() };
            for (at, &doc) in docs.iter().enumerate().take(end).skip(start) {
                each(doc, self.0.freq(at));
            }
            if is_last_block {
                return;
            }
            self.0.advance();
            start = 0;
        }
    }

    /// Gives `each` indexes into `rows` with the term's frequency there. It may leave out those where that is 0.
    #[inline]
    pub fn each_of(&mut self, rows: &[DocId], mut each: impl FnMut(usize, u32)) {
        let (mut index, mut table) = (0, Vec::new());
        while let Some(&first) = rows.get(index) {
            self.0.seek(first);
            let docs = self.0.docs();
            let Some(&last) = docs.last().filter(|&&last| last >= first) else { return };
            let (base, span) = (docs[0], (last - docs[0]) as usize);
            let rest = &rows[index..];
            // Whether a row has the term is a toss-up, so neither way branches on it.
            if span < TABLE_ROWS && rest.get(ROWS_WORTH_A_TABLE).is_some_and(|&row| row <= last) {
                table.resize(TABLE_ROWS + 1, 0);
                docs.iter().enumerate().for_each(|(at, &doc)| table[(doc - base) as usize] = self.0.freq(at));
                for &row in rest.iter().take_while(|&&row| row <= last) {
                    each(index, table[(row.wrapping_sub(base) as usize).min(TABLE_ROWS)]);
                    index += 1;
                }
                docs.iter().for_each(|&doc| table[(doc - base) as usize] = 0);
            } else {
                for &row in rest.iter().take_while(|&&row| row <= last) {
                    let at = docs.partition_point(|&doc| doc < row);
                    each(index, u32::from(docs[at] == row) * self.0.freq(at));
                    index += 1;
                }
            }
        }
    }

    /// Those of `rows` that have the term.
    pub fn narrow(mut self, rows: &[DocId]) -> Vec<DocId> {
        let (mut kept, mut count) = (vec![0; rows.len()], 0);
        self.each_of(rows, |index, frequency| {
            kept[count] = rows[index];
            count += usize::from(frequency > 0);
        });
        kept.truncate(count);
        kept
    }
}
