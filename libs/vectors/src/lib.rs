//! The vector index: the rows nearest to a query by cosine, under a filter. It stores no text, and every call blocks.
//!
//! [`open`] gives an [`Index`], which searches the last commit, and the one [`Writer`].

mod codes;
mod file;
mod index;
mod quantize;
mod search;
mod segment;
mod store;
mod tags;
#[cfg(test)]
mod tests;
mod types;
mod writer;

pub use index::Index;
pub use relic_proto::indexes::{Document, Filter, LogPosition};
pub use types::{DIMENSIONS, Error, Match, Matches, Page, Similarity};
pub use writer::{Writer, open};
