//! `relic backup` and `relic verify`

use anyhow::bail;
use relic_proto::api::{BackupAnswer, BackupsAnswer, VerifyAnswer};
use serde_json::json;

use crate::api::{self, Format};
use crate::output::{self, PLAIN, TROUBLE, Table, Text, count, counted};
use crate::settings::Settings;

const REPAIR: &str = "Stop the hub and run `relic repair`";

#[derive(clap::Subcommand)]
pub enum Command {
    /// Bring the running hub's backup up to date
    Now(Format),
    /// List the backups in the hub's folder
    List(Format),
}

pub async fn run(command: Command, settings: &Settings) -> anyhow::Result<()> {
    match command {
        Command::Now(format) => now(&format, settings).await,
        Command::List(format) => format.get_and_show(settings, "/backups", &[], list).await,
    }
}

async fn now(format: &Format, settings: &Settings) -> anyhow::Result<()> {
    let (answer, json): (BackupAnswer, _) = api::post(&settings.client()?, "/backups", &json!({})).await?;
    let BackupAnswer { backup, sessions_written, bytes_written, damaged } = answer;
    if format.json {
        output::print_json(&json)?;
    } else {
        let (written, whole) = (output::bytes(bytes_written), output::bytes(backup.bytes));
        let line = format!(
            "Wrote {} ({written}) to {}, which takes {whole}.",
            counted(sessions_written, "session"),
            backup.folder
        );
        output::print(Text::new().push(PLAIN, line).end_line())?;
    }
    if damaged > 0 {
        bail!("{} could not be read whole; the backup keeps what it had. {REPAIR}", counted(damaged, "session"));
    }
    Ok(())
}

fn list(answer: BackupsAnswer) -> anyhow::Result<()> {
    if answer.backups.is_empty() {
        output::note("This hub has no backups. `hub.backups` in its config.toml names their folder.");
        return Ok(());
    }
    let mut table = Table::new(["MADE", "SESSIONS", "SIZE", "STATE", "FOLDER"]).right(&["SESSIONS", "SIZE"]);
    for backup in &answer.backups {
        let made = backup.time.map_or("not yet".to_owned(), output::local_time);
        let state = if backup.is_current { "current" } else { "earlier" };
        table.row([made.as_str(), &count(backup.sessions), &output::bytes(backup.bytes), state, &backup.folder]);
    }
    Ok(table.print()?)
}

pub async fn verify(format: &Format, settings: &Settings) -> anyhow::Result<()> {
    let (answer, json): (VerifyAnswer, _) = api::post(&settings.client()?, "/verify", &json!({})).await?;
    let is_sound = answer.damaged_sessions.is_empty() && answer.damaged_parts.is_empty();
    if format.json {
        output::print_json(&json)?;
    } else {
        let mut text = Text::new();
        let read = format!("Read {} and {}", counted(answer.sessions, "session"), counted(answer.rows, "row"));
        text.push(PLAIN, read).push(PLAIN, if is_sound { ", and found no damage." } else { "." }).end_line();
        for (what, names) in
            [("Damaged session", &answer.damaged_sessions), ("Damaged table or index", &answer.damaged_parts)]
        {
            names.iter().for_each(|name| _ = text.push(TROUBLE, what).push(PLAIN, format!("  {name}")).end_line());
        }
        if answer.backup_files_rewritten > 0 {
            let files = counted(answer.backup_files_rewritten, "file");
            text.push(PLAIN, format!("The backup had {files} missing or damaged, and was made again. Check its disk."))
                .end_line();
        }
        output::print(&text)?;
    }
    if is_sound { Ok(()) } else { bail!("the hub's database is damaged. {REPAIR}") }
}
