//! The faults. Each agent has made its batch, and the gateways hold them, when one strikes.

use std::thread;
use std::time::{Duration, Instant};

use super::campaign::Campaign;
use super::damage::{self, Damage};
use super::laptop::{Laptop, Push};
use crate::support::{Signal, assert_contains, eventually};

const NO_SPACE: &str = "No space left";
const POLL: Duration = Duration::from_micros(200);

macro_rules! faults {
    ($($name:ident),*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Fault { $($name),* }

        impl Fault {
            pub const ALL: &[Self] = &[$(Self::$name),*];
        }
    };
}

faults! {
    KillAgent, KillHub, KillPostgres, CutUpload, CutCommit, CutAnswer, FullHubDisk, FullPostgresDisk, FullAgentDisk,
    DeleteIndex, DamageIndex, DamageStoppedIndex, LoseState, DamageState, OlderState, RestoreCopy, RestoreExport,
    RestoreUnseen
}

use Fault::*;

impl Fault {
    /// It restarts nothing, and nobody waits to try again.
    pub fn is_quick(self) -> bool {
        matches!(
            self,
            KillAgent | CutUpload | CutCommit | CutAnswer | DamageIndex | LoseState | DamageState | OlderState
        )
    }

    pub fn threatens_old_rows(self) -> bool {
        matches!(self, DeleteIndex | DamageIndex | DamageStoppedIndex | RestoreCopy | RestoreExport | RestoreUnseen)
    }
}

impl Campaign {
    /// Why the fault cannot run here.
    pub fn lacks_for(&self, fault: Fault) -> Option<&'static str> {
        match fault {
            KillPostgres | FullPostgresDisk if self.database.server.is_none() => {
                Some("the embedded database shares the hub's process and disk")
            }
            FullHubDisk | FullPostgresDisk | FullAgentDisk if self.hub_disk.is_none() => {
                Some("it needs Linux, and the right to mount a tmpfs")
            }
            _ => None,
        }
    }

    /// Before the agents start.
    pub fn prepare(&mut self, fault: Fault, victim: usize) {
        let laptop = &mut self.laptops[victim];
        match fault {
            // More than the tables have room for.
            FullHubDisk | FullPostgresDisk => drop(laptop.write_session(100_000)),
            // The agent's state ends as it was before the restore, as when it cannot be saved, and by then the hub
            // has counted more commits of this machine than it lost.
            RestoreUnseen => {
                self.database.copy(&mut self.hub);
                laptop.write_session(10);
                Laptop::let_files_age();
                laptop.machine.ok(&["push"]);
                laptop.copy_state();
                self.database.restore_copy(&mut self.hub);
                laptop.push_a_new_session_alone();
                laptop.push_a_new_session_alone();
                laptop.put_older_state_back();
            }
            _ => {}
        }
    }

    pub fn strike(&mut self, fault: Fault, victim: usize, pushes: &mut [Push]) {
        let index = self.hub.data_dir().join("index");
        let mut random = self.random.fork();
        match fault {
            KillAgent => {
                self.send_and_wait_a_moment(victim, pushes);
                // Or while it books the answer and saves its state.
                if random.u8(..3) == 0 {
                    pushes[victim].batch.finish();
                    thread::sleep(Duration::from_micros(random.u64(..3000)));
                }
                pushes[victim].agent.signal(Signal::KILL);
                pushes[victim].batch.cut();
            }
            KillHub => {
                self.send_and_wait_a_moment(victim, pushes);
                self.hub.kill();
                self.hub.restart();
            }
            KillPostgres => {
                self.send_and_wait_a_moment(victim, pushes);
                let server = self.database.server.as_mut().unwrap();
                server.kill();
                server.start();
            }
            CutUpload => {
                pushes[victim].batch.send_share(random.f64());
                pushes[victim].batch.cut();
            }
            CutCommit => {
                self.send_and_wait_a_moment(victim, pushes);
                pushes[victim].batch.cut();
            }
            CutAnswer => {
                pushes[victim].batch.send();
                assert_eq!(eventually("the answer", || pushes[victim].batch.status()), 200);
                pushes[victim].batch.cut();
            }
            FullHubDisk => {
                let (disk, complaints) = (self.hub_disk.as_ref().unwrap(), self.hub.logs().matches(NO_SPACE).count());
                disk.fill(random.u64(..3));
                pushes.iter_mut().for_each(|push| push.batch.send());
                let event = eventually("a write to fail", || match pushes[victim].batch.status()? {
                    200 => (self.hub.logs().matches(NO_SPACE).count() > complaints).then(|| "the index failed".into()),
                    500 => panic!("the hub's answer does not name the full disk"),
                    status => Some(format!("answered {status}")),
                });
                self.history.note(event);
                disk.free();
            }
            FullPostgresDisk => {
                let server = self.database.server.as_mut().unwrap();
                server.disk.as_ref().unwrap().fill(random.u64(..3));
                pushes.iter_mut().for_each(|push| push.batch.send());
                self.history.note(format!("answered {}", eventually("the answer", || pushes[victim].batch.status())));
                server.disk.as_ref().unwrap().free();
                // With no room for its log, Postgres stops.
                server.start();
            }
            FullAgentDisk => self.laptops[victim].disk.as_ref().unwrap().fill(0),
            DeleteIndex => {
                self.send_and_wait_a_moment(victim, pushes);
                damage::delete_folder(&index);
            }
            DamageIndex => {
                self.send_and_wait_a_moment(victim, pushes);
                let damage = Damage::to_index(&index, &mut random);
                self.history.note(damage.to_string());
                self.damage = Some(damage);
            }
            DamageStoppedIndex => {
                self.send_and_wait_a_moment(victim, pushes);
                self.hub.process.signal(if random.bool() { Signal::KILL } else { Signal::TERM });
                self.hub.process.wait();
                self.history.note(Damage::to_index(&index, &mut random).to_string());
                self.hub.restart();
            }
            LoseState => {
                self.send_and_wait_a_moment(victim, pushes);
                damage::delete_folder(&self.laptops[victim].machine.agent_state());
            }
            RestoreCopy => self.database.restore_copy(&mut self.hub),
            RestoreExport => self.database.restore_export(&mut self.hub),
            DamageState | OlderState | RestoreUnseen => {}
        }
    }

    /// After the agents have ended. `output` is the victim's.
    pub fn conclude(&mut self, fault: Fault, victim: usize, output: &str) {
        let laptop = &self.laptops[victim];
        match fault {
            FullAgentDisk => {
                assert_contains(output, NO_SPACE);
                laptop.disk.as_ref().unwrap().free();
            }
            DamageState => {
                let damage = Damage::to_state(&laptop.machine.agent_state(), &mut self.random.fork());
                self.history.note(damage.to_string());
            }
            OlderState => laptop.put_older_state_back(),
            _ => {}
        }
    }

    /// Lets all batches go, and returns at a random moment of the hub's work on the victim's, or just after it.
    fn send_and_wait_a_moment(&mut self, victim: usize, pushes: &mut [Push]) {
        let (pause, started) = (self.batch_time.mul_f64(self.random.f64()), Instant::now());
        pushes.iter_mut().for_each(|push| push.batch.send());
        while started.elapsed() < pause && pushes[victim].batch.status().is_none() {
            thread::sleep(POLL);
        }
        if pushes[victim].batch.status().is_some() {
            self.batch_time = started.elapsed();
        } else {
            self.batch_time = self.batch_time.mul_f64(1.2);
        }
        let is_unanswered = pushes.iter().any(|push| push.batch.status().is_none());
        self.history.note(if is_unanswered { "before the answer" } else { "after the answer" });
    }
}
