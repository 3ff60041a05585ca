//! A machine whose transcripts keep growing. Every row holds one word that no other has.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};
use std::time::{Duration, SystemTime};

use fastrand::Rng;

use super::disk::Disk;
use crate::support::{Exchange, FRESH_FOR, Gateway, Machine, Process, TestHub, Transcript, eventually, uuid};

pub const WORD_PREFIX: &str = "zq";
/// No ending of these is stemmed, and no digit splits a word.
const WORD_LETTERS: &[u8; 16] = b"bcfghjkmnpqrtvwx";
const OPEN_SESSIONS: usize = 3;
const PIECES: usize = 6;
pub const STATE_FILES: [&str; 2] = ["machine-id", "push.cache"];

pub struct Laptop {
    /// Holds the agent's state. It is unmounted before the machine's folder goes.
    pub disk: Option<Disk>,
    pub machine: Machine,
    pub user: &'static str,
    /// One for each row whose line is whole.
    pub words: Vec<String>,
    gateway: Gateway,
    random: Rng,
    /// For sessions and words. Each laptop has a range of its own.
    next_number: u32,
    open: Vec<Session>,
    first_file: PathBuf,
    older_state: Vec<(PathBuf, Vec<u8>)>,
}

#[derive(Clone)]
struct Session {
    transcript: Transcript,
    written: usize,
    /// The word of a last line that is half written.
    unfinished: Option<String>,
}

/// An agent that waits for the answer to its first batch, which the hub has not seen yet.
pub struct Push {
    pub agent: Process,
    pub batch: Exchange,
}

impl Push {
    /// It may fail or be killed, but not panic. Returns its output.
    pub fn wait(&mut self) -> String {
        let outcome = self.agent.wait();
        assert!(matches!(outcome.code, None | Some(0 | 1)) && !outcome.stderr.contains("panicked"), "{outcome:?}");
        outcome.stderr
    }
}

impl Laptop {
    pub fn new(number: usize, hub: &TestHub, user: &'static str, token: &str, random: Rng) -> Self {
        let (mut machine, gateway) =
            (hub.machine_with(token, &format!("laptop{number}")), Gateway::before(hub.address()));
        machine.set("RELIC_URL", &gateway.url);
        let mut laptop = Self {
            disk: Disk::mount(&machine.relic_home()),
            machine,
            user,
            words: Vec::new(),
            gateway,
            random,
            next_number: (number as u32) << 22,
            open: Vec::new(),
            first_file: PathBuf::new(),
            older_state: Vec::new(),
        };
        laptop.first_file = laptop.write_session(10);
        laptop
    }

    fn number(&mut self) -> u32 {
        self.next_number += 1;
        self.next_number
    }

    /// A new word, and a row's text around it.
    fn sentence(&mut self) -> (String, String) {
        let number = self.number();
        let letters = (0..6).map(|digit| char::from(WORD_LETTERS[(number >> (4 * digit)) as usize % 16]));
        let word: String = WORD_PREFIX.chars().chain(letters).collect();
        let topic = self.random.choice(["timeout", "ฐานข้อมูล", "数据库", "parse_header"]).unwrap();
        (word.clone(), format!("about {word} and {topic}"))
    }

    fn text(&mut self) -> String {
        let (word, text) = self.sentence();
        self.words.push(word);
        text
    }

    /// Each slot has its kind: Claude Code, Codex or a subagent.
    fn new_session(&mut self, slot: usize) -> Session {
        let id = uuid(self.number());
        let mut transcript = match slot {
            0 => Transcript::claude(&id),
            1 => Transcript::codex(&id),
            _ => Transcript::subagent(&self.open[0].transcript.id, &format!("a{}", &id[..8])),
        };
        transcript.cwd(self.random.choice(["/work/shop", "/work/blog"]).unwrap());
        Session { transcript, written: 0, unfinished: None }
    }

    /// Adds turns, and returns the bytes to append.
    fn extend(&mut self, session: &mut Session) -> Vec<u8> {
        self.words.extend(session.unfinished.take());
        let (text, transcript) = (self.text(), &mut session.transcript);
        match self.random.u8(..4) {
            0 => transcript.user(&text),
            1 => transcript.thinking(&text),
            2 => transcript.shell(&text, &self.text(), self.random.i32(0..2)),
            _ => transcript.reply(&text, [999, 99, 999].map(|most| self.random.u64(1..most))),
        };
        let mut missing = 0;
        if self.random.u8(..3) == 0 {
            let (word, text) = self.sentence();
            // A record that lacks only its line feed is whole.
            missing = self.random.usize(2..transcript.user(&text).lines.last().unwrap().len());
            session.unfinished = Some(word);
        }
        let bytes = transcript.jsonl().into_bytes();
        let start = std::mem::replace(&mut session.written, bytes.len() - missing);
        bytes[start..session.written].to_vec()
    }

    /// What to append to which file. A session that is closed never changes again, so nothing but a refill mends it.
    fn compose(&mut self) -> Vec<(PathBuf, Vec<u8>)> {
        let chosen = self.random.usize(..OPEN_SESSIONS);
        let mut appends = Vec::new();
        for slot in 0..OPEN_SESSIONS {
            let is_new = slot == self.open.len();
            if !is_new && slot != chosen && self.random.bool() {
                continue;
            }
            let mut session = match is_new || self.random.u8(..12) == 0 {
                true => self.new_session(slot),
                false => self.open[slot].clone(),
            };
            appends.push((self.machine.home().join(session.transcript.path()), self.extend(&mut session)));
            self.open.splice(slot..slot + usize::from(!is_new), [session]);
        }
        appends
    }

    pub fn grow_at_once(&mut self) {
        self.compose().iter().for_each(|(path, bytes)| append(path, bytes));
    }

    /// Writes some lines now, and more in the background, cut at any byte.
    pub fn grow(&mut self) -> JoinHandle<()> {
        self.grow_at_once();
        let (appends, mut random) = (self.compose(), self.random.fork());
        thread::spawn(move || {
            for (path, bytes) in appends {
                for piece in bytes.chunks(bytes.len().div_ceil(PIECES)) {
                    thread::sleep(Duration::from_micros(random.u64(..8000)));
                    append(&path, piece);
                }
            }
        })
    }

    /// An agent looks once more at a file that had just been written, which would mend it by chance.
    pub fn let_files_age() {
        thread::sleep(FRESH_FOR);
    }

    /// One row, with about this much text that compresses badly.
    pub fn write_session(&mut self, bytes: usize) -> PathBuf {
        let noise: String = (0..bytes).map(|at| if at % 6 == 0 { ' ' } else { self.random.char('a'..='p') }).collect();
        let text = self.text() + &noise;
        self.machine.write(Transcript::claude(&uuid(self.next_number)).user(&text))
    }

    pub fn push_a_new_session_alone(&mut self) {
        let file = File::open(self.write_session(10)).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(4_000_000_000)).unwrap();
        assert_eq!(self.machine.json(&["push", "--since", "2090-01-01"])["rows_added"], 1);
        file.set_modified(SystemTime::now()).unwrap();
    }

    pub fn change_first_word(&self) {
        let path = &self.first_file;
        fs::write(path, fs::read_to_string(path).unwrap().replace(&self.words[0], "replaced")).unwrap();
    }

    /// The result waits until the gateway holds the agent's batch.
    pub fn start_push(&self) -> impl FnOnce() -> Push + use<> {
        self.gateway.take_requests();
        let (intercepted, mut agent) = (self.gateway.intercept_next_batch(), self.machine.spawn(&["push"]));
        move || {
            let batch = eventually("a batch", || {
                let batch = intercepted.recv_timeout(Duration::from_secs(1)).ok();
                assert!(batch.is_some() || !agent.has_ended(), "the agent sent no batch");
                batch
            });
            Push { agent, batch }
        }
    }

    /// As an agent with no state.
    pub fn push_afresh(&self, url: &str, token: &str) {
        let (mut push, state) = (self.machine.command(&["push", "--wait"]), tempfile::tempdir().unwrap());
        push.env("RELIC_URL", url).env("RELIC_TOKEN", token).env("RELIC_HOME", state.path());
        let outcome = Process::start(push).wait();
        assert_eq!(outcome.code, Some(0), "{}", outcome.stderr);
    }

    pub fn copy_state(&mut self) {
        let paths = STATE_FILES.map(|name| self.machine.agent_state().join(name));
        self.older_state = paths.into_iter().map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    }

    pub fn put_older_state_back(&self) {
        self.older_state.iter().for_each(|(path, bytes)| fs::write(path, bytes).unwrap());
    }
}

fn append(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    File::options().create(true).append(true).open(path).unwrap().write_all(bytes).unwrap();
}
