//! tantivy queues up to 10,000 documents for its threads, whatever their size. This bounds their bytes.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use tantivy::{Document, TantivyDocument};

const MOST_BYTES: usize = 16 << 20;
/// Threads that died leave their documents queued; the next add then reports why.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Queue {
    bytes: Mutex<usize>,
    has_room: Condvar,
}

/// Counts against its queue until it is indexed.
pub struct Queued {
    document: TantivyDocument,
    bytes: usize,
    queue: Arc<Queue>,
}

impl Queue {
    pub fn admit(self: &Arc<Self>, document: TantivyDocument, bytes: usize) -> Queued {
        let mut queued = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        if *queued > MOST_BYTES {
            // Waiting for half of it to go saves a wake-up for every document.
            let waited = self.has_room.wait_timeout_while(queued, PATIENCE, |queued| *queued > MOST_BYTES / 2);
            queued = waited.unwrap_or_else(PoisonError::into_inner).0;
        }
        *queued += bytes;
        Queued { document, bytes, queue: self.clone() }
    }
}

impl Drop for Queued {
    fn drop(&mut self) {
        let mut queued = self.queue.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let was_full = *queued > MOST_BYTES / 2;
        *queued -= self.bytes;
        if was_full && *queued <= MOST_BYTES / 2 {
            self.queue.has_room.notify_one();
        }
    }
}

impl Document for Queued {
    type Value<'a> = <TantivyDocument as Document>::Value<'a>;
    type FieldsValuesIter<'a> = <TantivyDocument as Document>::FieldsValuesIter<'a>;

    fn iter_fields_and_values(&self) -> Self::FieldsValuesIter<'_> {
        self.document.iter_fields_and_values()
    }
}
