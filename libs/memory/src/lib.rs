//! The harnesses' written memory on this disk: where it lies, what each harness loads, and what is wrong with it.
//!
//! Nothing here writes a file or runs a program, and everything outside the project comes from an [`Environment`].

mod claude;
mod codex;
mod disk;
mod environment;
mod explanation;
mod files;
#[cfg(test)]
mod fixture;
mod git;
mod lint;
mod markdown;
mod peri;
mod text;

pub use crate::claude::auto_memory::{INDEX_FILE, auto_memory_dir, auto_memory_root, project_folder_name};
pub use crate::claude::imports::{Import, imports};
pub use crate::claude::settings::{ClaudeSettings, Layer};
pub use crate::disk::{files_below, real as real_path};
pub use crate::environment::Environment;
pub use crate::explanation::{Explanation, Loaded, Reader, Skipped, explain};
pub use crate::files::{
    InstructionFile, codex_memories, markdown_files, nested_files, project_files, user_files, user_files_in,
};
pub use crate::git::{Checkout, GitConfig, is_checked_in, is_made_here, project_root};
pub use crate::lint::{Check, Finding, Report, Severity, lint};
pub use crate::text::{MAX_FILE_BYTES, ReadError, decode, read_bytes, read_text};
