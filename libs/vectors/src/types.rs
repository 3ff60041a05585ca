//! What goes into the index and what comes out.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use relic_proto::ids::RowId;

/// How many numbers a vector may have.
pub const DIMENSIONS: RangeInclusive<usize> = 64..=4096;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("vector index: {0}")]
    Io(#[from] std::io::Error),
    #[error("another process is using the vector index in {}", .0.display())]
    Locked(PathBuf),
    #[error("the vector index takes {min} to {max} dimensions, not {0}", min = DIMENSIONS.start(), max = DIMENSIONS.end())]
    UnsupportedDimensions(usize),
    #[error("a vector has {found} dimensions, but the index has {expected}")]
    WrongDimensions { found: usize, expected: usize },
    #[error("a vector is all zeros, or holds a number that is not finite")]
    NoDirection,
}

#[derive(Debug, Clone, Copy)]
pub struct Page {
    pub offset: usize,
    pub limit: usize,
    /// Keep only each session's best hit. A fork is not listed for history that it copied.
    pub group_by_session: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Matches {
    /// The nearest first, and of equals the newest.
    pub hits: Vec<Match>,
    /// Whether another page follows.
    pub more: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Match {
    /// The oldest copy that passes the filter.
    pub id: RowId,
    /// The number of that row's nearest chunk, from 0.
    pub chunk: u32,
    /// Of the nearest chunk of any copy, to about 0.001.
    pub cosine: f32,
    /// How many rows of this origin pass the filter, this one included.
    pub copies: u32,
}

/// A row's nearest chunk.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Similarity {
    pub chunk: u32,
    pub cosine: f32,
}
