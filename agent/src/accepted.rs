//! Which stores this machine reads. One that an upgrade has found waits, so that nothing is published by surprise.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, ensure};
use relic_proto::Harness;

use crate::config::Store;
use crate::state::State;
use crate::{AgentConfig, Roots, scan};

const ALL: &str = "all";

struct Accepted(BTreeSet<String>);

impl Accepted {
    fn load(state: &State) -> Self {
        let names = match fs::read_to_string(state.accepted_path()) {
            Ok(names) => return Self(names.lines().map(str::to_owned).collect()),
            // relic 0.1 kept no such list, and read its two harnesses.
            Err(_) if state.has_pushed() => Harness::NAMES.to_vec(),
            Err(_) => relic_harness::store_names(),
        };
        Self(names.into_iter().map(str::to_owned).collect())
    }

    fn covers(&self, store: &Store) -> bool {
        store.is_listed || self.0.contains(store.name)
    }

    fn save(&self, state: &State) -> anyhow::Result<()> {
        let (path, lines) = (state.accepted_path(), String::from_iter(self.0.iter().map(|name| format!("{name}\n"))));
        state.write(&path, lines.as_bytes()).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Call it before a machine gets its id. A new install accepts all stores that its version knows.
pub(crate) fn remember_first(state: &State) -> anyhow::Result<()> {
    if state.has_pushed() { Ok(()) } else { Accepted::load(state).save(state) }
}

impl AgentConfig {
    /// Works the roots out again from the stores that are accepted.
    pub fn refresh_roots(&mut self) {
        if !self.roots.stores.is_empty() {
            let accepted = Accepted::load(&State::of(self, false));
            self.roots = Roots::of_stores(std::mem::take(&mut self.roots.stores), |store| accepted.covers(store));
        }
    }

    /// The names of the stores that hold transcripts, and wait to be accepted. It blocks while it scans.
    pub fn waiting_stores(&self) -> Vec<&'static str> {
        let accepted = Accepted::load(&State::of(self, false));
        let waiting = self.roots.stores.iter().filter(|store| !accepted.covers(store)).filter(|store| {
            let roots = Roots::of_stores(vec![(*store).clone()], |_| true);
            let is_new = roots.all().any(|root| self.roots.all().all(|read| read != root));
            is_new && !scan::scan(&roots).sources.is_empty()
        });
        BTreeSet::from_iter(waiting.map(|store| store.name)).into_iter().collect()
    }

    /// Each name is a store's, or `all`. Unless `is_kept`, they are read with this config alone, as for a dry run.
    pub fn accept(&mut self, names: &[String], is_kept: bool) -> anyhow::Result<()> {
        let known = relic_harness::store_names();
        for name in names.iter().filter(|name| *name != ALL) {
            ensure!(known.contains(&name.as_str()), "`{name}` is none of: {}, {ALL}", known.join(", "));
            let is_off = self.roots.stores.iter().all(|store| store.name != name);
            ensure!(!is_off, "{name} is turned off under [harnesses] in config.toml");
        }
        let is_named = |store: &str| names.iter().any(|name| name == ALL || name == store);
        if is_kept {
            let state = State::of(self, false);
            let mut accepted = Accepted::load(&state);
            accepted.0.extend(known.into_iter().filter(|store| is_named(store)).map(str::to_owned));
            accepted.save(&state)?;
        } else {
            self.roots.stores.iter_mut().for_each(|store| store.is_listed |= is_named(store.name));
        }
        self.refresh_roots();
        Ok(())
    }
}
