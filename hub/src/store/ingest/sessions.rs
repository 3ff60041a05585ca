//! The sessions that a transaction writes to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use relic_proto::Harness;
use relic_proto::ids::Key;
use relic_proto::sync::{Redaction, SessionPart};
use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::machines::Machine;
use super::places::Places;
use super::slice::Accepted;
use crate::error::{Error, Result};
use crate::store::redact::RULES;
use crate::store::tally::{self, Tally};
use crate::store::users::User;

/// Fields are named as the columns of `sessions`.
#[derive(Serialize, Deserialize)]
pub struct Session {
    id: i64,
    user_id: i32,
    pub place_id: i32,
    harness: Harness,
    name: String,
    parent: Option<String>,
    parent_id: Option<i64>,
    spawned_by: Option<String>,
    spawned: BTreeMap<String, String>,
    forked_from: Option<String>,
    given_title: Option<String>,
    cwd: Option<String>,
    branch: Option<String>,
    pub has_transcript: bool,
    rules: Option<i32>,
    #[serde(flatten)]
    pub tally: Tally,
    #[serde(skip)]
    pub is_new: bool,
}

impl Session {
    fn new(owner: &User, harness: Harness, name: &str, place_id: i32) -> Self {
        Self {
            id: session_id(owner, harness, name),
            user_id: owner.id,
            place_id,
            harness,
            name: name.to_owned(),
            parent: None,
            parent_id: None,
            spawned_by: None,
            spawned: BTreeMap::new(),
            forked_from: None,
            given_title: None,
            cwd: None,
            branch: None,
            has_transcript: false,
            rules: None,
            tally: Tally::default(),
            is_new: true,
        }
    }

    /// Redaction wins: a session is left alone only while all that fed it had it switched off.
    fn note_redaction(&mut self, redaction: Redaction, is_first: bool) {
        if !redaction.off {
            self.rules = Some(if is_first { RULES } else { self.rules.unwrap_or(0).min(RULES) });
        }
    }

    fn learn(&mut self, owner: &User, part: &SessionPart, is_import: bool) {
        let facts = [
            (&mut self.parent, &part.parent.clone().filter(|parent| *parent != part.id)),
            (&mut self.spawned_by, &part.spawned_by),
            (&mut self.forked_from, &part.forked_from),
            (&mut self.cwd, &part.cwd),
            (&mut self.branch, &part.branch),
        ];
        for (known, told) in facts.into_iter().filter(|(known, _)| known.is_none()) {
            known.clone_from(told);
        }
        self.parent_id = self.parent.as_ref().map(|parent| session_id(owner, self.harness, parent));
        self.spawned.extend(part.spawned.clone());
        if let Some(title) = part.title.as_deref().and_then(tally::as_title)
            && (self.given_title.is_none() || !is_import)
        {
            self.given_title = Some(title);
        }
    }
}

fn session_id(owner: &User, harness: Harness, name: &str) -> i64 {
    Key::of_session(&owner.name, harness, name).signed()
}

/// Names the session for a part's history prompts, should their own session be in another folder.
pub fn history_child(part: &SessionPart) -> String {
    let folder = Key::of(&[part.cwd.as_deref().unwrap_or_default().as_bytes()]);
    format!("{}.history-{:06x}", part.id, folder.0 >> 40)
}

#[derive(Default)]
pub struct Sessions {
    by_id: HashMap<i64, Session>,
    /// Those that had only history prompts and now have a transcript.
    gained_transcript: BTreeSet<i64>,
    gained_parent: BTreeSet<i64>,
    pub added_places: bool,
}

impl Sessions {
    /// Loads or makes the session of every part, and notes it in `accepted`.
    pub async fn for_chunks(
        connection: &mut PgConnection,
        owner: &User,
        machine: &Machine,
        accepted: &mut [Accepted],
    ) -> Result<Self> {
        let mut sessions = Self::default();
        let mut ids = Vec::new();
        for Accepted { chunk, .. } in accepted.iter() {
            ids.extend(chunk.sessions.iter().map(|part| session_id(owner, chunk.harness, &part.id)));
        }
        sessions.load(connection, owner, &ids).await?;

        let mut places = Places::default();
        let mut fed = BTreeSet::new();
        for Accepted { chunk, sessions: takers, .. } in accepted {
            for part in &mut chunk.sessions {
                let known = sessions.by_id.get(&session_id(owner, chunk.harness, &part.id));
                let is_settled = known.is_some_and(|session| session.has_transcript);
                if !is_settled && part.rows.is_empty() && part.replies.is_empty() {
                    takers.push(None);
                    continue;
                }
                if !is_settled {
                    let place = places.of(connection, owner, machine, part).await?;
                    sessions.open(connection, owner, chunk.harness, part, place).await?;
                }
                let session = sessions.get(session_id(owner, chunk.harness, &part.id));
                let is_first = session.is_new && fed.insert(session.id);
                session.note_redaction(chunk.redaction, is_first);
                let was_main = session.parent.is_none();
                if !(is_settled && part.history) {
                    session.learn(owner, part, machine.is_import);
                }
                let (id, gained_parent) = (session.id, was_main && session.parent.is_some());
                sessions.gained_parent.extend(gained_parent.then_some(id));
                takers.push(Some(id));
            }
        }
        sessions.added_places = places.added_any;
        Ok(sessions)
    }

    /// Readies the session of `part`, which has no transcript so far.
    async fn open(
        &mut self,
        connection: &mut PgConnection,
        owner: &User,
        harness: Harness,
        part: &mut SessionPart,
        place: i32,
    ) -> Result<()> {
        let mut id = session_id(owner, harness, &part.id);
        // A prompt typed in another folder may be shared differently, so it goes to a child session there.
        let is_elsewhere = |session: &Session| session.place_id != place && session.cwd != part.cwd;
        if part.history && self.by_id.get(&id).is_some_and(is_elsewhere) {
            let child = history_child(part);
            part.parent = Some(std::mem::replace(&mut part.id, child));
            id = session_id(owner, harness, &part.id);
            self.load(connection, owner, &[id]).await?;
        }
        let session = self.by_id.entry(id).or_insert_with(|| Session::new(owner, harness, &part.id, place));
        if !part.history {
            (session.has_transcript, session.place_id, session.cwd) = (true, place, None);
            if !session.is_new {
                self.gained_transcript.insert(id);
            }
        }
        Ok(())
    }

    async fn load(&mut self, connection: &mut PgConnection, owner: &User, ids: &[i64]) -> Result<()> {
        let stored: Vec<Json<Session>> = sqlx::query_scalar("SELECT to_json(s) FROM sessions s WHERE id = ANY ($1)")
            .bind(ids)
            .fetch_all(connection)
            .await?;
        for Json(session) in stored {
            if session.user_id != owner.id {
                return Err(Error::forbidden("a session's id hashes to that of another user's session"));
            }
            self.by_id.entry(session.id).or_insert(session);
        }
        Ok(())
    }

    pub fn get(&mut self, id: i64) -> &mut Session {
        self.by_id.get_mut(&id).expect("every part's session was loaded or made")
    }

    pub fn ids(&self) -> Vec<i64> {
        self.by_id.keys().copied().collect()
    }

    pub fn that_gained_a_transcript(&self) -> Vec<i64> {
        self.gained_transcript.iter().copied().collect()
    }

    /// Those whose place or parent may have changed.
    pub fn that_were_redescribed(&self) -> impl Iterator<Item = i64> {
        self.gained_transcript.union(&self.gained_parent).copied()
    }

    pub fn with_leaf_titles(&self) -> Vec<Key> {
        let sessions = self.by_id.values().filter(|session| session.tally.has_leaf_titles);
        sessions.map(|session| Key::from_signed(session.id)).collect()
    }

    pub async fn save(&self, connection: &mut PgConnection) -> sqlx::Result<()> {
        let replaced: Vec<i64> =
            self.by_id.values().filter(|session| !session.is_new).map(|session| session.id).collect();
        if !replaced.is_empty() {
            sqlx::query("DELETE FROM sessions WHERE id = ANY ($1)").bind(replaced).execute(&mut *connection).await?;
        }
        sqlx::query("INSERT INTO sessions SELECT * FROM jsonb_populate_recordset(NULL::sessions, $1)")
            .bind(Json(self.by_id.values().collect::<Vec<_>>()))
            .execute(connection)
            .await
            .map(drop)
    }
}
