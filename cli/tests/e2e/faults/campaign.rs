//! A hub and three machines of two users, and the course of one round.

use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;

use super::History;
use super::audit::{self, View};
use super::damage::Damage;
use super::database::Database;
use super::disk::Disk;
use super::laptop::{Laptop, Push};
use super::strike::Fault;
use crate::support::{Machine, TestHub, USER};

const TEAMMATE: &str = "bob";
const USERS: [&str; 2] = [USER, TEAMMATE];
/// The hub may take a moment to notice that its index is wrong.
const INDEX_PATIENCE: Duration = Duration::from_secs(60);

pub struct Campaign {
    // Fields drop in order, and a disk must be unmounted before its folder goes.
    pub hub_disk: Option<Disk>,
    pub hub: TestHub,
    pub database: Database,
    pub laptops: Vec<Laptop>,
    pub random: Rng,
    /// About how long the hub takes over a batch.
    pub batch_time: Duration,
    /// What this round did to the running hub's index.
    pub damage: Option<Damage>,
    /// For each of `USERS`.
    tokens: [String; 2],
    pub history: History,
}

impl Campaign {
    pub fn start(history: History, mut random: Rng) -> Self {
        let mut host = Machine::new("hub");
        let hub_disk = Disk::mount(&host.relic_home());
        // Or the hub would pause long before any write fails.
        host.write_config("[hub]\nmin_free_disk = '0'\n");
        let database = Database::for_hub(&mut host);
        let hub = TestHub::start_with(host, None, &["hub"]);
        let tokens = [hub.token.clone(), hub.token_for(TEAMMATE, "read,push")];
        let laptops = (0..3)
            .map(|number| Laptop::new(number, &hub, USERS[number / 2], &tokens[number / 2], random.fork()))
            .collect();
        let batch_time = Duration::from_millis(10);
        let mut campaign = Self { hub_disk, hub, database, laptops, random, batch_time, damage: None, tokens, history };
        campaign.settle();
        campaign.database.copy(&mut campaign.hub);
        campaign.database.export(&campaign.hub);
        campaign.laptops.iter_mut().for_each(Laptop::copy_state);
        campaign
    }

    /// Every agent pushes while its files grow, and the fault strikes. One more push each must then put all right.
    pub fn round(&mut self, fault: Fault) {
        self.history.rounds.push((fault, Vec::new()));
        let victim = self.random.usize(..self.laptops.len());
        let words_before: Vec<usize> = self.laptops.iter().map(|laptop| laptop.words.len()).collect();
        self.renew_copies();
        self.prepare(fault, victim);

        let writers: Vec<_> = self.laptops.iter_mut().map(Laptop::grow).collect();
        let starting: Vec<_> = self.laptops.iter().map(Laptop::start_push).collect();
        let mut pushes: Vec<Push> = starting.into_iter().map(|until_batch| until_batch()).collect();
        self.strike(fault, victim, &mut pushes);
        pushes.iter_mut().for_each(|push| push.batch.send());
        pushes.iter_mut().for_each(|push| push.batch.finish());
        let outputs: Vec<String> = pushes.iter_mut().map(Push::wait).collect();
        writers.into_iter().for_each(|writer| writer.join().unwrap());
        self.conclude(fault, victim, &outputs[victim]);

        self.settle();
        // Each round is checked, because a later fault that rebuilds or refills would hide what this one lost.
        let from = if fault.threatens_old_rows() { vec![0; words_before.len()] } else { words_before };
        let deadline = Instant::now() + INDEX_PATIENCE;
        while let Err(complaint) = self.audit(&from) {
            assert!(Instant::now() < deadline, "{complaint}");
            thread::sleep(Duration::from_millis(100));
        }
        self.damage = None;
    }

    /// Backups and copies of state are of different ages, so a restore may lead to a past that another has undone.
    fn renew_copies(&mut self) {
        match self.random.usize(..24) {
            0 => self.database.copy(&mut self.hub),
            1 => self.database.export(&self.hub),
            number => self.laptops.get_mut(number - 2).into_iter().for_each(Laptop::copy_state),
        }
    }

    fn settle(&mut self) {
        self.laptops.iter_mut().for_each(Laptop::grow_at_once);
        Laptop::let_files_age();
        for mut push in Vec::from_iter(self.laptops.iter().map(|laptop| laptop.machine.spawn(&["push", "--wait"]))) {
            let outcome = push.wait();
            assert_eq!(outcome.code, Some(0), "a push failed after the fault had ended:\n{}", outcome.stderr);
        }
    }

    /// Counts all rows, and searches for each laptop's words from the given one on.
    fn audit(&self, from: &[usize]) -> Result<(), String> {
        self.damage.as_ref().map_or(Ok(()), Damage::check_mended)?;
        for (user, token) in USERS.iter().zip(&self.tokens) {
            let own = || self.laptops.iter().zip(from).filter(|(laptop, _)| laptop.user == *user);
            audit::check_counts(&self.hub, token, own().map(|(laptop, _)| laptop.words.len()).sum())?;
            own().try_for_each(|(laptop, &from)| audit::check_search(&self.hub, token, &laptop.words[from..]))?;
        }
        Ok(())
    }

    /// Returns what each user sees on the clean hub.
    pub fn compare_with_a_clean_push(&self) -> [View; 2] {
        let clean = TestHub::start();
        let clean_tokens = [clean.token.clone(), clean.token_for(TEAMMATE, "read,push")];
        for laptop in &self.laptops {
            laptop.push_afresh(&clean.url, &clean_tokens[usize::from(laptop.user == TEAMMATE)]);
        }
        self.audit(&vec![0; self.laptops.len()]).unwrap();
        [0, 1].map(|user| {
            let found = audit::view(&self.hub, &self.tokens[user]);
            let expected = audit::view(&clean, &clean_tokens[user]);
            if let Some(difference) = audit::first_difference(&found, &expected) {
                panic!("{} sees {difference}", USERS[user]);
            }
            expected
        })
    }
}
