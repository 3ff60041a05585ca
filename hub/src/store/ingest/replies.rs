//! Token usage. Every copy of a reply is kept, and one is elected to count.

use std::collections::{HashMap, HashSet};

use relic_proto::ids::Key;
use relic_proto::sync::Reply;
use sqlx::PgConnection;

use super::holdings::DroppedGeneration;
use super::slice::Accepted;
use crate::store::changes::Changes;
use crate::store::database::CopyRows;
use crate::store::users::User;

const COPY: &str = "COPY replies (reply, source_id, generation, session_id, counted_for, timestamp, input, output, \
                    cache_read, cache_write_5m, cache_write_1h, inherited, contested, model, tier, regional, \
                    web_searches) FROM STDIN (FORMAT binary)";

/// Copies that were written or deleted.
#[derive(Default)]
pub struct Touched {
    /// They need an election.
    pub replies: Vec<i64>,
    /// Those that hold or held the copies.
    pub sessions: Vec<i64>,
}

impl Touched {
    pub fn extend(&mut self, other: Self) {
        self.replies.extend(other.replies);
        self.sessions.extend(other.sessions);
    }
}

/// A reply, a source and its generation.
type CopyKey = (i64, i64, i64);

/// A copy that is its reply's only one counts at once, and needs no election.
pub async fn record(connection: &mut PgConnection, owner: &User, accepted: &[Accepted]) -> sqlx::Result<Touched> {
    let pushed = fullest_copies(owner, accepted);
    if pushed.is_empty() {
        return Ok(Touched::default());
    }
    let ids: Vec<i64> = pushed.iter().map(|(key, ..)| key.0).collect();
    let stored: Vec<(i64, i64, i64, i64)> =
        sqlx::query_as("SELECT reply, source_id, generation, session_id FROM replies WHERE reply = ANY ($1)")
            .bind(&ids)
            .fetch_all(&mut *connection)
            .await?;
    let holders: HashMap<CopyKey, i64> = stored.iter().map(|it| ((it.0, it.1, it.2), it.3)).collect();

    let mut seen = HashSet::new();
    let mut touched = Touched::default();
    touched.replies.extend(stored.iter().map(|it| it.0).chain(ids.into_iter().filter(|&id| !seen.insert(id))));
    let (mut copy, mut known) = (CopyRows::new(), Vec::new());
    for (key, session, reply) in pushed {
        touched.sessions.push(*holders.get(&key).unwrap_or(&session));
        if holders.contains_key(&key) {
            known.push((key, reply));
            continue;
        }
        copy.row(17).bigint(key.0).bigint(key.1).bigint(key.2).bigint(session).bigint(session).time(reply.timestamp);
        for count in [reply.input, reply.output, reply.cache_read, reply.cache_write_5m, reply.cache_write_1h] {
            copy.bigint(count.cast_signed());
        }
        copy.boolean(reply.inherited).boolean(false).text(reply.model.as_deref());
        copy.text(tier(reply)).boolean(reply.billing.regional).bigint(reply.billing.web_searches.into());
    }
    copy.send(connection, COPY).await?;
    complete(connection, &known).await?;
    Ok(touched)
}

fn tier(reply: &Reply) -> Option<&'static str> {
    reply.billing.tier.map(|tier| tier.as_str())
}

/// Each copy once, with its session. A session's lie together, as they are read.
fn fullest_copies<'a>(owner: &User, accepted: &'a [Accepted]) -> Vec<(CopyKey, i64, &'a Reply)> {
    let mut best: HashMap<CopyKey, (i64, &Reply)> = HashMap::new();
    for Accepted { source_id, generation, chunk, sessions, .. } in accepted {
        for (part, session) in chunk.sessions.iter().zip(sessions) {
            let Some(session) = *session else { continue };
            for reply in &part.replies {
                let id =
                    Key::of(&[owner.name.as_bytes(), chunk.harness.as_str().as_bytes(), &reply.key.0.to_be_bytes()]);
                let kept = best.entry((id.signed(), *source_id, (*generation).into())).or_insert((session, reply));
                if reply.output >= kept.1.output {
                    *kept = (session, reply);
                }
            }
        }
    }
    let mut copies: Vec<_> = best.into_iter().map(|(key, (session, reply))| (key, session, reply)).collect();
    copies.sort_unstable_by_key(|&(key, session, _)| (session, key));
    copies
}

/// A reply's later lines have its fuller counts.
async fn complete(connection: &mut PgConnection, copies: &[(CopyKey, &Reply)]) -> sqlx::Result<()> {
    if copies.is_empty() {
        return Ok(());
    }
    let keys = |part: fn(&CopyKey) -> i64| copies.iter().map(|(key, _)| part(key)).collect::<Vec<_>>();
    let tokens = |count: fn(&Reply) -> u64| copies.iter().map(|copy| count(copy.1).cast_signed()).collect::<Vec<_>>();
    sqlx::query(
        "UPDATE replies r SET timestamp = c.timestamp, input = c.input, output = c.output, cache_read = c.cache_read,
             cache_write_5m = c.cache_write_5m, cache_write_1h = c.cache_write_1h, inherited = c.inherited, model = c.model,
             tier = c.tier, regional = c.regional, web_searches = c.web_searches
         FROM unnest($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) c (reply, source_id, generation,
             timestamp, input, output, cache_read, cache_write_5m, cache_write_1h, inherited, model, tier, regional,
             web_searches)
         WHERE r.reply = ANY ($1) AND (r.reply, r.source_id, r.generation) = (c.reply, c.source_id, c.generation)
           AND c.output >= r.output",
    )
    .bind(keys(|key| key.0))
    .bind(keys(|key| key.1))
    .bind(keys(|key| key.2))
    .bind(copies.iter().map(|copy| jiff_sqlx::Timestamp::from(copy.1.timestamp)).collect::<Vec<_>>())
    .bind(tokens(|reply| reply.input))
    .bind(tokens(|reply| reply.output))
    .bind(tokens(|reply| reply.cache_read))
    .bind(tokens(|reply| reply.cache_write_5m))
    .bind(tokens(|reply| reply.cache_write_1h))
    .bind(copies.iter().map(|copy| copy.1.inherited).collect::<Vec<_>>())
    .bind(copies.iter().map(|copy| copy.1.model.clone()).collect::<Vec<_>>())
    .bind(copies.iter().map(|copy| tier(copy.1)).collect::<Vec<_>>())
    .bind(copies.iter().map(|copy| copy.1.billing.regional).collect::<Vec<_>>())
    .bind(tokens(|reply| reply.billing.web_searches.into()))
    .execute(connection)
    .await
    .map(drop)
}

pub async fn drop_generations(
    connection: &mut PgConnection,
    source_id: i64,
    dropped: &[DroppedGeneration],
) -> sqlx::Result<Touched> {
    let mut touched = Touched::default();
    for DroppedGeneration { generation, sessions } in dropped {
        let deleted: Vec<i64> = sqlx::query_scalar(
            "DELETE FROM replies WHERE session_id = ANY ($1) AND source_id = $2 AND generation = $3 RETURNING reply",
        )
        .bind(sessions)
        .bind(source_id)
        .bind(generation)
        .fetch_all(&mut *connection)
        .await?;
        touched.sessions.extend(sessions.iter().filter(|_| !deleted.is_empty()));
        touched.replies.extend(deleted);
    }
    Ok(touched)
}

/// Makes the copy with the most output count, for the earliest session that has any copy. The result depends only
/// on what is stored, not on the order of pushes; so it also covers what changed `sessions` share with others.
pub async fn elect(
    connection: &mut PgConnection,
    user_id: i32,
    replies: Vec<i64>,
    sessions: &[i64],
    changes: &mut Changes,
) -> sqlx::Result<()> {
    let holders: Vec<i64> = sqlx::query_scalar(
        "WITH open AS (
             SELECT reply FROM replies
             WHERE reply = ANY ($1::bigint[] || ARRAY(SELECT reply FROM replies WHERE session_id = ANY ($2) AND contested))
             GROUP BY reply HAVING count(*) > 1 OR bool_or(contested OR counted_for IS DISTINCT FROM session_id)
         ), elected AS (
             SELECT r.reply, r.source_id, r.generation, r.session_id,
                    CASE WHEN row_number() OVER fullest = 1 THEN first_value(r.session_id) OVER earliest END AS counted_for,
                    min(r.session_id) OVER copies <> max(r.session_id) OVER copies AS contested
             FROM replies r JOIN sessions s ON s.id = r.session_id
             WHERE r.reply = ANY (ARRAY(SELECT reply FROM open)) AND s.user_id = $3
             WINDOW copies AS (PARTITION BY r.reply),
                    fullest AS (copies ORDER BY r.output DESC, r.timestamp DESC, r.cache_read DESC, r.input,
                                                r.generation DESC, r.source_id),
                    earliest AS (copies ORDER BY r.inherited, s.parent IS NOT NULL, s.started, s.ended, s.name)
         ), written AS (
             UPDATE replies r SET counted_for = e.counted_for, contested = e.contested FROM elected e
             WHERE (r.reply, r.source_id, r.generation) = (e.reply, e.source_id, e.generation)
               AND (r.counted_for, r.contested) IS DISTINCT FROM (e.counted_for, e.contested)
         )
         SELECT DISTINCT session_id FROM elected",
    )
    .bind(replies)
    .bind(sessions)
    .bind(user_id)
    .fetch_all(connection)
    .await?;
    changes.recount(holders);
    Ok(())
}
