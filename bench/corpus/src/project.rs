//! Where sessions take place.

use fastrand::Rng;

use crate::random::{pick, seeded, zipf};
use crate::vocabulary::Vocabulary;

const PROJECTS: usize = 300;
const NAME_WORDS: u64 = 500;

#[derive(Clone)]
pub struct Project {
    pub number: u64,
    pub name: String,
    pub cwd: String,
    pub extension: &'static str,
}

impl Project {
    /// No two numbers share a name.
    pub fn new(vocabulary: &Vocabulary, number: u64) -> Self {
        let mut rng = seeded(&[vocabulary.seed, 4, number]);
        let mut name = String::new();
        vocabulary.word(250 + number % NAME_WORDS, &mut name);
        put!(name, "-{}", pick(&mut rng, &["api", "app", "web", "service", "tools", "core"]));
        if number >= NAME_WORDS {
            put!(name, "-{}", number / NAME_WORDS);
        }
        let cwd = format!("/home/dev/{}/{name}", pick(&mut rng, &["projects", "work", "src/company"]));
        Self { number, name, cwd, extension: ["rs", "py", "ts", "tsx", "go"][rng.usize(..5)] }
    }

    pub fn any(vocabulary: &Vocabulary, rng: &mut Rng) -> Self {
        Self::new(vocabulary, zipf(rng, PROJECTS) as u64)
    }

    /// Relative to a home folder.
    pub fn claude_folder(&self) -> String {
        format!(".claude/projects/{}", self.cwd.replace('/', "-"))
    }

    /// Relative to the project.
    pub fn path(&self, vocabulary: &Vocabulary, rank: u64) -> String {
        let mut rng = seeded(&[vocabulary.seed, 5, self.number, rank]);
        let top = pick(&mut rng, &["src", "src", "lib", "tests", "app", "packages/core/src"]);
        let [folder, file] = [rng.u64(..24), rank].map(|rank| vocabulary.identifier(Some(self.number), rank));
        format!("{top}/{folder}/{file}.{}", self.extension)
    }
}
