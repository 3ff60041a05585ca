//! Finds what a request to forget names, previews it, deletes it, and keeps it from being pushed again.

mod copies;
pub mod erase;
pub mod memory;
pub mod plan;
pub mod preview;
mod quotes;
mod records;
pub mod tombstones;
