//! Loads an export into an empty hub, in one transaction.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use jiff::Timestamp;
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tokio::sync::mpsc;

use super::export::record_backup;
use super::format::{Header, RowCounts};
use super::reader::{Part, Reader};
use super::tables::{self, Table};
use crate::HubConfig;
use crate::auth::audit;
use crate::store::database::{self, Database, schema};
use crate::store::disk::{self, HubIsRunning};

/// A hub that was only started, with or without its own agent, has rows in these.
const FILLED_BY_A_START: &[&str] = &["hub", "users", "tokens", "sign_ins", "machines", "audit", "embedding"];
/// A server takes a moment to notice that a hub has gone.
const LOOKS_FOR_HUBS: u32 = 20;
const DELAY_BETWEEN_LOOKS: Duration = Duration::from_millis(100);

pub struct Imported {
    /// When the export was made.
    pub created: Timestamp,
    pub users: u64,
    pub sessions: u64,
    pub rows: u64,
}

pub async fn import(config: &HubConfig, file: impl Read + Send + 'static) -> anyhow::Result<Imported> {
    let (reader, header) = tokio::task::spawn_blocking(move || Reader::open(file)).await??;
    let _lock = lock_stopped_hub(config, "import")?;
    let database = Database::connect(config).await?;
    let loaded = replace_all(&database, config.database_url.is_none(), &header, reader).await;
    let closed = database.close().await;
    let counts = loaded?;
    if let Err(error) = closed {
        tracing::warn!("the import is committed, but {error:#}");
    }
    let count = |table: &str| counts.get(table).copied().unwrap_or_default();
    let sessions = count("sessions").saturating_sub(count("memory_copies"));
    Ok(Imported { created: header.created, users: count("users"), sessions, rows: count("rows") })
}

/// `verb` is what the user is to do once it is stopped.
pub(crate) fn lock_stopped_hub(config: &HubConfig, verb: &str) -> anyhow::Result<std::fs::File> {
    disk::lock_data_dir(&config.data_dir).map_err(|error| match error.downcast() {
        Ok(HubIsRunning(folder)) => anyhow::anyhow!(
            "a hub is running on {}. Stop it (Ctrl-C, or `relic service uninstall`), {verb}, and start it again",
            folder.display()
        ),
        Err(error) => error,
    })
}

async fn replace_all(
    database: &Database,
    is_embedded: bool,
    header: &Header,
    reader: Reader,
) -> anyhow::Result<RowCounts> {
    let mut connection = database.pool.acquire().await?;
    if !is_embedded {
        ensure_no_hub_is_connected(&mut connection, "import").await?;
    }
    let mut transaction = connection.begin().await?;
    lift_time_limits(&mut transaction).await?;
    if schema::version(&mut transaction).await?.is_some() {
        drop_empty_hub(&mut transaction).await?;
    }
    let (tables, keys) = empty_tables(&mut transaction, header.schema).await?;

    let (sender, parts) = mpsc::channel(2);
    let reading = tokio::task::spawn_blocking(move || reader.read(|part| Ok(sender.blocking_send(part)?)));
    load(&mut transaction, &tables, parts, is_embedded).await?;
    let counts = reading.await??;
    if let Some(missing) = tables.iter().find(|table| !counts.contains_key(&table.name)) {
        bail!("the file lacks the table `{}`", missing.name);
    }

    finish_tables(&mut transaction, &tables, keys).await?;
    record_backup(&mut *transaction, header.created).await?;
    audit::record(&mut *transaction, None, "import", serde_json::json!({"exported": header.created})).await?;
    transaction.commit().await?;
    Ok(counts)
}

pub(crate) async fn lift_time_limits(connection: &mut PgConnection) -> sqlx::Result<()> {
    execute(connection, "SET LOCAL statement_timeout = 0".into()).await?;
    execute(connection, "SET LOCAL idle_in_transaction_session_timeout = 0".into()).await
}

/// Makes the tables of a schema's `version`. Returns them, with the statements that bring their foreign and unique keys back.
pub(crate) async fn empty_tables(
    connection: &mut PgConnection,
    version: i64,
) -> anyhow::Result<(Vec<Table>, Vec<String>)> {
    schema::migrate_to(connection, version).await?;
    let tables = tables::discover(connection).await?;
    let keys = suspend_keys(connection, &tables).await?;
    // Migrations put in first rows, which the file has too.
    execute(connection, format!("TRUNCATE {}", list(&tables))).await?;
    Ok((tables, keys))
}

/// Checks the loaded tables, and brings their schema up to date.
pub(crate) async fn finish_tables(
    connection: &mut PgConnection,
    tables: &[Table],
    keys: Vec<String>,
) -> anyhow::Result<()> {
    for statement in keys {
        execute(connection, statement).await.context("the file's tables do not fit together")?;
    }
    execute(connection, format!("ANALYZE {}", list(tables))).await?;
    schema::migrate_to(connection, schema::latest()).await
}

pub(crate) async fn ensure_no_hub_is_connected(connection: &mut PgConnection, verb: &str) -> anyhow::Result<()> {
    for _ in 0..LOOKS_FOR_HUBS {
        let others = sqlx::query(
            "SELECT FROM pg_stat_activity
             WHERE datname = current_database() AND application_name = 'relic' AND pid <> pg_backend_pid() LIMIT 1",
        );
        if others.fetch_optional(&mut *connection).await?.is_none() {
            return Ok(());
        }
        tokio::time::sleep(DELAY_BETWEEN_LOOKS).await;
    }
    bail!("a hub is running on this database. Stop every hub that uses it, {verb}, and start them again")
}

/// The export's schema may be older than the one that is there.
async fn drop_empty_hub(connection: &mut PgConnection) -> anyhow::Result<()> {
    let tables = tables::discover(connection).await?;
    ensure!(!tables.is_empty(), "the database belongs to another program; give relic one of its own");
    execute(connection, format!("LOCK {}", list(&tables))).await?;
    for table in &tables {
        let allowed_rows = match table.name.as_str() {
            "users" => 1,
            name if FILLED_BY_A_START.contains(&name) => continue,
            _ => 0,
        };
        let more = format!("SELECT FROM {} OFFSET {allowed_rows} LIMIT 1", table.identifier());
        ensure!(
            sqlx::query(AssertSqlSafe(more)).persistent(false).fetch_optional(&mut *connection).await?.is_none(),
            "this hub already holds data (in `{}`), and an import never merges or overwrites. Set RELIC_HOME to a \
             new folder, or RELIC_DATABASE_URL to an empty database",
            table.name
        );
    }
    Ok(execute(connection, format!("DROP TABLE {}, {}", list(&tables), schema::MIGRATIONS_TABLE)).await?)
}

/// Rows may then come in any order. Returns the statements that bring the keys back, and check them.
async fn suspend_keys(connection: &mut PgConnection, tables: &[Table]) -> sqlx::Result<Vec<String>> {
    let keys: Vec<(String, String)> = sqlx::query_as(
        "SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname),
                format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
         FROM pg_constraint WHERE contype IN ('f', 'u') AND conrelid = ANY ($1::regclass[])",
    )
    .bind(tables.iter().map(Table::identifier).collect::<Vec<_>>())
    .fetch_all(&mut *connection)
    .await?;
    let (removals, additions): (Vec<_>, _) = keys.into_iter().unzip();
    for statement in removals {
        execute(connection, statement).await?;
    }
    Ok(additions)
}

async fn load(
    connection: &mut PgConnection,
    tables: &[Table],
    mut parts: mpsc::Receiver<Part>,
    is_embedded: bool,
) -> anyhow::Result<()> {
    let mut current = None;
    while let Some(part) = parts.recv().await {
        match part {
            Part::Table(start) => {
                let table = tables.iter().find(|table| table.name == start.name);
                let table = table.with_context(|| format!("the file has an unknown table, `{}`", start.name))?;
                for (column, last_number) in start.sequences {
                    let set = sqlx::query("SELECT setval(pg_get_serial_sequence($1, $2), $3)");
                    set.bind(table.identifier()).bind(column).bind(last_number).execute(&mut *connection).await?;
                }
                current = Some(table);
            }
            Part::Rows(json) => {
                let table = current.expect("the reader gives no rows before a table");
                let insert = sqlx::query(AssertSqlSafe(table.insert_sql())).bind(json);
                let inserted = insert.execute(&mut *connection).await;
                inserted.with_context(|| format!("cannot load the file's rows of `{}`", table.name))?;
                if is_embedded {
                    database::checkpoint_if_due(connection).await?;
                }
            }
        }
    }
    Ok(())
}

fn list(tables: &[Table]) -> String {
    tables.iter().map(Table::identifier).collect::<Vec<_>>().join(", ")
}

pub(crate) async fn execute(connection: &mut PgConnection, sql: String) -> sqlx::Result<()> {
    sqlx::query(AssertSqlSafe(sql)).persistent(false).execute(connection).await.map(drop)
}
