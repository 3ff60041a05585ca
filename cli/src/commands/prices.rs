//! `relic prices`

use std::time::Duration;

use anyhow::{Context, ensure};
use relic_proto::prices::{PriceListAnswer, read_litellm};

use crate::api::Format;
use crate::files::settings_text;
use crate::output::{self, counted};
use crate::settings::Settings;

const LITELLM_URL: &str = "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Give the hub a price list in LiteLLM's format. It applies to old sessions too
    Update {
        /// A file or an address [default: LiteLLM's own list, on GitHub]
        #[arg(value_name = "FILE|URL")]
        source: Option<String>,
        #[command(flatten)]
        format: Format,
    },
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    let Command::Update { source, format } = command;
    let source = source.as_deref().unwrap_or(LITELLM_URL);
    let bytes = read(source).await.with_context(|| format!("cannot read {source}"))?;
    let not_a_list = || format!("{source} is not a price list in LiteLLM's format");
    let list = read_litellm(&settings_text(&bytes).with_context(not_a_list)?).with_context(not_a_list)?;
    ensure!(
        !list.models.is_empty(),
        "{}: no entry has `input_cost_per_token` and `output_cost_per_token`",
        not_a_list()
    );
    let show = |answer: PriceListAnswer| {
        output::note(format!("The hub has the prices of {} from this list.", counted(answer.models as u64, "model")));
        Ok(())
    };
    format.post_and_show(settings, "/prices", &list, show).await
}

async fn read(source: &str) -> anyhow::Result<Vec<u8>> {
    if !source.starts_with("https://") && !source.starts_with("http://") {
        return Ok(tokio::fs::read(source).await?);
    }
    relic_agent::install_tls_provider();
    let client = reqwest::Client::builder().timeout(DOWNLOAD_TIMEOUT).build()?;
    Ok(client.get(source).send().await?.error_for_status()?.bytes().await?.into())
}
