//! What reads for a viewer: search, sessions, recall, memory and usage.

pub mod brief;
pub mod memory;
pub mod read;
pub mod recall;
pub mod suggest;
