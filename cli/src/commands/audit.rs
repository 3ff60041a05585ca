//! `relic audit`

use relic_proto::api::AuditAnswer;

use crate::api::Format;
use crate::output::{self, Table};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Args {
    /// Entries to show, 1 to 200 [default: 50]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<String>,
    #[command(flatten)]
    format: Format,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let limit = args.limit.map(|limit| ("limit", limit.to_string()));
    let parameters: Vec<_> = limit.into_iter().chain(args.cursor.map(|cursor| ("cursor", cursor))).collect();
    args.format.get_and_show(settings, "/audit", &parameters, show).await
}

fn show(answer: AuditAnswer) -> anyhow::Result<()> {
    if answer.entries.is_empty() {
        output::note("The audit log is empty.");
        return Ok(());
    }
    let mut table = Table::new(["TIME", "TOKEN", "WHAT HAPPENED"]);
    for entry in &answer.entries {
        table.row([&output::local_time(entry.time), entry.token.as_deref().unwrap_or("-"), &entry.sentence()]);
    }
    table.print()?;
    if let Some(cursor) = answer.next_cursor {
        output::note(format!("Older entries: relic audit --cursor {}", output::shell_word(&cursor)));
    }
    Ok(())
}
