//! `relic push`: one pass.

use std::fmt::Display;
use std::path::PathBuf;

use anyhow::ensure;
use jiff::Timestamp;
use relic_agent::{AgentConfig, ClientError, Held, HubClient, Pass, PushOptions, Summary};
use relic_memory::Environment;
use tokio_util::sync::CancellationToken;

use crate::output::{self, PLAIN, Text, count, counted};
use crate::settings::Settings;
use crate::{held, progress, signals, small_pages};

#[derive(clap::Args)]
pub struct Args {
    /// Return only when the rows are searchable
    #[arg(long, conflicts_with = "dry_run")]
    wait: bool,
    /// Send no rows; report what would be sent and redacted
    #[arg(long)]
    dry_run: bool,
    /// Only transcripts modified since a date, a time or an age such as 7d
    #[arg(long, value_name = "DATE", value_parser = crate::filters::instant)]
    since: Option<Timestamp>,
    /// Import a copy of a home folder, or of a harness's folder such as .claude. An import only adds rows
    #[arg(long, value_name = "DIR", requires = "machine")]
    from: Option<PathBuf>,
    /// The name of the machine that the transcripts come from
    #[arg(long, value_name = "NAME", value_parser = parse_machine)]
    machine: Option<String>,
    /// Send nothing; list the transcripts that are held back because their project is unknown
    #[arg(long, conflicts_with_all = ["wait", "dry_run", "since", "release"])]
    held: bool,
    /// Let held work go, and push: a session's id or its start, a folder's path, or `all`. May be repeated
    #[arg(long, value_name = "ID", conflicts_with = "dry_run")]
    release: Vec<String>,
    /// Start reading a harness or app that an upgrade has found, or `all`. May be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "from")]
    accept: Vec<String>,
    /// Print the summary as JSON
    #[arg(long)]
    json: bool,
}

fn parse_machine(text: &str) -> Result<String, &'static str> {
    Some(text.trim().to_owned()).filter(|name| !name.is_empty()).ok_or("a machine needs a name")
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    small_pages::prefer();
    let mut config = settings.agent_config()?;
    if !args.accept.is_empty() {
        config.accept(&args.accept, !args.dry_run)?;
    }
    if let Some(folder) = &args.from {
        config.roots = settings.roots_of_copy(folder)?;
        let copy = folder.canonicalize()?;
        config.environment = Environment { top: copy.clone(), ..Environment::at_home(copy) };
    }
    if let Some(name) = args.machine {
        config.machine_name = name;
    }
    let options = PushOptions {
        dry_run: args.dry_run,
        wait: args.wait,
        since: args.since,
        only: None,
        import: args.from.is_some(),
    };
    let stop = signals::stop_requested()?;
    if args.held || !args.release.is_empty() {
        let held = held_now(&config, settings, options.import, &stop).await?;
        if args.held {
            return held::print(&held, args.json);
        }
        for release in held::releases(&args.release, &held)? {
            relic_agent::release(&config, release)?;
        }
    }
    let summary = match args.dry_run {
        true => dry_run(&config, settings, &options, &stop).await?,
        false => pass(&config, Some(settings.client()?), &options, &stop).await?,
    };

    progress::note_damage(&summary);
    progress::note_some(progress::left_out(&summary).into_iter());
    if args.json {
        output::print_json(&summary)?;
    } else {
        output::print(Text::new().block(PLAIN, &describe(&summary, args.dry_run)).end_line())?;
    }
    ensure!(!summary.stopped, "stopped before the end; the next push goes on from here");
    ensure!(summary.failures.is_empty(), "{} could not be pushed", counted(summary.failures.len() as u64, "path"));
    Ok(())
}

async fn pass(
    config: &AgentConfig,
    client: Option<HubClient>,
    options: &PushOptions,
    stop: &CancellationToken,
) -> anyhow::Result<Summary> {
    let (on_event, _bar) = progress::listener(&config.roots, if options.dry_run { "Reading" } else { "Pushing" }, true);
    Pass { config: config.clone(), client, options: options.clone(), stop: stop.clone(), on_event }.run().await
}

/// What a push would hold back under the hub's present rules.
async fn held_now(
    config: &AgentConfig,
    settings: &Settings,
    import: bool,
    stop: &CancellationToken,
) -> anyhow::Result<Vec<Held>> {
    let options = PushOptions { dry_run: true, import, ..PushOptions::default() };
    let (on_event, _bar) = progress::listener(&config.roots, "Reading", false);
    let pass = Pass { config: config.clone(), client: Some(settings.client()?), options, stop: stop.clone(), on_event };
    let summary = pass.run().await?;
    ensure!(!summary.stopped, "stopped before the end");
    Ok(summary.held)
}

/// Asks the hub what it has already, if there is one to ask.
async fn dry_run(
    config: &AgentConfig,
    settings: &Settings,
    options: &PushOptions,
    stop: &CancellationToken,
) -> anyhow::Result<Summary> {
    let no_hub = match settings.client() {
        Ok(client) => match pass(config, Some(client), options, stop).await {
            Err(error) if error.is::<ClientError>() => error,
            outcome => return outcome,
        },
        Err(error) => error,
    };
    output::note(format!("Counting as for an empty hub, because none can be asked ({no_hub:#})."));
    pass(config, None, options, stop).await
}

fn describe(summary: &Summary, is_dry_run: bool) -> String {
    let off = [(summary.files_off, "transcript"), (summary.memory_files_off, "memory file")];
    let off: Vec<_> =
        off.into_iter().filter(|(files, _)| *files > 0).map(|(files, noun)| counted(files, noun)).collect();
    let off = (!off.is_empty()).then(|| format!("Kept on this machine, as off: {}.", off.join(" and ")));
    let closed = (summary.files_closed > 0).then(|| {
        let (files, state) = (counted(summary.files_closed, "transcript"), if is_dry_run { "would be" } else { "is" });
        format!("{files} went into an off folder: what the hub has {state} private, and the rest stays here.")
    });
    let held = held::describe(&summary.held).map(|held| format!("Held back: {held}. {}", held::REMEDY));
    let sent = Some(describe_sent(summary, is_dry_run));
    let lines = [sent, progress::memory_pushed(summary, is_dry_run), off, closed, held];
    lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
}

fn describe_sent(summary: &Summary, is_dry_run: bool) -> String {
    if summary.files_sent == 0 {
        return format!("Nothing new in {}.", counted(summary.files_found, "transcript"));
    }
    if !is_dry_run {
        return progress::pushed(summary);
    }
    let (amount, rows, redacted) = (progress::amount(summary), by_kind(&summary.rows_sent), by_kind(&summary.redacted));
    format!("Would push {amount}.\nRows: {rows}\nWould redact: {redacted}")
}

fn by_kind(counts: &std::collections::BTreeMap<impl Display, u64>) -> String {
    let counts: Vec<_> = counts.iter().map(|(kind, number)| format!("{} {kind}", count(*number))).collect();
    if counts.is_empty() { "none".to_owned() } else { counts.join(", ") }
}
