//! Turns harness transcripts into rows: bytes in; sessions, rows, token counts and counted problems out.
//!
//! Nothing here touches the file system. A file may be read in any number of pieces, with [`Extractor::state`] saved
//! between them, and gives the same rows as one read. `docs/reference/formats.md` says what becomes a row.

mod abridge;
mod claude;
mod codex;
mod extractor;
mod format;
mod json;
mod lines;
mod occurrences;
mod output;
mod recall;
mod repair;
#[cfg(test)]
mod tests;
mod text;
mod tools;

pub use abridge::{close_seams, seam};
pub use claude::{SubagentMeta, claude_subagent_meta};
pub use codex::codex_titles;
pub use extractor::{BadState, Extracted, Extractor, Spill};
pub use format::Format;
pub use tools::classify;

/// Raise it when the same bytes would give other rows, or when the carried state changes its meaning.
pub const VERSION: u16 = 1;
