//! Models' names, each kept once, so that sums are grouped by address and not by text.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use parking_lot::Mutex;

/// Only names that the database holds get here, and there are few.
static NAMES: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy, Eq)]
pub struct Model(&'static str);

impl Model {
    pub fn named(name: &str) -> Self {
        let mut names = NAMES.lock();
        let kept = names.get(name).copied().unwrap_or_else(|| name.to_owned().leak());
        names.insert(kept);
        Self(kept)
    }

    pub fn name(self) -> &'static str {
        self.0
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Hash for Model {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.0.as_ptr().hash(hasher);
    }
}
