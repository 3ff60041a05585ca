//! `relic audit`

use relic_proto::api::AuditAnswer;
use serde_json::Value;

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
    let mut table = Table::new(["TIME", "USER", "TOKEN", "ACTION", "DETAIL"]);
    for entry in &answer.entries {
        let (user, token) = (entry.user.as_deref().unwrap_or("(the hub)"), entry.token.as_deref().unwrap_or("-"));
        table.row([&output::local_time(entry.time), user, token, &entry.action, &described(&entry.detail)]);
    }
    table.print()?;
    if let Some(cursor) = answer.next_cursor {
        output::note(format!("Older entries: relic audit --cursor {}", output::shell_word(&cursor)));
    }
    Ok(())
}

/// `user=grace scopes=read,push label="old laptop"`
fn described(detail: &Value) -> String {
    match detail {
        Value::Object(fields) => {
            let present = fields.iter().filter(|(_, value)| !value.is_null());
            present.map(|(name, value)| format!("{name}={}", described(value))).collect::<Vec<_>>().join(" ")
        }
        Value::Array(items) => items.iter().map(described).collect::<Vec<_>>().join(","),
        Value::String(word) if !word.contains(char::is_whitespace) => word.clone(),
        other => other.to_string(),
    }
}
