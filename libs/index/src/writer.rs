//! The writing side: opening, committing and recovering.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use relic_proto::ids::{Key, RowId};
use relic_proto::label;
use tantivy::directory::Directory;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy, NoMergePolicy};
use tantivy::query::{BooleanQuery, Query, TermQuery};
use tantivy::schema::IndexRecordOption;
use tantivy::store::Compressor;
use tantivy::{IndexSettings, IndexWriter, TantivyError, Term};

use crate::directory::{CheckedDirectory, META_FILE};
use crate::index::{Payload, Snapshot, catch_damage, segment_files};
use crate::queue::{Queue, Queued};
use crate::schema::{self, FIELDS};
use crate::{Document, Error, Index, LogPosition};

const MAX_THREADS: usize = 4;
/// For all threads together.
const BUFFER_BYTES: usize = 192 << 20;
/// Larger segments are left alone. So a large push is merged once, and the work of a purge is bounded.
const MAX_ROWS_TO_MERGE: usize = 100_000;

/// Opens the index in `dir`, a folder of its own. One that is missing, damaged or of another version starts empty.
pub fn open(dir: &Path) -> Result<(Index, Writer), Error> {
    let mut writer = Writer {
        index: Index::new(dir),
        store: None,
        inner: None,
        queue: Arc::default(),
        has_uncommitted: false,
        failure: None,
    };
    match catch_damage(|| writer.resume()) {
        Ok(()) => {}
        // Another process is using it.
        Err(error @ Error::Tantivy(TantivyError::LockFailure(..))) => return Err(error),
        Err(error) => {
            if fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
                tracing::warn!(%error, dir = %dir.display(), "starting the search index afresh");
            }
            writer.reset()?;
        }
    }
    Ok((writer.index.clone(), writer))
}

/// Changes the index. Searches see nothing of a change before its commit, and a crash loses only what came after.
pub struct Writer {
    index: Index,
    store: Option<tantivy::Index>,
    /// None after a failure, so that no commit can record a position whose rows were lost.
    inner: Option<IndexWriter<Queued>>,
    queue: Arc<Queue>,
    has_uncommitted: bool,
    /// A failed deletion, which the next commit reports.
    failure: Option<Error>,
}

impl Writer {
    /// Adds a row. To replace one, delete it first. relic's own recalls are never indexed.
    pub fn add(&mut self, doc: &Document) -> Result<(), Error> {
        if doc.label == Some(label::RECALL) {
            return Ok(());
        }
        let queued = self.queue.admit(FIELDS.encode(doc), doc.text.len());
        self.write(|inner| match inner.add_document(queued) {
            Ok(_) => Ok(()),
            // This error only says that a thread died. Joining the threads gives the cause, such as a full disk.
            Err(error) => Err(inner.prepare_commit().err().unwrap_or(error)),
        })
    }

    pub fn delete_row(&mut self, id: RowId) {
        let terms = [(FIELDS.record, id.record), (FIELDS.session, id.session)].map(|(field, key)| {
            Box::new(TermQuery::new(Term::from_field_u64(field, key.0), IndexRecordOption::Basic)) as Box<dyn Query>
        });
        self.delete(Box::new(BooleanQuery::intersection(terms.into())));
    }

    pub fn delete_session(&mut self, session: Key) {
        let term = Term::from_field_u64(FIELDS.session, session.0);
        self.delete(Box::new(TermQuery::new(term, IndexRecordOption::Basic)));
    }

    fn delete(&mut self, rows: Box<dyn Query>) {
        if let Err(error) = self.write(|inner| inner.delete_query(rows).map(drop)) {
            self.failure.get_or_insert(error);
        }
    }

    /// Makes the changes durable together with `position`, and shows them to searches.
    pub fn commit(&mut self, position: LogPosition) -> Result<(), Error> {
        self.save(position)?;
        self.publish()
    }

    /// Empties the index, whatever state its files are in.
    pub fn reset(&mut self) -> Result<(), Error> {
        (self.inner, self.store) = (None, None);
        self.index.publish(Snapshot::default());
        let dir = &self.index.dir;
        fs::create_dir_all(dir)?;
        remove_files(dir, |_| true)?;
        let settings = IndexSettings {
            docstore_compression: Compressor::None,
            docstore_compress_dedicated_thread: false,
            ..IndexSettings::default()
        };
        self.store = Some(tantivy::Index::create(CheckedDirectory::open(dir)?, FIELDS.schema.clone(), settings)?);
        // With no commit to return to, a rollback has to reset again.
        self.start().and_then(|()| self.commit(LogPosition::default())).inspect_err(|_| self.store = None)
    }

    /// Returns to the last commit. After any error, this or `reset` must succeed before the next write.
    pub fn rollback(&mut self) -> Result<(), Error> {
        if self.store.is_none() {
            return self.reset();
        }
        self.start()?;
        self.publish()?;
        // Frees the space that a failed write took.
        self.inner.as_ref().ok_or(Error::Stopped)?.garbage_collect_files().wait()?;
        Ok(())
    }

    /// Rewrites the segments that hold deleted rows, so that none of their terms stays in any file.
    pub fn purge_deleted(&mut self) -> Result<(), Error> {
        if self.has_uncommitted {
            return Err(TantivyError::InvalidArgument("a purge must follow a commit".to_owned()).into());
        }
        // A segment cannot be rewritten while a merge holds it.
        self.inner.take().ok_or(Error::Stopped)?.wait_merging_threads()?;
        self.start()?;
        self.write(|inner| {
            inner.set_merge_policy(Box::new(NoMergePolicy));
            for segment in inner.index().searchable_segment_metas()? {
                if segment.has_deletes() {
                    inner.merge(&[segment.id()]).wait()?;
                }
            }
            Ok(())
        })?;
        self.start()?;
        self.publish()?;
        self.remove_unused_files()
    }

    /// Drops what is not committed. Merges in progress are given up, and start again after the next commit.
    pub fn close(self) -> Result<(), Error> {
        self.failure.map_or(Ok(()), Err)
    }

    fn resume(&mut self) -> Result<(), Error> {
        let store = tantivy::Index::open(CheckedDirectory::open(&self.index.dir)?)?;
        self.store = Some(store.clone());
        self.start()?;
        for file in segment_files(&store.load_metas()?) {
            // This reads only the footer, which a truncated file lacks.
            store.directory().open_read(&file).map_err(TantivyError::from)?;
        }
        self.publish()?;
        self.remove_unused_files()
    }

    /// Starts a new tantivy writer from the last commit.
    fn start(&mut self) -> Result<(), Error> {
        (self.inner, self.failure, self.has_uncommitted) = (None, None, false);
        self.queue = Arc::default();
        let store = self.store()?;
        schema::register_tokenizers(store);
        let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let options = IndexWriterOptions::builder()
            .num_worker_threads(threads)
            .memory_budget_per_thread(BUFFER_BYTES / threads)
            .num_merge_threads(threads.div_ceil(2))
            .build();
        let inner = store.writer_with_options(options)?;
        let mut policy = LogMergePolicy::default();
        policy.set_max_docs_before_merge(MAX_ROWS_TO_MERGE);
        policy.set_min_layer_size(1000);
        policy.set_level_log_size(1.5);
        policy.set_del_docs_ratio_before_merge(0.3);
        inner.set_merge_policy(Box::new(policy));
        self.inner = Some(inner);
        Ok(())
    }

    fn store(&self) -> Result<&tantivy::Index, Error> {
        self.store.as_ref().ok_or(Error::Stopped)
    }

    fn write(&mut self, change: impl FnOnce(&mut IndexWriter<Queued>) -> tantivy::Result<()>) -> Result<(), Error> {
        let inner = self.inner.as_mut().ok_or_else(|| self.failure.take().unwrap_or(Error::Stopped))?;
        self.has_uncommitted = true;
        Ok(change(inner).inspect_err(|_| self.inner = None)?)
    }

    fn save(&mut self, position: LogPosition) -> Result<(), Error> {
        let payload = Payload::encode(position)?;
        self.write(|inner| {
            let mut commit = inner.prepare_commit()?;
            commit.set_payload(&payload);
            commit.commit().map(drop)
        })?;
        self.has_uncommitted = false;
        Ok(())
    }

    fn publish(&self) -> Result<(), Error> {
        self.index.publish(catch_damage(|| Snapshot::load(self.store()?, &self.index.snapshot()))?);
        Ok(())
    }

    /// Only while no merge can be running. tantivy's own collector spares files that a search still has open.
    fn remove_unused_files(&self) -> Result<(), Error> {
        let needed = segment_files(&self.store()?.load_metas()?);
        let directory = CheckedDirectory::open(&self.index.dir)?;
        remove_files(&self.index.dir, |name| {
            let is_unused = name != META_FILE && !name.starts_with('.') && !needed.contains(Path::new(name));
            if is_unused {
                directory.taint_if_damaged(Path::new(name));
            }
            is_unused
        })
    }
}

fn remove_files(dir: &Path, is_unwanted: impl Fn(&str) -> bool) -> Result<(), Error> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.path().is_dir() || !is_unwanted(&entry.file_name().to_string_lossy()) {
            continue;
        }
        match fs::remove_file(entry.path()) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
