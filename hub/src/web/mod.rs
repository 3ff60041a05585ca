//! HTTP, MCP, the dashboard and the metrics.

pub mod http;
pub mod metrics;
pub mod ui;
