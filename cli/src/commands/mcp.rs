//! `relic mcp`

use std::time::Duration;

use anyhow::Context;
use relic_agent::HubClient;
use relic_mcp::{Api, Pending, Server};
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use serde_json::Value;
use tokio::sync::Mutex;

use crate::settings::{ConnectionFlags, Settings};

/// Shorter than a harness's own patience, so that the agent learns the cause.
const PATIENCE: Duration = Duration::from_secs(45);
const REMEDY: &str = "Tell the user, and go on without history; `relic doctor` says how to mend it";

const EXAMPLES: &str = "\
A harness starts this command and talks to it on stdin and stdout.

Examples:
  relic setup claude                      Register it with Claude Code
  codex mcp add relic -- relic mcp        Register it by hand";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

pub async fn run(_: Args, settings: &Settings) -> anyhow::Result<()> {
    let server = Server::new(RemoteHub { flags: settings.flags().clone(), client: Mutex::default() });
    match server.serve(rmcp::transport::stdio()).await {
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        started => Ok(started.context("stdin does not speak MCP")?.waiting().await.map(drop)?),
    }
}

/// Reads the settings at the first call, and again after a failure, so that mending them needs no restart.
struct RemoteHub {
    flags: ConnectionFlags,
    client: Mutex<Option<HubClient>>,
}

impl RemoteHub {
    async fn client(&self) -> anyhow::Result<HubClient> {
        let mut known = self.client.lock().await;
        if let Some(client) = &*known {
            return Ok(client.clone());
        }
        Ok(known.insert(Settings::load_strictly(self.flags.clone())?.client()?).clone())
    }

    async fn answer(&self, path: &str, parameters: &[(String, String)]) -> Result<Value, String> {
        let client = self.client().await.map_err(|error| format!("{error:#}. {REMEDY}"))?;
        let cause = match tokio::time::timeout(PATIENCE, client.get(path, parameters)).await {
            Ok(Ok(answer)) => return Ok(answer),
            // The agent can mend these itself, by asking otherwise.
            Ok(Err(error)) if matches!(error.status(), Some(400 | 404 | 409)) => return Err(error.to_string()),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("the hub at {} did not answer in {} s", client.url(), PATIENCE.as_secs()),
        };
        *self.client.lock().await = None;
        Err(format!("{cause}. {REMEDY}"))
    }
}

impl Api for RemoteHub {
    fn get<'a>(&'a self, path: &'a str, parameters: &'a [(String, String)]) -> Pending<'a, Value> {
        Box::pin(self.answer(path, parameters))
    }
}
