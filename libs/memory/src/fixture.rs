//! Trees of files for tests.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Environment, Explanation, Reader, disk, explain};

pub struct Tree(TempDir);

impl Tree {
    /// A text of `-> target` makes a link.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let tree = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(path, text)| tree.write(path, text));
        tree
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        let path = self.at(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        match contents.as_ref().strip_prefix(b"-> ") {
            Some(target) => std::os::unix::fs::symlink(str::from_utf8(target).unwrap(), path).unwrap(),
            None => fs::write(path, contents).unwrap(),
        }
    }

    pub fn at(&self, path: &str) -> PathBuf {
        disk::real(self.0.path()).join(path)
    }

    pub fn name(&self, path: &Path) -> String {
        path.strip_prefix(self.at("")).unwrap().display().to_string()
    }

    pub fn env(&self) -> Environment {
        Environment { managed: Some(self.at("etc")), top: self.at(""), ..Environment::at_home(self.at("home")) }
    }
}

/// A harness that starts in `p`.
pub struct Case {
    pub tree: Tree,
    pub env: Environment,
    reader: Reader,
    dir: &'static str,
    file: Option<&'static str>,
}

impl Case {
    pub fn new(reader: Reader, files: &[(&str, &str)]) -> Self {
        let tree = Tree::new(files);
        Self { env: tree.env(), tree, reader, dir: "p", file: None }
    }

    pub fn starting_in(&mut self, dir: &'static str) -> &mut Self {
        self.dir = dir;
        self
    }

    pub fn reading(&mut self, file: &'static str) -> &mut Self {
        self.file = Some(file);
        self
    }

    pub fn set(&mut self, variable: &str, value: &str) -> &mut Self {
        self.env.variables.insert(variable.to_owned(), value.to_owned());
        self
    }

    pub fn explain(&self) -> Explanation {
        explain(&self.env, self.reader, &self.tree.at(self.dir), self.file.map(Path::new))
    }

    #[track_caller]
    pub fn loads(&self, expected: &str) -> &Self {
        let found = self.explain();
        let names: Vec<_> = found.loaded.iter().map(|file| self.tree.name(&file.path)).collect();
        assert_eq!(names, expected.split_whitespace().collect::<Vec<_>>(), "{found:#?}");
        self
    }

    /// One of the reasons given for a file holds `words`.
    #[track_caller]
    pub fn says(&self, name: &str, words: &str) -> &Self {
        let found = self.explain();
        let loaded = found.loaded.iter().map(|file| (&file.path, &file.reason));
        let mut reasons = loaded.chain(found.skipped.iter().map(|file| (&file.path, &file.reason)));
        assert!(reasons.any(|(path, reason)| *path == self.tree.at(name) && reason.contains(words)), "{found:#?}");
        self
    }
}

pub fn utf16le(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
