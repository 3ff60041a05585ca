//! Builds a sound database: brings the backup up to date with all that is still readable, and loads it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use relic_proto::ids::Key;
use sqlx::{Connection, PgConnection};

use super::folder::{self, Aside, CATALOG, Folder, Manifest, TOMBSTONES};
use super::mirror::{self, Mirror, Written};
use crate::HubConfig;
use crate::auth::audit;
use crate::store::archive::census::{self, Progress};
use crate::store::archive::mend::{self, Mended};
use crate::store::archive::tuple::Tuple;
use crate::store::damage::{self, Damage, Findings};
use crate::store::database::{CopyRows, Database, checkpoint_if_due, embedded_folder, schema};
use crate::store::disk::remove_if_present;
use crate::write::backup::import::{self, execute};
use crate::write::backup::tables;

const COPY_BYTES: usize = 4 << 20;

pub struct Repaired {
    /// Why the damaged database gave nothing, if it didn't.
    pub unread: Option<String>,
    /// When the backup that was loaded was last made whole, before this repair.
    pub backup_time: Option<Timestamp>,
    /// Copies of memory files count too.
    pub sessions: u64,
    /// Sessions that lack some of their rows, as `USER HARNESS:ID`.
    pub incomplete: Vec<String>,
    /// The keys of the sessions of which nothing is left.
    pub lost: Vec<String>,
    /// The folder, or on a server the schema, that holds the damaged database now.
    pub set_aside: Option<String>,
    /// The backups beside the one that was loaded.
    pub other_backups: Vec<PathBuf>,
}

/// A first start on an empty folder would look like a hub that has lost everything.
pub fn ensure_database_is_not_lost(config: &HubConfig) -> anyhow::Result<()> {
    let database = embedded_folder(&config.data_dir);
    let backup = config.backups.iter().flat_map(|backups| Folder::all_in(backups)).next();
    match backup.filter(|_| config.database_url.is_none() && !database.exists()) {
        Some(backup) => bail!(
            "there is no database in {}, but there is a backup in {}. Run `relic repair` to restore it, or move the \
             backup away to start an empty hub",
            database.display(),
            backup.path.display()
        ),
        None => Ok(()),
    }
}

/// With `from`, it loads that backup, and reads nothing of the database. It blocks on files.
pub async fn repair(config: &HubConfig, from: Option<&Path>) -> anyhow::Result<Repaired> {
    let _lock = import::lock_stopped_hub(config, "repair")?;
    let scratch = config.data_dir.join("repairing");
    remove_if_present(&scratch)?;
    fs::create_dir(&scratch)?;
    // A hub without backups still needs a place for what is readable.
    let backups = config.backups.clone().unwrap_or_else(|| scratch.join("backups"));
    let damage = Arc::new(Damage::load(&config.data_dir));

    let salvaged = match from {
        Some(_) => Err("a backup was named".to_owned()),
        None => salvage(config, &backups, &damage).await?,
    };
    let mut folder = match (&salvaged, from) {
        (Ok((folder, _)), _) => Folder::at(folder.clone()),
        (_, Some(path)) => best_backup(path)?.with_context(|| format!("{} holds no backup", path.display()))?,
        (Err(cause), None) => best_backup(&backups)?
            .with_context(|| format!("{cause}, and {} holds no backup; name one with --from", backups.display()))?,
    };
    let manifest = folder.manifest();
    let version = manifest.as_ref().map_or(schema::latest(), |manifest| manifest.schema);
    ensure!(version <= schema::latest(), "a newer relic wrote the backup in {}; upgrade relic", folder.path.display());
    let mut manifest = manifest.unwrap_or_default();
    let mut expected: BTreeSet<i64> = manifest.sessions.keys().copied().chain(folder.sessions()).collect();
    expected.extend(salvaged.iter().flat_map(|(_, logged)| logged));

    let database = Database::connect(&HubConfig { data_dir: scratch.clone(), ..config.clone() }).await?;
    let built = build(&database, config, &folder, version, &expected).await;
    let closed = database.close().await;
    let (mended, incomplete, progress, schema_aside) = built?;
    closed?;
    let set_aside = if config.database_url.is_some() { schema_aside } else { swap(&config.data_dir, &scratch)? };
    damage.replace(Findings::default());

    let stored: HashSet<&i64> = mended.sessions.iter().collect();
    let lost: Vec<i64> = expected.into_iter().filter(|id| !stored.contains(id)).collect();
    let backup_time = manifest.time;
    let (own, has_losses) = (Folder::of_hub(&backups, &progress.hub_id), lost.len() + incomplete.len() > 0);
    let settle = || {
        if take_over(&mut folder, &own, has_losses)? && version == schema::latest() {
            return go_on_from(&mut folder, &mut manifest, progress, &lost);
        }
        if own.exists() {
            folder.path = own.set_aside(if has_losses { Aside::Kept } else { Aside::Superseded })?;
        }
        Ok(())
    };
    settle().context("the hub is repaired, but its backup cannot be written")?;
    let others = Folder::all_in(&backups).into_iter().filter(|other| other.path != folder.path);
    remove_if_present(&scratch)?;
    Ok(Repaired {
        unread: salvaged.err(),
        backup_time,
        sessions: mended.sessions.len() as u64,
        incomplete,
        lost: lost.into_iter().map(|id| Key::from_signed(id).to_string()).collect(),
        set_aside,
        other_backups: others.map(|other| other.path).collect(),
    })
}

/// `path` itself if it is a backup, or else the latest finished one in it. A hub that never held a session is passed over.
fn best_backup(path: &Path) -> anyhow::Result<Option<Folder>> {
    let named = Folder::at(std::path::absolute(path)?);
    let mut all = if named.exists() { vec![named] } else { Folder::all_in(path) };
    all.sort_by_cached_key(|folder| folder.manifest().is_some_and(|manifest| manifest.time.is_none()));
    let mut hubs = HashSet::new();
    all.retain(|folder| hubs.insert(folder.current_path()));
    let (mut filled, empty): (Vec<_>, Vec<_>) = all.into_iter().partition(|folder| !folder.sessions().is_empty());
    let paths = Vec::from_iter(filled.iter().map(|folder| folder.path.display().to_string()));
    ensure!(paths.len() <= 1, "these are backups of different hubs; name one with --from: {}", paths.join(", "));
    Ok(filled.pop().or(empty.into_iter().next()))
}

/// Makes `loaded` the hub's current backup if it lies beside `own`, and says whether it does. The backups that may hold
/// more than the new database are kept from pruning.
fn take_over(loaded: &mut Folder, own: &Folder, has_losses: bool) -> std::io::Result<bool> {
    let is_beside = loaded.path.parent().and_then(|folder| folder.canonicalize().ok())
        == own.path.parent().and_then(|folder| folder.canonicalize().ok());
    if !is_beside || loaded.path.file_name() != own.path.file_name() {
        if own.exists() {
            own.set_aside(Aside::Kept)?;
        }
        if is_beside {
            fs::rename(&loaded.path, &own.path)?;
        }
    }
    if is_beside {
        loaded.path.clone_from(&own.path);
    }
    let others = own.path.parent().filter(|_| has_losses).into_iter().flat_map(Folder::all_in);
    for earlier in others.filter(|other| other.is_aside_of(own, Aside::Superseded)) {
        earlier.set_aside(Aside::Kept)?;
    }
    Ok(is_beside)
}

/// Gives the backup's folder and the sessions that the hub is known to have held, or else why nothing can be read.
async fn salvage(
    config: &HubConfig,
    backups: &Path,
    damage: &Arc<Damage>,
) -> anyhow::Result<Result<(PathBuf, Vec<i64>), String>> {
    let is_embedded = config.database_url.is_none();
    if is_embedded && !embedded_folder(&config.data_dir).exists() {
        return Ok(Err("there is no database".to_owned()));
    }
    let database = match Database::connect(config).await {
        Err(error) if is_embedded => return Ok(Err(format!("the database does not start ({})", error.root_cause()))),
        connected => connected?,
    };
    let outcome = copy_readable(&database, config, backups, damage).await;
    let closed = database.close().await;
    match outcome {
        // The embedded database may end itself over a damaged page.
        Err(error)
            if error.downcast_ref().is_some_and(|error| {
                is_embedded && matches!(error, sqlx::Error::Io(_) | sqlx::Error::Database(_))
                    || damage::is_damage(error)
            }) =>
        {
            Ok(Err(format!("the database cannot be read ({})", error.root_cause())))
        }
        outcome => {
            closed.unwrap_or_else(|error| tracing::warn!("{error:#}"));
            outcome
        }
    }
}

async fn copy_readable(
    database: &Database,
    config: &HubConfig,
    backups: &Path,
    damage: &Arc<Damage>,
) -> anyhow::Result<Result<(PathBuf, Vec<i64>), String>> {
    let pool = &database.pool;
    if config.database_url.is_some() {
        import::ensure_no_hub_is_connected(&mut *pool.acquire().await?, "repair").await?;
    }
    match database.version().await? {
        None => return Ok(Err("the database is empty".to_owned())),
        Some(version) if version < schema::latest() => {
            schema::migrate_to(&mut *pool.acquire().await?, schema::latest()).await?
        }
        Some(_) => {}
    }
    drop(mirror::lock(backups).context("to repair without the backup, set `hub.backups` to \"off\"")?);
    let progress = Progress::now(pool).await?;
    if let Some(manifest) = Folder::of_hub(backups, &progress.hub_id).manifest()
        && !progress.follows(pool, &manifest.progress).await?
    {
        return Ok(Err("the database is older than its backup".to_owned()));
    }
    let mut mirror = Mirror::open(backups, pool, damage.clone(), config.min_free_bytes).await?;
    mirror.record(true).await?;
    mirror.mark_bad_files(&Vec::from_iter(mirror.manifest.sessions.keys().copied()))?;
    for batch in mirror.outdated() {
        mirror.copy(&batch, &mut Written::default()).await?;
    }
    mirror.save().await?;
    let (logged, _) = census::logged(pool, 0, progress.log_head).await?;
    let held: Vec<i64> = logged.iter().filter(|entry| entry.has_rows).map(|entry| entry.session_id).collect();
    let forgotten = census::forgotten(pool, &held).await?;
    Ok(Ok((mirror.folder.path, held.into_iter().filter(|id| !forgotten.contains(id)).collect())))
}

/// One transaction. Also gives the names of the incomplete sessions, and on a server where the old tables are.
async fn build(
    database: &Database,
    config: &HubConfig,
    folder: &Folder,
    version: i64,
    expected: &BTreeSet<i64>,
) -> anyhow::Result<(Mended, Vec<String>, Progress, Option<String>)> {
    let is_embedded = config.database_url.is_none();
    let mut connection = database.pool.acquire().await?;
    if !is_embedded {
        import::ensure_no_hub_is_connected(&mut connection, "repair").await?;
    }
    let mut transaction = connection.begin().await?;
    import::lift_time_limits(&mut transaction).await?;
    let aside = move_tables_aside(&mut transaction).await?;
    let (tables, keys) = import::empty_tables(&mut transaction, version).await?;

    let mut loader =
        Loader { connection: &mut transaction, is_embedded, copies: BTreeMap::new(), seen: HashSet::new() };
    for name in [CATALOG, TOMBSTONES] {
        let file = folder.sound_twin(name);
        loader
            .load(&file.with_context(|| format!("both copies of `{name}` in {} are damaged", folder.path.display()))?)
            .await?;
    }
    for file in expected.iter().map(|session| folder.session_file(*session)) {
        if folder::check(&file)
            .with_context(|| format!("cannot read {}; move it away to do without it", file.display()))?
        {
            loader.load(&file).await?;
        }
    }
    loader.send(0).await?;

    mend::fit_owners(&mut transaction).await?;
    import::finish_tables(&mut transaction, &tables, keys).await?;
    let mended = mend::mend(&mut transaction, &Vec::from_iter(expected.iter().copied()), is_embedded).await?;
    let lost = expected.len() - mended.sessions.len() + mended.incomplete.len();
    audit::record(&mut *transaction, None, "repair", serde_json::json!({"lost": lost})).await?;
    transaction.commit().await?;
    drop(connection);
    let incomplete = damage::names(&database.pool, &mended.incomplete).await?;
    Ok((mended, incomplete, Progress::now(&database.pool).await?, aside))
}

/// Names the schema that they are in then.
async fn move_tables_aside(connection: &mut PgConnection) -> anyhow::Result<Option<String>> {
    let tables = tables::discover(connection).await?;
    if tables.is_empty() {
        return Ok(None);
    }
    let aside = format!("relic_damaged_{}", super::name_of_now().replace('-', "_"));
    execute(connection, format!("CREATE SCHEMA {aside}")).await?;
    for table in tables.iter().map(tables::Table::identifier).chain([schema::MIGRATIONS_TABLE.to_owned()]) {
        execute(connection, format!("ALTER TABLE IF EXISTS {table} SET SCHEMA {aside}")).await?;
    }
    Ok(Some(format!("the schema {aside}")))
}

struct Loader<'a> {
    connection: &'a mut PgConnection,
    is_embedded: bool,
    copies: BTreeMap<&'static str, CopyRows>,
    /// The keys of the tuples that several sessions may have.
    seen: HashSet<u64>,
}

impl Loader<'_> {
    async fn load(&mut self, file: &Path) -> anyhow::Result<()> {
        for tuple in folder::tuples(file)? {
            let tuple: Tuple = tuple.with_context(|| format!("cannot read {}", file.display()))?;
            let name = tuple.table().name;
            if !["sources", "vectors", "replies"].contains(&name) || self.seen.insert(tuple.identity().0) {
                tuple.add_to(self.copies.entry(name).or_insert_with(CopyRows::new))?;
                self.send(COPY_BYTES).await?;
            }
        }
        Ok(())
    }

    /// Sends each table's rows, once they have this many bytes.
    async fn send(&mut self, least_bytes: usize) -> anyhow::Result<()> {
        for (table, copy) in self.copies.iter_mut().filter(|(_, copy)| copy.bytes_so_far() >= least_bytes) {
            let statement = format!("COPY {table} FROM STDIN (FORMAT binary)");
            let sent = std::mem::replace(copy, CopyRows::new()).send(self.connection, &statement).await;
            sent.with_context(|| format!("cannot load the backup's rows of `{table}`"))?;
            if self.is_embedded {
                checkpoint_if_due(self.connection).await?;
            }
        }
        Ok(())
    }
}

/// Puts the new embedded database in place, and says where the old one is.
fn swap(data_dir: &Path, scratch: &Path) -> std::io::Result<Option<String>> {
    let database = embedded_folder(data_dir);
    let aside = database.exists().then(|| database.with_extension(format!("damaged-{}", super::name_of_now())));
    aside.iter().try_for_each(|aside| fs::rename(&database, aside))?;
    fs::rename(embedded_folder(scratch), database)?;
    fs::File::open(data_dir)?.sync_all()?;
    Ok(aside.map(|aside| aside.display().to_string()))
}

/// Has the backup take the new database for the one that it mirrors. Its change log is new, and so would look restored.
fn go_on_from(folder: &mut Folder, manifest: &mut Manifest, progress: Progress, lost: &[i64]) -> anyhow::Result<()> {
    let _lock = mirror::lock(folder.path.parent().unwrap_or(&folder.path))?;
    folder.set_sessions_aside(lost)?;
    lost.iter().for_each(|session| _ = manifest.sessions.remove(session));
    manifest.sessions.values_mut().for_each(|copied| (copied.stamp.all, copied.digest) = (0, 1));
    (manifest.schema, manifest.progress, manifest.vector_log) = (schema::latest(), progress, 0);
    Ok(folder.save(manifest)?)
}
