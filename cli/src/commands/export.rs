//! `relic export`

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use reqwest::Method;
use tempfile::NamedTempFile;

use super::WrongUsage;
use crate::settings::Settings;
use crate::{output, signals};

const EXAMPLES: &str = "\
The file holds every user's sessions, private ones too. It needs a token with the `admin` scope.
While this machine's own hub is stopped, its data is read directly.

Examples:
  relic export relic.ndjson.zst
  zstd -dc relic.ndjson.zst | tail -1";

/// The hub sends something for every megabyte that it reads.
const SILENCE_LIMIT: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Where to write. A file that is there is replaced once the new one is whole
    file: PathBuf,
    /// Read the data in RELIC_HOME or RELIC_DATABASE_URL, whichever hub this machine is linked to
    #[cfg(feature = "hub")]
    #[arg(long)]
    offline: bool,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    let path = &args.file;
    if path == Path::new("-") || path.metadata().is_ok_and(|found| !found.is_file()) {
        let advice = "name one, such as relic.ndjson.zst. For a stream, use the hub's `GET /export`";
        return Err(WrongUsage(format!("{} is not a file; {advice}", path.display())).into());
    }
    let cannot_write = || format!("cannot write {}", path.display());
    // A link stays a link, and its target is replaced.
    let target = path.canonicalize().or_else(|_| std::path::absolute(path)).with_context(cannot_write)?;
    let folder = target.parent().with_context(cannot_write)?;
    // It is made with mode 0600, and removed on any failure.
    let unfinished = NamedTempFile::with_prefix_in(".relic-export-", folder).with_context(cannot_write)?;

    let stop = signals::stop_requested()?;
    let (source, is_damaged) =
        stop.run_until_cancelled(fill(&unfinished, &args, settings)).await.context("the export was stopped")??;
    if is_damaged {
        // An earlier export may hold what this one lacks.
        let mut partial = target.into_os_string();
        partial.push(".partial");
        unfinished.persist(&partial).map_err(|failure| failure.error).with_context(cannot_write)?;
        output::note(format!("The hub's database is damaged. What could be read is in {}.", partial.display()));
        // Where the hub is running, this names the sessions.
        super::backup::verify(&crate::api::Format { json: false }, settings).await.ok();
        anyhow::bail!("the export lacks what is damaged. Stop the hub, run `relic repair`, and export again");
    }
    let file = unfinished.persist(&target).map_err(|failure| failure.error).with_context(cannot_write)?;
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(cannot_write)?;
    output::note(format!("Exported {source} to {} ({}).", path.display(), output::bytes(file.metadata()?.len())));
    Ok(())
}

/// Says what it read, and whether that is damaged.
async fn fill(file: &NamedTempFile, args: &Args, settings: &Settings) -> anyhow::Result<(String, bool)> {
    #[cfg(feature = "hub")]
    if args.offline || settings.talks_to_own_hub()? {
        let config = settings.stored_hub_config()?;
        if args.offline || relic_hub::has_idle_data(&config) {
            let source = super::import::describe(&config);
            output::note(format!("Reading {source} directly."));
            relic_hub::export_offline(&config, file.reopen()?).await?;
            return Ok((source, relic_hub::is_damaged(&config)));
        }
    }
    let source = download(file, &args.file, settings).await?;
    Ok((source, crate::api::is_damaged(&settings.client()?).await))
}

async fn download(file: &NamedTempFile, path: &Path, settings: &Settings) -> anyhow::Result<String> {
    let client = settings.client()?;
    let asking = tokio::time::timeout(SILENCE_LIMIT, client.send(client.request(Method::GET, "/export")));
    let mut response = asking.await.context("the hub did not answer")??;
    let broke_off = || format!("the export broke off, so {} was not written; the hub's log says why", path.display());
    let cannot_write = || format!("cannot write {}", path.display());

    let style = ProgressStyle::with_template("{spinner} {decimal_bytes}  {decimal_bytes_per_sec}")?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let mut writer = bar.wrap_write(file.as_file());
    loop {
        let next = tokio::time::timeout(SILENCE_LIMIT, response.chunk()).await.with_context(broke_off)?;
        let Some(bytes) = next.with_context(broke_off)? else { break };
        writer.write_all(&bytes).with_context(cannot_write)?;
    }
    file.as_file().sync_all().with_context(cannot_write)?;

    // A proxy can make a cut answer look whole. The checksum follows the last line.
    let written = file.reopen()?;
    let checked = tokio::task::spawn_blocking(move || zstd::stream::copy_decode(written, io::sink())).await?;
    ensure!(checked.is_ok() && bar.position() > 0, broke_off());
    Ok(format!("the hub at {}", client.url()))
}
