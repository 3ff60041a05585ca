//! `relic scan`: the transcripts that a push would look at.

use std::path::PathBuf;

use anyhow::ensure;
use serde_json::json;

use crate::settings::Settings;
use crate::{output, progress};

#[derive(clap::Args)]
pub struct Args {
    /// List a copy of a home folder, or of a harness's folder such as .claude
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// The output is always NDJSON
    #[arg(long, hide = true)]
    json: bool,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let mut config = settings.agent_config()?;
    if let Some(folder) = &args.from {
        config.roots = settings.roots_of_copy(folder)?;
    }
    let roots = config.roots.clone();
    let scan = tokio::task::spawn_blocking(move || relic_agent::survey(&config)).await?;
    for source in &scan.sources {
        output::print_json(&json!({
            "source": source.name,
            "harness": source.harness(),
            "layout": source.layout,
            "path": source.path.to_string_lossy(),
            "bytes": source.size,
            "modified": source.modified,
        }))?;
    }
    if scan.sources.is_empty() {
        output::note(progress::nothing_found(&roots));
    }
    let problems = scan.problems.len() as u64;
    progress::note_some(scan.problems.into_iter());
    ensure!(problems == 0, "{} could not be read", output::counted(problems, "path"));
    Ok(())
}
