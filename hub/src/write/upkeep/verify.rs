//! Reads all that the hub stores, and all of its backup.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use relic_proto::api::VerifyAnswer;

use super::backups::Backups;
use super::folder::Copied;
use super::{ensure_running, mirror, off_thread};
use crate::error::Result;
use crate::store::Store;
use crate::store::archive::census::{self, Progress};
use crate::store::archive::{indexes, read};
use crate::store::damage::{self, Findings};

/// `rest` is how many times as long as each read it waits afterwards.
pub async fn verify(store: &Arc<Store>, backups: &Arc<Backups>, rest: u32) -> Result<VerifyAnswer> {
    let (owned, backups) = (store.clone(), backups.clone());
    off_thread(store, async move || verify_here(&owned, &backups, rest).await).await
}

async fn verify_here(store: &Store, backups: &Backups, rest: u32) -> Result<VerifyAnswer> {
    let (pool, began) = (&store.pool, std::cell::Cell::new(Instant::now()));
    let pause = async || {
        if rest > 0 {
            tokio::time::sleep(began.get().elapsed() * rest).await;
            began.set(Instant::now());
        }
        ensure_running(store)
    };
    // What the backup notes from here on is found anew.
    let known = store.damage.findings();
    store.damage.replace(Findings { parts: BTreeSet::new(), ..known.clone() });
    let reading = async {
        let before = copies(backups).await;
        let (logged, is_log_whole) = census::logged(pool, 0, Progress::now(pool).await?.log_head).await?;
        let listed = census::sessions(pool).await?;
        let mut expected: BTreeMap<i64, i64> = listed.iter().map(|(id, listed)| (*id, listed.rows)).collect();
        let logged = logged.iter().filter(|entry| entry.has_rows).map(|entry| entry.session_id);
        logged.chain(before.keys().copied()).for_each(|id| _ = expected.entry(id).or_default());

        let (mut found, mut digests, mut rows) = (Findings::default(), BTreeMap::new(), 0);
        for batch in mirror::batches(expected.iter().map(|(id, rows)| (*id, *rows))) {
            let (readings, unreadable) = read::sessions::<()>(pool, &batch).await?;
            found.sessions.extend(unreadable);
            for (id, reading) in readings.into_iter().filter(|(_, reading)| reading.stamp.is_some()) {
                found.sessions.extend((!reading.is_sound()).then_some(id));
                digests.insert(id, reading.digest);
                rows += reading.rows;
            }
            pause().await?;
        }
        found.parts.extend(indexes::damaged(pool, &pause).await?);
        found.parts.extend((!is_log_whole).then(|| "changes".to_owned()));
        found
            .parts
            .extend((!census::has_all_places(pool).await? && found.parts.is_empty()).then(|| "places".to_owned()));

        // A session that was changed or forgotten meanwhile differs for a good reason.
        let after = copies(backups).await;
        let is_still = |id: &i64, copied: &Copied| copied.stamp.all != 0 && after.get(id) == Some(copied);
        let differing =
            before.iter().filter(|(id, copied)| is_still(id, copied) && digests.get(id) != Some(&copied.digest));
        found.sessions.extend(differing.map(|(id, _)| *id));
        let missing: Vec<i64> = expected.keys().filter(|id| !digests.contains_key(id)).copied().collect();
        let (logged, _) =
            census::logged(pool, 0, if missing.is_empty() { 0 } else { Progress::now(pool).await?.log_head }).await?;
        let gone: BTreeSet<i64> =
            logged.iter().filter(|entry| entry.was_emptied && !entry.has_rows).map(|entry| entry.session_id).collect();
        let forgotten = census::forgotten(pool, &missing).await?;
        found.sessions.extend(missing.into_iter().filter(|id| !gone.contains(id) && !forgotten.contains(id)));
        // Only the backup could show what such a session lost, and it no longer has that digest.
        found
            .sessions
            .extend(known.sessions.iter().filter(|id| after.get(id).is_some_and(|copied| copied.digest == 0)));
        sqlx::Result::Ok((found, digests.len() as u64, rows))
    };
    let outcome = reading.await.inspect_err(|_| store.damage.replace(known.clone()));
    // A table or column that Postgres no longer knows.
    let is_undefined = |error: &sqlx::Error| {
        error.as_database_error().and_then(|it| it.code()).is_some_and(|state| state.starts_with("42"))
    };
    let (mut found, sessions, rows) =
        outcome.map_err(|error| if is_undefined(&error) { sqlx::Error::decode(error) } else { error })?;
    found.parts.extend(store.damage.findings().parts.into_iter().filter(|part| part != damage::UNPLACED));
    store.damage.replace(Findings { checked: Some(Timestamp::now()), ..found.clone() });

    let backup_files_rewritten = mark_bad_files(backups, &pause).await?;
    if backup_files_rewritten > 0 {
        backups.back_up_here().await?;
    }
    Ok(VerifyAnswer {
        sessions,
        rows,
        damaged_sessions: damage::names(pool, &Vec::from_iter(found.sessions)).await?,
        damaged_parts: found.parts.into_iter().collect(),
        backup_files_rewritten,
    })
}

/// What the backup holds of each session, with every change so far marked. A backup that fails is told of by `status`.
async fn copies(backups: &Backups) -> BTreeMap<i64, Copied> {
    let Ok(Some(mut mirror)) = backups.mirror(true).await else { return BTreeMap::new() };
    if mirror.record(true).await.is_ok() { mirror.manifest.sessions.clone() } else { BTreeMap::new() }
}

/// Returns how many files of the backup are missing or damaged.
async fn mark_bad_files(backups: &Backups, pause: &impl AsyncFn() -> sqlx::Result<()>) -> sqlx::Result<u64> {
    const FILES_A_LOOK: usize = 100;
    let Ok(Some(sessions)) =
        backups.mirror(true).await.map(|open| Some(Vec::from_iter(open?.manifest.sessions.keys().copied())))
    else {
        return Ok(0);
    };
    let mut bad = 0;
    for some in sessions.chunks(FILES_A_LOOK) {
        let Ok(Some(mut mirror)) = backups.mirror(false).await else { break };
        bad += mirror.mark_bad_files(some)?;
        drop(mirror);
        pause().await?;
    }
    Ok(bad)
}
