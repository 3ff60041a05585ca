//! One pass: brings the hub up to date with this machine's transcripts and memory files.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use relic_memory::Checkout;
use relic_proto::Harness;
use relic_proto::ids::Key;
use relic_proto::sync::{Hello, Machine, OffList, Problem, Report, Wait, Welcome, Withhold};
use tokio::task::spawn_blocking;
use tokio_util::sync::CancellationToken;

use crate::cache::Cache;
use crate::held::Releases;
use crate::hub::{Hub, OffListChanged, OnEvent, Stopped, is_restored, off_list};
use crate::judge::Judge;
use crate::off::Off;
use crate::outgoing::Outgoing;
use crate::packer::Work;
use crate::project::Projects;
use crate::scan::Scan;
use crate::sender::Sender;
use crate::state::State;
use crate::transcript::{CHUNK_BYTES, Reading};
use crate::{
    AgentConfig, ClientError, Event, HubClient, PushOptions, Summary, accepted, databases, memory, off_folders, plan,
};

const LOCK_POLL: Duration = Duration::from_millis(100);
const INSUFFICIENT_STORAGE: u16 = 507;
const REPORTED_PROBLEMS: usize = 100;

#[derive(Debug, thiserror::Error)]
#[error("this machine took a new id")]
struct TookNewId;

pub struct Pass {
    pub config: AgentConfig,
    /// Without one the pass is a dry run, as if for a hub that holds nothing.
    pub client: Option<HubClient>,
    pub options: PushOptions,
    pub stop: CancellationToken,
    pub on_event: OnEvent,
}

impl Pass {
    /// Fails when the hub or the agent's own folder does. Trouble with a transcript is in the summary.
    pub async fn run(mut self) -> anyhow::Result<Summary> {
        let mut summary = Summary::default();
        // A copy is imported only when the user names it, so nothing in it waits.
        if !self.options.import {
            let (mut config, is_whole) = (self.config.clone(), self.options.only.is_none());
            let refresh = move || {
                config.refresh_roots();
                (if is_whole { config.waiting_stores() } else { Vec::new() }, config)
            };
            (summary.stores_waiting, self.config) = spawn_blocking(refresh).await?;
        }
        let mut outcome = self.push(&mut summary).await;
        while outcome
            .as_ref()
            .is_err_and(|error| error.is::<OffListChanged>() || error.is::<TookNewId>() || is_restored(error))
        {
            outcome = self.push(&mut summary).await;
        }
        match outcome {
            Ok(()) => Ok(summary),
            Err(error) if error.is::<Stopped>() => Ok(Summary { stopped: true, ..summary }),
            Err(error) if error.downcast_ref().and_then(ClientError::status) == Some(INSUFFICIENT_STORAGE) => {
                Err(error.context("pushing is paused because the hub's disk is nearly full"))
            }
            Err(error) => Err(error),
        }
    }

    async fn push(&self, summary: &mut Summary) -> anyhow::Result<()> {
        let (state, lock) = self.lock().await?;
        let (machine, mut cache, outgoing) = self.prepare(&state, self.client.is_some()).await?;
        let client = self.client.as_ref().map(|client| client.tracking(cache.last_mark()));
        let hub = client.map(|client| Hub { client, stop: self.stop.clone(), on_event: self.on_event.clone() });
        let live_hub = hub.as_ref().filter(|_| !self.options.dry_run);

        let mut welcome = Welcome { any_harness: true, closes_sessions: true, ..Welcome::default() };
        if let Some(hub) = &hub {
            let mut homes = if self.options.import { Vec::new() } else { self.config.off_paths.homes() };
            homes.iter_mut().for_each(|home| outgoing.path(home));
            let lease = (lock.is_some() && !self.options.import && !self.options.dry_run)
                .then(|| state.offer_lease())
                .flatten();
            let hello =
                Hello { machine: machine.clone(), agent_version: env!("CARGO_PKG_VERSION").into(), homes, lease };
            let mut answer = hub.call(|| hub.client.hello(&hello)).await;
            if answer.as_ref().is_err_and(is_restored) {
                cache.note_restore();
                answer = hub.call(|| hub.client.hello(&hello)).await;
            }
            welcome = answer?;
            if welcome.is_copy && hello.lease.is_some() {
                tracing::warn!(
                    "another machine has pushed with this one's id, so this one takes a new id and inherits its rules"
                );
                state.take_new_id(&machine.id).context("cannot give this machine an id of its own")?;
                return Err(TookNewId.into());
            }
            hello.lease.iter().for_each(|lease| state.note_lease_taken(lease));
            cache.meet(&welcome, &machine.id);
        }
        let mut log_position = welcome.log_position;
        let releases = Releases::load(&state.releases_path());
        let off_key = self.off_key(&welcome, &releases);
        cache.set_off(off_key);
        if welcome.closes_sessions && !self.options.import {
            cache.regroup_once(|| self.config.environment.home.ancestors().any(|above| Checkout::at(above).is_some()));
        }
        if let Some(hub) = live_hub.filter(|_| lock.is_some()) {
            self.withhold(hub, &machine, &welcome, off_key, &mut cache).await?;
        }
        let (scan, mut cache) = self.plan(cache, welcome.any_harness, summary).await?;
        if live_hub.is_some() {
            // The cache is saved at once, because pushing raises a restored hub's receipt, after which nothing would expose stale stamps.
            state.save(&mut cache).await;
        }
        summary.failures = scan.problems;
        let projects = self.projects(&state);
        let judge = match off_key.filter(|_| !scan.sources.is_empty()) {
            Some(key) => {
                let list = off_list(hub.as_ref().filter(|_| welcome.off_list.is_some()), &machine).await?;
                let off = Off::new(key, &machine.id, self.config.off_paths.clone(), list, state.off_folders_path());
                Some(Judge::new(off.releasing(releases.clone()), welcome.closes_sessions, &self.config, &state))
            }
            None => None,
        };
        let stored = scan.sources.iter().map(|source| cache.is_whole(source)).collect();
        let reading = Reading {
            outgoing: outgoing.clone(),
            judge,
            projects,
            titles: scan.titles,
            chunk_bytes: CHUNK_BYTES,
            hub_regroups: welcome.closes_sessions,
        };
        let mut sender = Sender {
            work: Arc::new(Work::new(machine.clone(), scan.sources, stored)),
            hub: hub.clone(),
            is_dry_run: live_hub.is_none(),
            stop: &self.stop,
            on_event: &self.on_event,
            state: &state,
            cache: &mut cache,
            summary,
            log_position: &mut log_position,
            off_list: welcome.off_list,
        };
        let mut outcome = sender.send_all(reading).await;
        summary.held = cache.held();
        // Memory files come second, because the transcripts tell which folders to look in.
        if outcome.is_ok() {
            let mut step = memory::Step {
                config: self.config.clone(),
                options: self.options.clone(),
                machine: machine.clone(),
                hub: hub.clone(),
                stop: self.stop.clone(),
                outgoing: outgoing.clone(),
                off_key,
                off_list: welcome.off_list,
                off_folders: state.off_folders_path(),
                releases,
                cache,
                summary: std::mem::take(summary),
                log_position,
            };
            step.config.roots.others.retain(|_| welcome.any_harness);
            let projects = self.projects(&state);
            (outcome, memory::Step { cache, summary: *summary, log_position, .. }) =
                spawn_blocking(move || (step.run(projects), step)).await?;
        }
        summary.failures.sort();
        let Some(hub) = live_hub else { return outcome };

        // Without the lock the pass could not remember what it reported.
        if outcome.is_ok() && lock.is_some() {
            outcome = self.report(hub, machine, &summary.failures, off_key.is_none(), &outgoing, &mut cache).await;
        }
        state.save(&mut cache).await;
        drop(lock);
        outcome?;
        if self.options.wait {
            (self.on_event)(Event::WaitingForIndex);
            let wait = Wait { log_position };
            while !hub.call(|| hub.client.wait(&wait)).await?.searchable {}
        }
        Ok(())
    }

    fn projects(&self, state: &State) -> Projects {
        if self.options.import {
            return Projects::on_another_disk();
        }
        Projects::on_this_disk().remembering(off_folders::load(&state.off_folders_path()))
    }

    async fn lock(&self) -> anyhow::Result<(State, Option<File>)> {
        let state = State::of(&self.config, self.options.import);
        let mut has_said = false;
        loop {
            let locking = state.clone();
            if let Some(lock) = spawn_blocking(move || locking.try_lock()).await?? {
                return Ok((state, Some(lock)));
            }
            if let Some(state) = self.options.only.as_ref().and_then(|_| state.read_only()) {
                return Ok((state, None));
            }
            if !std::mem::replace(&mut has_said, true) {
                (self.on_event)(Event::WaitingForLock);
            }
            self.stop.run_until_cancelled(tokio::time::sleep(LOCK_POLL)).await.ok_or(Stopped)?;
        }
    }

    async fn prepare(&self, state: &State, has_hub: bool) -> anyhow::Result<(Machine, Cache, Outgoing)> {
        let (state, config) = (state.clone(), self.config.clone());
        spawn_blocking(move || {
            let cache = if has_hub { Cache::load(&state.cache_path()) } else { Cache::default() };
            accepted::remember_first(&state)?;
            Ok((state.machine(&config.machine_name)?, cache, Outgoing::new(&config)?))
        })
        .await?
    }

    /// A scan that holds only the sources to open.
    async fn plan(&self, mut cache: Cache, any_harness: bool, summary: &mut Summary) -> anyhow::Result<(Scan, Cache)> {
        let (roots, options) = (self.config.roots.clone(), self.options.clone());
        let planning = spawn_blocking(move || {
            let mut scan = match &options.only {
                Some(paths) => plan::find_only(&roots, paths, &mut cache),
                None => plan::find(&roots, &mut cache),
            };
            let unlisted = databases::list_changed(&mut scan, &mut cache);
            let found = scan.sources.len() as u64 + unlisted;
            plan::keep_pending(&mut scan.sources, &cache, &options);
            // An older hub would refuse a whole batch for one name. These get no stamp, and so stay pending.
            let pending = scan.sources.len();
            scan.sources.retain(|source| any_harness || Harness::ALL.contains(&source.harness()));
            let waiting = (pending - scan.sources.len()) as u64;
            let bytes = scan.sources.iter().map(|source| cache.new_bytes(source)).sum();
            (scan, cache, found, waiting, bytes)
        });
        let (scan, cache, found, waiting, bytes) = self.stop.run_until_cancelled(planning).await.ok_or(Stopped)??;
        summary.files_awaiting_hub = waiting;
        (summary.files_found, summary.files_opened) = (found, scan.sources.len() as u64);
        (self.on_event)(Event::Planned { found, files: summary.files_opened, bytes });
        Ok((scan, cache))
    }

    /// Changes whenever what must stay on this machine may have. Unset while nothing is off.
    fn off_key(&self, welcome: &Welcome, releases: &Releases) -> Option<Key> {
        let keys = [welcome.off_list, self.config.off_paths.key()];
        let bytes = keys.map(|key| key.unwrap_or_default().0.to_le_bytes());
        let key =
            || Key::of(&[bytes.as_flattened(), &releases.key().0.to_le_bytes(), &[welcome.closes_sessions.into()]]);
        keys.iter().any(Option::is_some).then(key)
    }

    /// Tells the hub which of the folders that it holds are off in a way that it cannot see: by the config, or
    /// behind a link.
    async fn withhold(
        &self,
        hub: &Hub,
        machine: &Machine,
        welcome: &Welcome,
        key: Option<Key>,
        cache: &mut Cache,
    ) -> anyhow::Result<()> {
        if key == cache.withheld() && (key.is_some() || !welcome.withholds) {
            return Ok(());
        }
        let OffList { choices, mut working_folders, .. } = off_list(Some(hub), machine).await?;
        let (paths, on_hub) = (self.config.off_paths.clone().with_rules(&choices, &machine.id), choices.policy());
        let is_behind_link =
            |folder: &str| paths.fitting_rule(folder).is_some() && on_hub.off_folder(&machine.id, folder).is_none();
        working_folders.retain(|folder| paths.fitting_glob(folder).is_some() || is_behind_link(folder));
        let request = Withhold { machine: machine.clone(), working_folders };
        hub.call(|| hub.client.withhold(&request)).await?;
        cache.set_withheld(key);
        Ok(())
    }

    /// Tells the hub which files could not be pushed, unless it knows already. A file's path names its project,
    /// which for an unreadable one may be off.
    async fn report(
        &self,
        hub: &Hub,
        machine: Machine,
        failures: &[String],
        may_name_paths: bool,
        outgoing: &Outgoing,
        cache: &mut Cache,
    ) -> anyhow::Result<()> {
        let key = Key::of(&failures.iter().map(String::as_bytes).collect::<Vec<_>>());
        // A partial pass has not tried every file, so it may only replace an empty list.
        let is_partial = self.options.since.is_some() || self.options.only.is_some();
        if cache.reported() == Some(key) || is_partial && cache.reported() != Some(Key::of(&[])) {
            return Ok(());
        }
        let (named, rest) = failures.split_at(failures.len().min(if may_name_paths { REPORTED_PROBLEMS } else { 0 }));
        let mut problems: Vec<_> = named.iter().map(|message| Problem { message: message.clone(), count: 1 }).collect();
        if !rest.is_empty() {
            let count = rest.len().try_into().unwrap_or(u32::MAX);
            problems.push(Problem {
                message: "other files could not be pushed; `relic push` on that machine names them".into(),
                count,
            });
        }
        outgoing.problems(&mut problems);
        let report = Report { machine, problems };
        hub.call(|| hub.client.report(&report)).await.context("cannot report unreadable files")?;
        cache.set_reported(key);
        Ok(())
    }
}
