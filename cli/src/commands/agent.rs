//! `relic agent`: a pass at once, then on a schedule.

use indicatif::HumanDuration;
use relic_agent::{AgentConfig, HubClient, Pass, PushOptions, Schedule};
use tokio_util::sync::CancellationToken;

use crate::settings::Settings;
use crate::{output, progress, signals, small_pages};

#[derive(clap::Args)]
pub struct Args {
    /// A duration such as 10m, or a cron line in local time [default: `schedule` in config.toml, or 10m]
    #[arg(long, value_name = "WHEN")]
    schedule: Option<Schedule>,
}

pub async fn run(args: Args, settings: &Settings) -> anyhow::Result<()> {
    small_pages::prefer();
    let (mut config, client) = (settings.agent_config()?, settings.client()?);
    config.schedule = args.schedule.unwrap_or(config.schedule);
    let stop = signals::stop_requested()?;
    output::note(format!("Pushing to {} as {}, {}.", client.url(), config.machine_name, config.schedule));
    keep_pushing(config, client, stop).await
}

/// About how much disk a hub will need for what this machine has yet to push. It blocks while it scans.
#[cfg(feature = "hub")]
pub fn expected_disk_bytes(config: &AgentConfig) -> u64 {
    /// Rows and index together, as a share of the transcripts' size.
    const DISK_PERCENT: u64 = 40;
    relic_agent::pending_bytes(config).saturating_mul(DISK_PERCENT) / 100
}

/// Runs until `stop`. A failed pass is tried again sooner than the schedule would, at a slowing pace.
pub async fn keep_pushing(config: AgentConfig, client: HubClient, stop: CancellationToken) -> anyhow::Result<()> {
    let mut pusher = Pusher { config, client, stop, has_succeeded: false, failures: 0, said: Vec::new() };
    while !pusher.stop.is_cancelled() {
        let next = pusher.pass().await;
        pusher.stop.run_until_cancelled(next.wait()).await.transpose()?;
    }
    Ok(())
}

struct Pusher {
    config: AgentConfig,
    client: HubClient,
    stop: CancellationToken,
    has_succeeded: bool,
    /// Failed passes in a row.
    failures: u32,
    /// The last pass's troubles. Lasting ones are said once.
    said: Vec<String>,
}

impl Pusher {
    /// Makes a pass and says when the next is due.
    async fn pass(&mut self) -> Schedule {
        let (on_event, bar) = progress::listener(&self.config.roots, "Pushing", !self.has_succeeded);
        let (config, client, stop) = (self.config.clone(), Some(self.client.clone()), self.stop.clone());
        let outcome = Pass { config, client, options: PushOptions::default(), stop, on_event }.run().await;
        drop(bar);

        let summary = match outcome {
            Ok(summary) => summary,
            Err(error) => {
                self.failures += 1;
                let pause = self.config.schedule.retry_pause(self.failures);
                let trouble = vec![format!("{error:#}")];
                if trouble != self.said && !self.stop.is_cancelled() {
                    let cause = trouble[0].trim_end_matches('.');
                    output::note(format!(
                        "warning: {cause}. Trying again in {}, then less often.",
                        HumanDuration(pause)
                    ));
                }
                self.said = trouble;
                return Schedule::Every(pause);
            }
        };
        if summary.files_sent > 0 {
            output::note(progress::pushed(&summary));
        } else if !summary.stopped && summary.files_found > 0 && (!self.has_succeeded || self.failures > 0) {
            output::note(format!("Nothing new in {}.", output::counted(summary.files_found, "transcript")));
        }
        progress::memory_pushed(&summary, false).into_iter().for_each(output::note);
        progress::note_damage(&summary);
        let troubles = progress::left_out(&summary);
        if troubles != self.said {
            progress::note_some(troubles.iter().cloned());
        }
        (self.has_succeeded, self.failures, self.said) = (true, 0, troubles);
        self.config.schedule.clone()
    }
}
