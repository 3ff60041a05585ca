//! Cursors: how far each source has been read.

use std::collections::HashMap;

use relic_proto::sync::{Checkpoint, Chunk, Cursor, CursorRequest, Cursors, Outcome};
use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use sqlx::{PgConnection, PgExecutor, PgPool};

use super::check;
use super::machines::{self, Machine};
use super::slice::Accepted;
use crate::error::Result;
use crate::store::users::User;

/// Fields are named as the columns of `sources`.
#[derive(Default, Serialize, Deserialize)]
pub struct Source {
    pub id: i64,
    machine_id: i32,
    name: String,
    pub generation: u32,
    pub end_offset: u64,
    fingerprint: String,
    pub extractor: u16,
    state: String,
    pub has_older_generations: bool,
    problems: i64,
    problem_details: Vec<String>,
    #[serde(skip)]
    advanced: bool,
    #[serde(skip)]
    at_end: bool,
}

impl Source {
    fn cursor(&self) -> Cursor {
        let (fingerprint, state) = (self.fingerprint.clone(), self.state.clone());
        let checkpoint = Checkpoint { offset: self.end_offset, fingerprint, extractor: self.extractor, state };
        Cursor { generation: self.generation, checkpoint }
    }
}

/// The sources of one transaction.
pub struct Sources(HashMap<i64, Source>);

impl Sources {
    pub async fn load(connection: &mut PgConnection, machine: &Machine, chunks: &[Chunk]) -> sqlx::Result<Self> {
        let ids = chunks.iter().map(|chunk| machine.source_id(&chunk.source)).collect();
        let sources = fetch(connection, machine, ids).await?;
        Ok(Self(sources.into_iter().map(|source| (source.id, source)).collect()))
    }

    /// Moves the cursor past `chunk`, or says why not.
    pub fn advance(&mut self, machine: &Machine, mut chunk: Chunk) -> Result<Accepted, Outcome> {
        check::chunk(&mut chunk).map_err(|message| Outcome::Refused { message })?;
        let id = machine.source_id(&chunk.source);
        let cursor = self.0.get(&id).map(Source::cursor);
        if cursor.as_ref().map(Cursor::position).unwrap_or_default() != chunk.expected {
            return Err(Outcome::Conflict { cursor: cursor.map(without_long_state) });
        }
        if cursor.as_ref().is_some_and(|cursor| cursor.checkpoint.extractor > chunk.end.extractor) {
            let message = "a newer relic has read this transcript; upgrade this agent".to_owned();
            return Err(Outcome::Refused { message });
        }

        let fresh = || Source { id, machine_id: machine.id, name: chunk.source.clone(), ..Source::default() };
        let source = self.0.entry(id).or_insert_with(fresh);
        if chunk.restart || cursor.is_none() {
            source.generation += 1;
            source.has_older_generations = cursor.is_some();
            (source.problems, source.problem_details) = (0, Vec::new());
        }
        let prefix = format!("{}: ", source.name);
        check::add_problems(&mut source.problems, &mut source.problem_details, &prefix, &chunk.problems);
        source.end_offset = chunk.end.offset;
        source.extractor = chunk.end.extractor;
        source.fingerprint = std::mem::take(&mut chunk.end.fingerprint);
        // State that was dropped, as a forgotten session's is, does not return with the file's bookkeeping lines.
        let stays_dropped = cursor.is_some() && !chunk.restart && source.state.is_empty() && chunk.sessions.is_empty();
        if !stays_dropped {
            source.state = std::mem::take(&mut chunk.end.state);
        }
        (source.advanced, source.at_end) = (true, chunk.complete);
        Ok(Accepted { source_id: id, generation: source.generation, chunk, sessions: Vec::new(), added: 0 })
    }

    /// Sources whose file has now been read whole again, so that it is known what it lost.
    pub fn reread_to_the_end(&mut self) -> Vec<&mut Source> {
        self.0.values_mut().filter(|source| source.at_end && source.has_older_generations).collect()
    }

    pub async fn save(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        sqlx::query(
            "INSERT INTO sources SELECT * FROM jsonb_populate_recordset(NULL::sources, $1)
             ON CONFLICT (id) DO UPDATE SET generation = excluded.generation, end_offset = excluded.end_offset,
                 fingerprint = excluded.fingerprint, extractor = excluded.extractor, state = excluded.state,
                 has_older_generations = excluded.has_older_generations, problems = excluded.problems,
                 problem_details = excluded.problem_details
             WHERE sources.machine_id = excluded.machine_id",
        )
        .bind(Json(self.0.values().filter(|source| source.advanced).collect::<Vec<_>>()))
        .execute(connection)
        .await
        .map(drop)
    }
}

/// One small batch may bring thousands of conflicts. The `cursors` route gives any state whole.
fn without_long_state(mut cursor: Cursor) -> Cursor {
    const LONGEST_BYTES: usize = 1024;
    if cursor.checkpoint.state.len() > LONGEST_BYTES {
        cursor.checkpoint.state = String::new();
    }
    cursor
}

pub async fn cursors(pool: &PgPool, owner: &User, request: CursorRequest) -> Result<Cursors> {
    let machine = machines::register(pool, owner, &request.machine).await?;
    let ids = request.sources.iter().map(|source| machine.source_id(source)).collect();
    let sources = fetch(pool, &machine, ids).await?;
    Ok(Cursors { cursors: sources.iter().map(|source| (source.name.clone(), source.cursor())).collect() })
}

async fn fetch(executor: impl PgExecutor<'_>, machine: &Machine, ids: Vec<i64>) -> sqlx::Result<Vec<Source>> {
    let sources: Vec<Json<Source>> =
        sqlx::query_scalar("SELECT to_json(s) FROM sources s WHERE id = ANY ($1) AND machine_id = $2")
            .bind(ids)
            .bind(machine.id)
            .fetch_all(executor)
            .await?;
    Ok(sources.into_iter().map(|source| source.0).collect())
}
