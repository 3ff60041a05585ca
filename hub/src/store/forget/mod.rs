//! Finds what a request to forget names, previews it, deletes it, and keeps it from being pushed again.

pub mod erase;
pub mod memory;
pub mod plan;
pub mod preview;
pub mod tombstones;
