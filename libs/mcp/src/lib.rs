//! relic's MCP server: read-only tools that turn the HTTP API's answers into short text. It does no IO of its own.

mod api;
mod arguments;
mod describe;
mod reply;
mod server;
#[cfg(test)]
mod tests;
mod tools;

pub use api::{Api, Pending};
pub use server::Server;
