//! Each model is kept once for each set of billing terms, so that sums are grouped by address and not by text.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use parking_lot::Mutex;
use relic_proto::prices::Terms;

/// Only models that the database holds get here, and there are few.
static MODELS: Mutex<BTreeSet<&(String, Terms)>> = Mutex::new(BTreeSet::new());

#[derive(Clone, Copy, Eq)]
pub struct Model(&'static (String, Terms));

impl Model {
    pub fn new(name: &str, terms: Terms) -> Self {
        let (mut models, wanted) = (MODELS.lock(), (name.to_owned(), terms));
        let kept = models.get(&wanted).copied().unwrap_or_else(|| Box::leak(Box::new(wanted)));
        models.insert(kept);
        Self(kept)
    }

    pub fn name(self) -> &'static str {
        &self.0.0
    }

    pub fn terms(self) -> Terms {
        self.0.1
    }
}

impl PartialEq for Model {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Hash for Model {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        std::ptr::hash(self.0, hasher);
    }
}
