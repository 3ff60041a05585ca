//! A seeded campaign of faults, after which the hub holds exactly what one clean push gives.
//! See `docs/reference/faults.md`.

mod archive;
mod audit;
mod campaign;
mod damage;
mod database;
mod disk;
mod laptop;
mod postgres;
mod strike;

use std::collections::BTreeMap;
use std::io::Write;

use fastrand::Rng;

use self::campaign::Campaign;
use self::strike::Fault;

const ROUNDS_BETWEEN_CLEAN_PUSHES: usize = 50;

/// What happened in each round. A failure prints it.
struct History {
    seed: u64,
    rounds: Vec<(Fault, Vec<String>)>,
}

impl History {
    fn note(&mut self, event: impl Into<String>) {
        self.rounds.last_mut().unwrap().1.push(event.into());
    }

    fn summary(&self) -> String {
        let mut tally: BTreeMap<Fault, (usize, BTreeMap<&str, usize>)> = BTreeMap::new();
        for (fault, events) in &self.rounds {
            let (rounds, counts) = tally.entry(*fault).or_default();
            *rounds += 1;
            events.iter().for_each(|event| *counts.entry(event.split(':').next().unwrap()).or_default() += 1);
        }
        let lines = tally.iter().map(|(fault, (rounds, counts))| format!("\n{rounds:4} {fault:?} {counts:?}"));
        format!("fault campaign, seed {}, {} rounds:{}", self.seed, self.rounds.len(), lines.collect::<String>())
    }
}

impl Drop for History {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (round, (fault, events)) in (1..).zip(&self.rounds) {
                eprintln!("round {round}: {fault:?} {events:?}");
            }
            eprintln!("failed in round {} of RELIC_FAULT_SEED={}", self.rounds.len(), self.seed);
        }
    }
}

/// The test runner would swallow `eprintln!`.
fn say(text: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{text}");
}

fn setting<T: std::str::FromStr>(variable: &str) -> Option<T> {
    let text = std::env::var(variable).ok()?;
    Some(text.parse().unwrap_or_else(|_| panic!("{variable} cannot be `{text}`")))
}

/// Those that `RELIC_FAULT_KINDS` names, or all, as far as this machine and database allow them.
fn chosen_faults(campaign: &Campaign) -> Vec<Fault> {
    let named = |name: &str| {
        let found = Fault::ALL.iter().copied().find(|fault| format!("{fault:?}") == name);
        found.unwrap_or_else(|| panic!("RELIC_FAULT_KINDS: `{name}` is none of {:?}", Fault::ALL))
    };
    let names = setting::<String>("RELIC_FAULT_KINDS");
    let mut faults = names.map_or(Fault::ALL.to_vec(), |names| names.split(',').map(named).collect());
    faults.retain(|&fault| campaign.lacks_for(fault).map(|need| say(format!("skipped {fault:?}: {need}"))).is_none());
    assert!(!faults.is_empty(), "none of the faults can run here");
    faults
}

#[test]
fn after_any_faults_the_hub_holds_what_one_clean_push_gives() {
    let seed = setting("RELIC_FAULT_SEED").unwrap_or(1);
    let mut random = Rng::with_seed(seed);
    let mut campaign = Campaign::start(History { seed, rounds: Vec::new() }, random.fork());
    let faults = chosen_faults(&campaign);
    let rounds = setting("RELIC_FAULT_ROUNDS").unwrap_or(faults.len());

    // Dealt like cards, so that a short run has every kind. Later decks hold the quick ones twice.
    let mut deck = Vec::new();
    for round in 1..=rounds {
        if deck.is_empty() {
            deck.clone_from(&faults);
            deck.extend(faults.iter().filter(|fault| round > 1 && fault.is_quick()));
            random.shuffle(&mut deck);
        }
        campaign.round(deck.pop().unwrap());
        if round % ROUNDS_BETWEEN_CLEAN_PUSHES == 0 && round < rounds {
            campaign.compare_with_a_clean_push();
        }
    }
    let clean = campaign.compare_with_a_clean_push();
    say(campaign.history.summary());

    // The checks can fail: one changed word leaves every count as it was, and both find it.
    let laptop = &campaign.laptops[0];
    laptop.change_first_word();
    laptop.machine.push();
    let token = &campaign.hub.token;
    assert_ne!(audit::first_difference(&audit::view(&campaign.hub, token), &clean[0]), None);
    let complaint = audit::check_search(&campaign.hub, token, &laptop.words).unwrap_err();
    assert!(complaint.contains(&laptop.words[0]), "{complaint}");
}
