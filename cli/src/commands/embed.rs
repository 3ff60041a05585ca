//! `relic embed`

use anyhow::bail;
use relic_proto::api::{EmbedState, Status, SwitchAnswer, SwitchRequest};

use crate::api;
use crate::consent::Consent;
use crate::output;
use crate::settings::Settings;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Make the model that the hub is set to the active one, and embed everything again
    Switch(Consent),
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    let Command::Switch(consent) = command;
    let client = settings.client()?;
    let embedding = client.get::<Status>("/status", &[]).await?.embedding;
    let Some(model) = embedding.engine_model else {
        match embedding.state {
            EmbedState::Off => bail!("search by meaning is off on the hub; set its RELIC_EMBED, and restart it"),
            EmbedState::Failing => bail!("the hub cannot open its model: {}", embedding.reason.unwrap_or_default()),
            state => bail!("the hub's model is still {state}; `relic status` tells when it is ready"),
        }
    };
    if let Some(active) = embedding.model.filter(|active| *active != model) {
        output::note(format!("This deletes the vectors of {active}, and embeds everything again with {model}."));
        if !consent.is_given("Switch?")? {
            return Ok(());
        }
    }

    let (answer, json): (SwitchAnswer, _) = api::post(&client, "/embedding/switch", &SwitchRequest { model }).await?;
    output::note(match answer.previous {
        Some(previous) if previous == answer.model => {
            format!("{previous} is already active. To change it, set the hub's RELIC_EMBED and restart it first.")
        }
        _ => format!("{} is now active. `relic status` shows the backlog.", answer.model),
    });
    consent.print_json(&json)
}
