//! Writes the export: to a client of the running hub, or to a file when none runs.

use std::io::Write;
use std::ops::Range;
use std::time::Duration;

use anyhow::Context;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use jiff::Timestamp;
use jiff_sqlx::ToSqlx;
use serde_json::json;
use sqlx::postgres::PgRow;
use sqlx::{PgExecutor, Row};
use tokio::io::AsyncWriteExt;
use tokio::sync::mpsc;

use super::format::{self, FORMAT, Header, Line, RowCounts, TableStart};
use super::snapshot::Snapshot;
use super::tables::{PAGE_BYTES, Table};
use crate::HubConfig;
use crate::auth::audit;
use crate::auth::identity::{self, Caller, Scope};
use crate::error::{Error, Result};
use crate::store::Store;
use crate::store::damage::{Damage, unless_damaged};
use crate::store::database::{self, Database, schema};
use crate::store::disk;

const COMPRESSION_LEVEL: i32 = 3;
/// How much of a table is cut into pages at a time: 4 MiB.
const BLOCKS_PER_STRETCH: i64 = 512;
/// An export holds off writers or a server's vacuum, so a reader that takes nothing for this long loses it.
const STALL_LIMIT: Duration = Duration::from_secs(60);

/// The file's bytes. If the export fails on the way, the last item is an error.
pub async fn stream(store: &Store, caller: &Caller) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
    caller.user_with(Scope::Admin)?;
    audit::record(&store.pool, Some(caller), "export", json!({})).await?;

    let (sender, mut receiver) = mpsc::channel(1);
    let (pool, is_embedded, damage) = (store.pool.clone(), store.is_embedded, store.damage.clone());
    // A task of its own, so that the snapshot ends properly when the client goes away.
    let exporting = store.tasks.spawn(async move {
        let snapshot = if is_embedded { Snapshot::freeze(&pool).await? } else { Snapshot::hold(&pool).await? };
        let created = write(snapshot, schema::latest(), sender, &damage).await?;
        Ok::<_, Error>(record_backup(&pool, created).await?)
    });
    let Some(first) = receiver.recv().await else {
        return Err(exporting.await?.err().unwrap_or_else(|| Error::internal("the export gave nothing")));
    };
    // On the embedded database, any revocation ends the export by itself.
    let (pool, token) = (store.pool.clone(), caller.token_id.clone().filter(|_| !is_embedded));
    let rest = stream::poll_fn(move |context| receiver.poll_recv(context)).then(move |bytes| {
        let (pool, token) = (pool.clone(), token.clone());
        async move {
            if let Some(token) = token {
                let checked = identity::check_in_force(&pool, &token).await;
                checked.inspect_err(|error| tracing::warn!("an export was given up: {}", error.message))?;
            }
            Ok(bytes)
        }
    });
    let failure = stream::once(exporting).filter_map(|ended| async {
        let error = ended.map_err(Error::from).flatten().err()?;
        Some(Err(error))
    });
    Ok(stream::iter([Ok(first)]).chain(rest).chain(failure))
}

/// Whether `config` leads to a database that no hub of this machine is serving.
pub fn has_idle_data(config: &HubConfig) -> bool {
    has_data(config) && disk::lock_data_dir(&config.data_dir).is_ok()
}

/// Whether this machine's hub has found its database damaged.
pub fn is_damaged(config: &HubConfig) -> bool {
    Damage::load(&config.data_dir).status().is_some()
}

fn has_data(config: &HubConfig) -> bool {
    config.database_url.is_some() || database::embedded_folder(&config.data_dir).exists()
}

/// Reads the database itself, and leaves an older schema as it is.
pub async fn export_offline(config: &HubConfig, file: std::fs::File) -> anyhow::Result<()> {
    anyhow::ensure!(has_data(config), "{} holds no hub, and RELIC_DATABASE_URL is not set", config.data_dir.display());
    let _lock = config.database_url.is_none().then(|| disk::lock_data_dir(&config.data_dir)).transpose()?;
    let database = Database::connect(config).await?;
    let exported = write_file(&database, file.into(), &Damage::load(&config.data_dir)).await;
    exported.and(database.close().await)
}

async fn write_file(database: &Database, mut file: tokio::fs::File, damage: &Damage) -> anyhow::Result<()> {
    let version = database.version().await?.context("no hub has used this database, so there is nothing to export")?;
    let keeps_records = version == schema::latest();
    if keeps_records {
        audit::record(&database.pool, None, "export", json!({"offline": true})).await?;
    }
    let (sender, mut receiver) = mpsc::channel::<Bytes>(1);
    let saving = async move {
        while let Some(bytes) = receiver.recv().await {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        file.sync_all().await
    };
    let (written, saved) = tokio::join!(write(Snapshot::hold(&database.pool).await?, version, sender, damage), saving);
    saved.context("cannot write the export")?;
    let created = written?;
    if keeps_records {
        record_backup(&database.pool, created).await?;
    }
    Ok(())
}

pub async fn record_backup(executor: impl PgExecutor<'_>, created: Timestamp) -> sqlx::Result<()> {
    let update = sqlx::query("UPDATE hub SET last_backup = greatest(last_backup, $1)");
    update.bind(created.to_sqlx()).execute(executor).await.map(drop)
}

/// Returns the snapshot's time, once the reader has taken the last byte.
async fn write(mut snapshot: Snapshot, schema: i64, sender: mpsc::Sender<Bytes>, damage: &Damage) -> Result<Timestamp> {
    let created = Timestamp::now();
    let header = Header { format: FORMAT, schema, relic_version: env!("CARGO_PKG_VERSION").to_owned(), created };
    let written = write_tables(&mut snapshot, header, sender, damage).await;
    let ended = snapshot.end().await;
    let (packer, rows) = written?;
    // Only a whole and consistent export gets its last line.
    ended?;
    packer.add(Line::End { rows }.to_bytes()).await?.finish().await?;
    Ok(created)
}

async fn write_tables(
    snapshot: &mut Snapshot,
    header: Header,
    sender: mpsc::Sender<Bytes>,
    damage: &Damage,
) -> Result<(Packer, RowCounts)> {
    let tables = snapshot.tables().await?;
    let mut packer = Packer::new(sender)?.add(Line::RelicExport(header).to_bytes()).await?;
    let mut counts = RowCounts::new();
    for table in tables {
        let rows;
        (packer, rows) = write_table(snapshot, &table, packer, damage).await?;
        counts.insert(table.name, rows);
    }
    Ok((packer, counts))
}

async fn write_table(snapshot: &mut Snapshot, table: &Table, packer: Packer, damage: &Damage) -> Result<(Packer, u64)> {
    let start = TableStart { name: table.name.clone(), sequences: table.sequences() };
    let mut packer = packer.add(Line::Table(start).to_bytes()).await?;
    let mut count = 0;
    for block in (0..table.blocks).step_by(BLOCKS_PER_STRETCH as usize) {
        let mut pages = Vec::new();
        let mut waiting = vec![Range { start: block, end: block + BLOCKS_PER_STRETCH }];
        while let Some(blocks) = waiting.pop() {
            let middle = blocks.start.midpoint(blocks.end);
            match snapshot.fetch_unless_damaged(table.pages_sql(blocks.clone())).await? {
                Some(found) => pages.extend(found),
                None if middle == blocks.start => damage.note_part(&table.name),
                None => waiting.extend([middle..blocks.end, blocks.start..middle]),
            }
        }
        for page in pages {
            let mut lines = Vec::new();
            for row in read_page(snapshot, table, (page.try_get(0)?, page.try_get(1)?), damage).await? {
                let Some(json) = unless_damaged(table.json(&row))? else {
                    damage.note_part(&table.name);
                    continue;
                };
                format::push_row(&mut lines, &json);
                count += 1;
                // Packed text may be a thousand times its stored size.
                if lines.len() > 4 * PAGE_BYTES {
                    packer = packer.add(std::mem::take(&mut lines)).await?;
                }
            }
            packer = packer.add(lines).await?;
        }
    }
    Ok((packer, count))
}

/// The rows from one address to another. A long value is stored apart, so a page that could be listed may still fail.
async fn read_page(
    snapshot: &mut Snapshot,
    table: &Table,
    (first, last): (&str, &str),
    damage: &Damage,
) -> Result<Vec<PgRow>> {
    if let Some(rows) = snapshot.fetch_unless_damaged(table.select_sql(first, last)).await? {
        return Ok(rows);
    }
    damage.note_part(&table.name);
    let mut rows = Vec::new();
    let addresses =
        format!("SELECT ctid::text FROM {} WHERE ctid >= '{first}' AND ctid <= '{last}'", table.identifier());
    for address in snapshot.fetch_unless_damaged(addresses).await?.unwrap_or_default() {
        let address = address.try_get(0)?;
        rows.extend(snapshot.fetch_unless_damaged(table.select_sql(address, address)).await?.unwrap_or_default());
    }
    Ok(rows)
}

/// Compresses lines, off the async threads, and hands them on.
struct Packer {
    encoder: zstd::Encoder<'static, Vec<u8>>,
    sender: mpsc::Sender<Bytes>,
}

impl Packer {
    fn new(sender: mpsc::Sender<Bytes>) -> Result<Self> {
        let mut encoder = zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL).map_err(Error::internal)?;
        encoder.include_checksum(true).map_err(Error::internal)?;
        Ok(Self { encoder, sender })
    }

    async fn add(self, lines: Vec<u8>) -> Result<Self> {
        let Self { mut encoder, sender } = self;
        let packing = move || encoder.write_all(&lines).and_then(|()| encoder.flush()).map(|()| encoder);
        let mut encoder = tokio::task::spawn_blocking(packing).await?.map_err(Error::internal)?;
        room_in(&sender).await?.send(std::mem::take(encoder.get_mut()).into());
        Ok(Self { encoder, sender })
    }

    async fn finish(self) -> Result<()> {
        room_in(&self.sender).await?.send(self.encoder.finish().map_err(Error::internal)?.into());
        room_in(&self.sender).await.map(drop)
    }
}

async fn room_in(sender: &mpsc::Sender<Bytes>) -> Result<mpsc::Permit<'_, Bytes>> {
    tokio::time::timeout(STALL_LIMIT, sender.reserve()).await.ok().and_then(Result::ok).ok_or_else(|| {
        tracing::warn!("an export was given up, because its reader stalled or went away");
        Error::unavailable("the export's reader stalled or went away")
    })
}
