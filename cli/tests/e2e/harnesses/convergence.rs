//! However a document or a database changes between pushes, the hub shows its present rows. It keeps those of a
//! session that was deleted or only cut short. `RELIC_TEST_SEED` picks another run.

use std::fs;

use fastrand::Rng;
use relic_harness::rusqlite::Connection;
use serde_json::json;

use super::Laptop;
use crate::support::TestHub;

const SESSIONS: usize = 12;
const PUSHES: usize = 14;

/// A message's id and text.
type Message = (String, String);

#[derive(Default)]
struct Subject {
    written: Vec<Message>,
    expected: Vec<Message>,
}

impl Subject {
    fn change(&mut self, random: &mut Rng) {
        let mut word = || format!("word{}", random.u32(..));
        let (fresh, length) = ((word(), word()), self.written.len());
        match (random.u32(..8), random.choice(0..length)) {
            (0 | 1, Some(at)) => self.written[at].1 = fresh.1,
            (2, Some(at)) => drop(self.written.remove(at)),
            (3, Some(at)) => self.written.truncate(at),
            (4, Some(at)) => self.written.insert(at, fresh),
            _ => self.written.push(fresh),
        }
    }

    fn note_push(&mut self) {
        let is_cut_short = self.written.len() < self.expected.len()
            && self.written.iter().zip(&self.expected).all(|(written, expected)| written.0 == expected.0);
        let kept = if is_cut_short { &self.expected[self.written.len()..] } else { &[] };
        self.expected = [&self.written, kept].concat();
    }
}

fn assert_converges(laptop: &Laptop, write: impl Fn(&str, &[Message])) {
    let seed = std::env::var("RELIC_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let (mut random, mut subjects) = (Rng::with_seed(seed), <[Subject; SESSIONS]>::default());
    let id = |number: usize| format!("session-{number:02}");
    for push in 0..PUSHES {
        for (number, subject) in subjects.iter_mut().enumerate() {
            let changes = random.u32(..4);
            (0..changes).for_each(|_| subject.change(&mut random));
            if changes > 0 {
                write(&id(number), &subject.written);
                subject.note_push();
            }
        }
        assert_eq!(laptop.push().failures, [""; 0]);
        if random.u32(..4) == 0 {
            fs::remove_file(laptop.machine.agent_state().join("push.cache")).unwrap();
        }
        for (number, subject) in subjects.iter().enumerate().filter(|(_, subject)| !subject.expected.is_empty()) {
            let expected = Vec::from_iter(subject.expected.iter().map(|(_, text)| text.as_str()));
            assert_eq!(laptop.texts(&id(number)), expected, "seed {seed}, push {push}, {}", id(number));
        }
    }
}

#[test]
fn a_document_that_is_rewritten_converges() {
    let laptop = Laptop::new(TestHub::start());
    assert_converges(&laptop, |id, messages| {
        let messages = Vec::from_iter(messages.iter().map(|(id, text)| json!({"id": id, "text": text})));
        let chat = json!({"id": id, "cwd": "/work/shop", "messages": messages});
        laptop.machine.write_file(format!(".quill/chats/{id}.json"), chat.to_string());
    });
}

#[test]
fn a_database_that_is_updated_in_place_converges() {
    let laptop = Laptop::new(TestHub::start());
    let database: Connection = laptop.database();
    let revision = std::cell::Cell::new(0);
    assert_converges(&laptop, |session, messages| {
        revision.set(revision.get() + 1);
        database.execute("INSERT OR IGNORE INTO sessions (id, cwd) VALUES (?1, '/work/shop')", [session]).unwrap();
        database.execute("DELETE FROM messages WHERE session = ?1", [session]).unwrap();
        for (id, text) in messages {
            database
                .execute("INSERT INTO messages VALUES (?1, ?2, ?3, ?4)", (id, session, text, revision.get()))
                .unwrap();
        }
    });
}
