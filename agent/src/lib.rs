//! Finds transcripts and pushes their rows to a hub.
//!
//! A pass is `scan` -> `transcript` (extract, then `outgoing`: redact and cut) -> `packer` -> `sender`, then `memory`.
//! The hub keeps every cursor. The `cache` only spares a pass from opening files that have not changed.

mod batch;
mod cache;
mod chosen;
mod client;
mod config;
mod fingerprint;
mod held;
mod hub;
mod input;
mod memory;
mod naming;
mod off;
mod outgoing;
mod packer;
mod parallel;
mod pass;
mod plan;
mod project;
mod remote;
mod scan;
mod schedule;
mod sender;
mod sidecar;
mod source;
mod state;
mod summary;
mod transcript;
mod whereabouts;
mod witness;

pub use client::{ClientError, HubAddress, HubClient, install_tls_provider};
pub use config::{AgentConfig, Roots};
pub use hub::OnEvent;
pub use memory::may_hold_notes;
pub use off::OffPaths;
pub use pass::{Pass, PushOptions};
pub use plan::{pending_bytes, survey};
pub use project::project_of;
pub use scan::Scan;
pub use schedule::{BadSchedule, Schedule};
pub use source::{Layout, Source};
pub use summary::{Event, Summary};
pub use transcript::extract_file;
pub use whereabouts::{LocalProject, local_projects, machine_id, project_unless_off};
