//! The hub: keeps rows in Postgres, follows them with a search index, and serves both.

mod app;
mod auth;
mod config;
mod error;
mod follow;
mod query;
mod random;
mod store;
mod web;
mod write;

pub use app::Hub;
pub use config::*;
pub use relic_embed::{Engine as EmbedEngine, Settings as EmbedSettings};
pub use write::backup::{Imported, export_offline, has_idle_data, import, is_damaged};
pub use write::upkeep::{Repaired, repair};
