//! Random sessions, subagents, forks, moves, rule changes and forgets, checked against a model of who may see a word.

use std::collections::BTreeSet;
use std::path::PathBuf;

use fastrand::Rng;
use jiff::{SignedDuration, Timestamp};
use relic_proto::Harness;
use serde_json::json;

use super::watched::{Watched, fork_of, prompt, rollout, said};
use crate::support::{Transcript, column, uuid};

const STEPS: usize = 90;
/// The last is turned off in the config, and the others on the hub.
const FOLDERS: [&str; 4] = ["shop", "bank", "blog", "tax"];
const IN_CONFIG: usize = 3;

/// Positions in [`FOLDERS`].
type Folders = BTreeSet<usize>;

struct Session {
    name: String,
    transcript: Transcript,
    file: PathBuf,
    parent: Option<usize>,
    start: usize,
    /// Where it and its ancestors started.
    starts: Folders,
    /// The folders whose contents it may know by now.
    knows: Folders,
    /// The words that it said, and those that it copied from its original.
    words: Vec<usize>,
}

struct Word {
    text: String,
    session: usize,
    knew: Folders,
    is_in_history: bool,
    is_forgotten: bool,
}

struct World {
    it: Watched,
    rng: Rng,
    clock: Timestamp,
    levels: [&'static str; 4],
    sessions: Vec<Session>,
    words: Vec<Word>,
    history: String,
    log: Vec<String>,
    /// How often a word had to stay, had to be hidden, and was shown. Without each, the run proves nothing.
    checks: [usize; 3],
}

impl World {
    fn new(seed: u64) -> Self {
        let it = Watched::start();
        FOLDERS.iter().for_each(|name| drop(it.laptop.write_file(format!("{name}/src/a.txt"), "")));
        FOLDERS[..IN_CONFIG].iter().for_each(|name| drop(it.repository(name, Some(name))));
        let mut world = Self {
            it,
            rng: Rng::with_seed(seed),
            clock: "2026-01-15T10:00:00Z".parse().unwrap(),
            levels: ["team"; 4],
            sessions: Vec::new(),
            words: Vec::new(),
            history: String::new(),
            log: vec![format!("seed {seed}")],
            checks: [0; 3],
        };
        (0..FOLDERS.len()).for_each(|folder| world.begin(folder));
        world.push();
        world
    }

    fn step(&mut self) {
        let (session, folder) = (self.rng.usize(..self.sessions.len()), self.rng.usize(..FOLDERS.len()));
        match self.rng.usize(..20) {
            0..=1 => self.begin(folder),
            2..=4 => self.say(session),
            5..=6 => self.spawn(session, folder),
            7..=8 => self.fork(session, folder),
            9..=10 => self.visit(session, folder),
            11 => self.type_prompt(session),
            12..=15 => self.set_level(folder),
            16 => self.forget(session),
            _ => self.push(),
        }
    }

    fn now(&mut self) -> String {
        self.clock += SignedDuration::from_mins(1);
        self.clock.to_string()
    }

    fn cwd(&mut self, folder: usize) -> String {
        self.it.path(&format!("{}{}", FOLDERS[folder], if self.rng.bool() { "/src" } else { "" }))
    }

    fn next_number(&self) -> u32 {
        self.sessions.len() as u32 + 1
    }

    fn add(&mut self, transcript: Transcript, name: String, start: usize, from: Option<usize>, parent: Option<usize>) {
        self.log.push(format!("{name} ({}) starts in {}, from {from:?}", transcript.harness, FOLDERS[start]));
        let inherited = from.map(|from| (self.sessions[from].starts.clone(), self.sessions[from].knows.clone()));
        let (mut starts, mut knows) = inherited.unwrap_or_default();
        knows.insert(start);
        // A subagent belongs with its parent, wherever it starts.
        starts.extend(parent.is_none().then_some(start));
        let words = from.filter(|_| parent.is_none()).map(|from| self.sessions[from].words.clone()).unwrap_or_default();
        self.sessions.push(Session { name, file: transcript.path(), transcript, parent, start, starts, knows, words });
        self.say(self.sessions.len() - 1);
    }

    fn begin(&mut self, folder: usize) {
        let (number, cwd, time) = (self.next_number(), self.cwd(folder), self.now());
        let mut transcript =
            if self.rng.bool() { Transcript::claude(&uuid(number)) } else { rollout(number, &cwd, &time, json!({})) };
        transcript.cwd(&cwd);
        self.add(transcript, uuid(number), folder, None, None);
    }

    fn spawn(&mut self, parent: usize, folder: usize) {
        let (number, cwd, time) = (self.next_number(), self.cwd(folder), self.now());
        let above = &self.sessions[parent].transcript;
        let (mut transcript, name) = match above.harness {
            Harness::Claude if self.sessions[parent].parent.is_some() => return,
            Harness::Claude => {
                (Transcript::subagent(&above.id, &format!("a{number}")), format!("{}.a{number}", above.id))
            }
            _ => (rollout(number, &cwd, &time, json!({"parent_thread_id": above.id})), uuid(number)),
        };
        transcript.cwd(&cwd);
        self.add(transcript, name, folder, Some(parent), Some(parent));
    }

    fn fork(&mut self, original: usize, folder: usize) {
        let (number, cwd, time) = (self.next_number(), self.cwd(folder), self.now());
        let Session { transcript: copied, parent: None, start, .. } = &self.sessions[original] else { return };
        if copied.harness == Harness::Claude {
            return self.add(fork_of(copied, number), uuid(number), *start, Some(original), None);
        }
        let mut fork = rollout(number, &cwd, &time, json!({"forked_from_id": copied.id}));
        fork.lines.extend(copied.lines.iter().cloned());
        fork.line(json!({"timestamp": time, "type": "turn_context", "payload": {"cwd": cwd}}));
        self.add(fork, uuid(number), folder, Some(original), None);
    }

    fn new_word(&mut self, session: usize, is_in_history: bool) -> String {
        let (text, knew) = (format!("w{}x", self.words.len()), self.sessions[session].knows.clone());
        self.log.push(format!("{} says {text}, knowing {knew:?}", self.sessions[session].name));
        self.sessions[session].words.push(self.words.len());
        self.words.push(Word { text: text.clone(), session, knew, is_in_history, is_forgotten: false });
        text
    }

    /// A parent has heard its subagents' reports before it speaks.
    fn say(&mut self, session: usize) {
        let children = self.sessions.iter().filter(|child| child.parent == Some(session));
        let heard: Folders = children.flat_map(|child| child.knows.clone()).collect();
        self.sessions[session].knows.extend(heard);
        let (word, time) = (self.new_word(session, false), self.now());
        let Session { transcript, file, .. } = &mut self.sessions[session];
        self.it.laptop.write_file(file, transcript.at(&time).user(&said(&word)).assistant("done").jsonl());
    }

    fn visit(&mut self, session: usize, folder: usize) {
        let (cwd, time, moves) = (self.cwd(folder), self.now(), self.rng.bool());
        let file = self.it.path(&format!("{}/src/a.txt", FOLDERS[folder]));
        let Session { transcript, knows, .. } = &mut self.sessions[session];
        knows.insert(folder);
        match (transcript.at(&time).harness, moves) {
            (Harness::Claude, true) => transcript.cwd(&cwd),
            (Harness::Claude, false) => transcript.tool("Read", json!({"file_path": file}), "text", false),
            (_, true) => transcript.line(json!({"timestamp": time, "type": "turn_context", "payload": {"cwd": cwd}})),
            (_, false) => transcript.tool("exec_command", json!({"cmd": "ls", "workdir": cwd}), "a.txt", false),
        };
        self.say(session);
    }

    fn type_prompt(&mut self, session: usize) {
        let Session { transcript, parent: None, start, .. } = &self.sessions[session] else { return };
        if transcript.harness == Harness::Claude {
            let (id, cwd) = (transcript.id.clone(), self.it.path(FOLDERS[*start]));
            let word = self.new_word(session, true);
            self.history += &prompt(&id, cwd, &word);
            self.it.laptop.write_file(".claude/history.jsonl", &self.history);
        }
    }

    fn set_level(&mut self, folder: usize) {
        let choices: &[_] = if folder == IN_CONFIG { &["team", "off"] } else { &["team", "team", "private", "off"] };
        let level = choices[self.rng.usize(..choices.len())];
        self.put_level(folder, level);
    }

    fn put_level(&mut self, folder: usize, level: &'static str) {
        self.log.push(format!("{} is {level}", FOLDERS[folder]));
        self.levels[folder] = level;
        match folder {
            IN_CONFIG => self.it.keep_off(if level == "off" { &FOLDERS[IN_CONFIG..] } else { &[] }),
            _ => drop(self.it.desk.ok(&["share", &format!("acme/{}", FOLDERS[folder]), level])),
        }
    }

    /// A session that the hub lacks cannot be forgotten.
    fn forget(&mut self, session: usize) {
        let name = &self.sessions[session].name;
        let stored = self.it.desk.run(&["session", name, "--json"]).stdout;
        if self.it.desk.run(&["forget", "--session", name, "--yes"]).code == Some(0) {
            self.log.push(format!("{name} is forgotten"));
            let is_stored = |word: &&mut Word| word.session == session && stored.contains(&word.text);
            self.words.iter_mut().filter(is_stored).for_each(|word| word.is_forgotten = true);
        }
    }

    fn push(&mut self) {
        self.log.push("push".into());
        let (wire, answers) = (self.it.push(), self.teammates_answers());
        let any_is = |folders: &Folders, level| folders.iter().any(|&folder| self.levels[folder] == level);
        for word in &self.words {
            let is_off = any_is(&word.knew, "off");
            let is_hidden = is_off || word.is_forgotten || any_is(&self.sessions[word.session].starts, "private");
            let is_shown = answers.contains(&word.text);
            assert!(!(is_off && wire.contains(&word.text)), "{} was sent:\n{}", word.text, self.log.join("\n"));
            assert!(!(is_hidden && is_shown), "{} was shown:\n{}", word.text, self.log.join("\n"));
            for (count, holds) in self.checks.iter_mut().zip([is_off, is_hidden && !is_off, is_shown]) {
                *count += usize::from(holds);
            }
        }
    }

    fn teammates_answers(&self) -> String {
        let token = &self.it.teammates_token;
        let get = |path: &str| self.it.hub.get_as(Some(token), path).ok();
        let sessions = get("/sessions?subagents=true&limit=100");
        let each = column(&sessions["sessions"], "id").into_iter().map(|id| format!("/sessions/{id}?limit=200"));
        let lists = ["/search?q=otter&limit=100".to_owned(), "/tail?limit=200".to_owned()];
        lists.into_iter().chain(each).map(|path| get(&path).to_string()).chain([sessions.to_string()]).collect()
    }

    /// With every folder shared, nothing that was held back is lost or stays hidden.
    fn assert_all_arrives(&mut self) {
        (0..FOLDERS.len()).for_each(|folder| self.put_level(folder, "team"));
        self.push();
        let answers = self.teammates_answers();
        let was_forgotten = |name: &String| self.log.contains(&format!("{name} is forgotten"));
        // A session and its forks begin with the same word.
        let has_forgotten_kin = |member: &Session| {
            self.sessions.iter().any(|kin| kin.words[0] == member.words[0] && was_forgotten(&kin.name))
        };
        let is_spared = |session: &Session| {
            !std::iter::successors(Some(session), |child| Some(&self.sessions[child.parent?])).any(has_forgotten_kin)
        };
        for word in self.words.iter().filter(|word| !word.is_in_history && is_spared(&self.sessions[word.session])) {
            assert!(answers.contains(&word.text), "{} never arrived:\n{}", word.text, self.log.join("\n"));
        }
    }
}

/// `RELIC_TEST_SEEDS=N` tries the first N seeds.
#[test]
fn no_off_word_is_sent_and_no_private_or_forgotten_word_is_shown() {
    let seeds = std::env::var("RELIC_TEST_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    let mut checks = [0; 3];
    for seed in 0..seeds {
        let mut world = World::new(seed);
        (0..STEPS).for_each(|_| world.step());
        world.push();
        world.assert_all_arrives();
        checks.iter_mut().zip(world.checks).for_each(|(sum, count)| *sum += count);
    }
    assert!(checks.iter().all(|&count| count >= 20), "too few words were off, hidden or shown: {checks:?}");
}
