//! Files a transcript that its harness set aside under the session that it is a copy of.

use relic_proto::ids::Key;
use relic_proto::sync::{Chunk, SessionPart};
use sqlx::PgConnection;

use super::rows::REDACTED_DIGEST;
use crate::store::upgrade::set_aside_from;
use crate::store::users::User;

/// Renames the parts of such transcripts. Call it after the tombstones, which may be under either name.
///
/// A copy stays a session of its own where joining could open it or undo a redaction.
pub async fn join(connection: &mut PgConnection, owner: &User, chunks: &mut [Chunk]) -> sqlx::Result<()> {
    for at in 0..chunks.len() {
        let (harness, [copy]) = (chunks[at].harness, &chunks[at].sessions[..]) else { continue };
        let Some(original) = set_aside_from(&copy.id).map(str::to_owned) else { continue };
        let key = |name: &str| Key::of_session(&owner.name, harness, name).signed();
        let (stored_fits, must_stay_apart): (Option<bool>, bool) = sqlx::query_as(
            "SELECT (SELECT cwd IS NOT DISTINCT FROM $3 AND NOT closed FROM sessions WHERE id = $1 AND has_transcript),
                    EXISTS (SELECT FROM rows WHERE session_id = $2 AND digest = $4)
                    OR EXISTS (SELECT FROM sessions copy LEFT JOIN sessions original ON original.id = $1
                               WHERE copy.id = $2 AND (copy.closed OR coalesce(copy.own_place, copy.place_id)
                                   IS DISTINCT FROM coalesce(original.own_place, original.place_id)))",
        )
        .bind(key(&original))
        .bind(key(&copy.id))
        .bind(&copy.cwd)
        .bind(REDACTED_DIGEST)
        .fetch_one(&mut *connection)
        .await?;
        let mut pushed = chunks.iter().flat_map(|chunk| &chunk.sessions).filter(|part| !part.history);
        let pushed = pushed.find(|part| part.id == original && !part.rows.is_empty());
        let fits = stored_fits.or(pushed.map(|part| part.cwd == copy.cwd && !part.closed)) == Some(true);

        if copy.closed && (stored_fits.is_some() || pushed.is_some()) {
            // The original may hold what was sent of the copy before.
            chunks[at].sessions.push(SessionPart { id: original, closed: true, ..SessionPart::default() });
        } else if fits && !must_stay_apart {
            chunks[at].sessions[0].id = original;
        }
    }
    Ok(())
}
