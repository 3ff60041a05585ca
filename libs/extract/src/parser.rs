//! What a harness implements to turn its records into rows.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::json::Json;
use crate::output::Output;

/// The text of a tool result that the harness kept in a file of its own.
#[derive(Debug, Clone)]
pub struct Spill {
    pub text: String,
    pub truncated: bool,
}

pub type ReadSpill<'a> = dyn FnMut(&str) -> Option<Spill> + 'a;

/// Derive `Clone`, `Serialize` and `Deserialize` for it. Its fields are saved in the hub's cursor between reads, so
/// they must stay small and hold no conversation text.
pub trait Parser: SavedParser + Send + Sync {
    fn read(&mut self, record: &Json, output: &mut Output, spill: &mut ReadSpill);

    /// Whether an object found in a damaged line is a whole record, not something nested in one.
    fn is_record(&self) -> fn(&Json) -> bool;

    /// Reads a transcript that is one JSON object.
    fn read_document(&mut self, root: &Json, output: &mut Output, spill: &mut ReadSpill) {
        self.read(root, output, spill);
    }

    /// Called at the end of the input, which may still grow, to count tokens that later records would correct.
    fn pause(&self, _output: &mut Output) {}

    /// The git remote that the transcript recorded, without credentials.
    fn remote(&self) -> Option<String> {
        None
    }

    /// Whether `saved` was reading the same format as this fresh parser.
    fn can_resume(&self, _saved: &Self) -> bool
    where
        Self: Sized,
    {
        true
    }
}

/// Copies, saves and loads a boxed [`Parser`]. Every parser gets it from its derives.
pub trait SavedParser {
    fn copy(&self) -> Box<dyn Parser>;
    fn save(&self) -> Box<RawValue>;
    fn load(&self, saved: &RawValue) -> Option<Box<dyn Parser>>;
}

impl<P: Parser + Clone + Serialize + DeserializeOwned + 'static> SavedParser for P {
    fn copy(&self) -> Box<dyn Parser> {
        Box::new(self.clone())
    }

    fn save(&self) -> Box<RawValue> {
        serde_json::value::to_raw_value(self).expect("a parser is plain data")
    }

    fn load(&self, saved: &RawValue) -> Option<Box<dyn Parser>> {
        Some(Box::new(serde_json::from_str(saved.get()).ok().filter(|saved: &P| self.can_resume(saved))?))
    }
}
