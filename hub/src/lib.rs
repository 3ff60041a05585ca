//! The hub: keeps rows in Postgres, follows them with a search index, and serves both.

mod access;
mod audit;
mod backup;
mod brief;
mod catalog;
mod changes;
mod config;
mod database;
mod disk;
mod error;
mod forget;
mod http;
mod hub;
mod identity;
mod indexing;
mod ingest;
mod meaning;
mod memory;
mod metrics;
mod peers;
mod periodic;
mod random;
mod read;
mod recall;
mod scrub;
mod sharing;
mod state;
mod suggest;
mod tally;
mod totals;
mod turn;
mod ui;

pub use backup::{Imported, export_offline, has_idle_data, import};
pub use config::*;
pub use hub::Hub;
pub use relic_embed::{Engine as EmbedEngine, Settings as EmbedSettings};
