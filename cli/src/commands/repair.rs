//! `relic repair`

use std::path::PathBuf;

use anyhow::Context;
use relic_hub::Repaired;

use crate::consent;
use crate::output::{self, PLAIN, STRONG, TROUBLE, Text, counted};
use crate::settings::Settings;

const EXAMPLES: &str = "\
It works on the data in RELIC_HOME or RELIC_DATABASE_URL, while no hub runs on it. The old database is kept.

Examples:
  relic repair
  relic repair --from /Volumes/Spare/relic-backups";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Load this backup, or the latest in this folder, and take nothing from the database
    #[arg(long, value_name = "DIR")]
    from: Option<PathBuf>,
    /// Do it without asking
    #[arg(long, short)]
    yes: bool,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let config = settings.stored_hub_config()?;
    if !args.yes {
        let sources =
            args.from.as_ref().map_or("what is readable and the backup".into(), |from| from.display().to_string());
        consent::ask(&format!("Build a new database for {} from {sources}?", super::import::describe(&config)))?;
    }
    let repaired = relic_hub::repair(&config, args.from.as_deref()).await.context("the repair failed")?;
    Ok(output::print(&describe(&repaired))?)
}

fn describe(repaired: &Repaired) -> Text {
    let mut text = Text::new();
    text.push(STRONG, format!("Built a sound database with {}.", counted(repaired.sessions, "session"))).end_line();
    if let Some(cause) = &repaired.unread {
        let since = repaired.backup_time.map_or("it was set up".to_owned(), output::local_time);
        let line = format!(
            "Only the backup was read, as {cause}. What the hub got since {since} is lost unless a machine still has it."
        );
        text.push(PLAIN, line).end_line();
    }
    for (what, sessions) in [("Incomplete", &repaired.incomplete), ("Lost", &repaired.lost)] {
        sessions.iter().for_each(|name| _ = text.push(TROUBLE, what).push(PLAIN, format!("  {name}")).end_line());
    }
    if let Some(aside) = &repaired.set_aside {
        text.push(
            PLAIN,
            format!("The old database is in {aside}. `forget` does not reach it, so delete it once all is well."),
        )
        .end_line();
    }
    for other in &repaired.other_backups {
        text.push(PLAIN, format!("The backup in {} was not used; --from loads it.", other.display())).end_line();
    }
    let next = "Start the hub. Each machine then sends again all that it still has. Open invitations and dashboard sign-ins have ended.";
    text.push(PLAIN, next).end_line();
    text
}
