//! Finds the rows that may repeat forgotten text in other words or among other words. Only their owner can judge them.

use std::sync::Arc;

use relic_proto::ids::RowId;
use relic_proto::label;
use rustc_hash::FxHashSet;
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row};

use super::copies;
use crate::error::Result;
use crate::store::database::{Columns, halves, row_id};

const SUMMARIES: [&str; 5] = [label::SUMMARY, label::RECAP, label::TITLE, label::LEAF_TITLE, label::CUSTOM_TITLE];
const ROWS_A_PAGE: usize = 500;

/// How much of a text makes a quote, in bytes of its letters and digits: a run this long, or the whole of a shorter one.
struct Measure {
    run: usize,
    shortest_whole: usize,
}

/// A summary quotes in snatches, and other rows share paths and phrases by chance.
const IN_A_SUMMARY: Measure = Measure { run: 16, shortest_whole: 4 };
const ELSEWHERE: Measure = Measure { run: 40, shortest_whole: 10 };

/// A quote may differ in case, spacing and punctuation.
fn letters(text: &str) -> Vec<u8> {
    text.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect::<String>().into_bytes()
}

struct Runs<'a>(usize, FxHashSet<&'a [u8]>);

impl<'a> Runs<'a> {
    fn of(letters: &'a [u8], measure: &Measure) -> Self {
        let length = letters.len().clamp(measure.shortest_whole, measure.run);
        Self(length, letters.windows(length).collect())
    }

    fn occur_in(&self, text: &str) -> bool {
        !self.1.is_empty() && letters(text).windows(self.0).any(|run| self.1.contains(run))
    }
}

/// Whether a title was taken from `text`.
pub fn is_title_of(title: &str, text: &str) -> bool {
    let whole = Measure { run: usize::MAX, ..IN_A_SUMMARY };
    Runs::of(&letters(title), &whole).occur_in(text)
}

/// The rows of its session and that session's relatives that quote `row`. Its copies are among them.
pub async fn of_row(pool: &PgPool, row: RowId) -> Result<Vec<RowId>> {
    let named = sqlx::query("SELECT text, packed_rest FROM rows WHERE session_id = $1 AND key = $2");
    let named = named.bind(row.session.signed()).bind(row.record.signed()).fetch_optional(pool).await?;
    let quoted = Arc::new(letters(&named.map(|row| row.whole_text()).transpose()?.unwrap_or_default()));
    let family = copies::relatives(pool, &[row.session.signed()]).await?;
    let (mut quotes, mut after) = (Vec::new(), (i64::MIN, i64::MIN));
    loop {
        let page = sqlx::query(
            "SELECT session_id, key, text, packed_rest, coalesce(label = ANY ($4), false) AS is_summary FROM rows
             WHERE session_id = ANY ($1) AND (session_id, key) > ($2, $3) ORDER BY session_id, key LIMIT $5",
        )
        .bind(&family[family.partition_point(|&session| session < after.0)..])
        .bind(after.0)
        .bind(after.1)
        .bind(&SUMMARIES[..])
        .bind(ROWS_A_PAGE as i64)
        .fetch_all(pool)
        .await?;
        let Some(last) = page.last() else { return Ok(quotes) };
        after = (last.try_get("session_id")?, last.try_get("key")?);
        let quoted = quoted.clone();
        quotes.extend(tokio::task::spawn_blocking(move || quoting(&page, &quoted)).await??);
    }
}

fn quoting(page: &[PgRow], quoted: &[u8]) -> sqlx::Result<Vec<RowId>> {
    let (in_summaries, elsewhere) = (Runs::of(quoted, &IN_A_SUMMARY), Runs::of(quoted, &ELSEWHERE));
    let mut found = Vec::new();
    for row in page {
        let runs = if row.try_get("is_summary")? { &in_summaries } else { &elsewhere };
        if runs.occur_in(&row.whole_text()?) {
            found.push(row.row_id()?);
        }
    }
    Ok(found)
}

/// The summaries in the forks that hold `copies`, and the call and result by which a parent that stays ran a subagent.
pub async fn of_sessions(pool: &PgPool, sessions: &[i64], copies: &[RowId]) -> sqlx::Result<Vec<RowId>> {
    let mut forks = halves(copies).0;
    forks.dedup();
    let found: Vec<(i64, i64)> = sqlx::query_as(
        "SELECT session_id, key FROM rows WHERE session_id = ANY ($2) AND label = ANY ($3)
         UNION SELECT r.session_id, r.key FROM sessions s JOIN sessions parent ON parent.id = s.parent_id
             JOIN rows r ON r.session_id = parent.id AND r.call_id = coalesce(s.spawned_by, parent.spawned ->> s.name)
         WHERE s.id = ANY ($1) AND parent.id <> ALL ($1) ORDER BY 1, 2",
    )
    .bind(sessions)
    .bind(forks)
    .bind(&SUMMARIES[..])
    .fetch_all(pool)
    .await?;
    Ok(found.into_iter().map(row_id).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_quoted(text: &str, measure: &Measure, within: &str) -> bool {
        Runs::of(&letters(text), measure).occur_in(within)
    }

    #[test]
    fn a_summary_quotes_by_a_snatch_and_another_row_by_a_long_run() {
        let text = "Remember that the staging password is kept in the blue vault, behind the door";
        let snatch = "The user said: Staging password is KEPT somewhere.";
        assert!(is_quoted(text, &IN_A_SUMMARY, snatch) && !is_quoted(text, &ELSEWHERE, snatch));
        assert!(is_quoted(text, &ELSEWHERE, &format!("> {}", text.replace(' ', "\n"))));
        assert!(is_quoted("รหัสลับอยู่ในตู้", &IN_A_SUMMARY, "ผู้ใช้บอกว่ารหัสลับอยู่ที่บ้าน"));
    }

    #[test]
    fn a_very_short_text_is_quoted_nowhere() {
        assert!(!is_quoted("yes", &IN_A_SUMMARY, "yes") && !is_quoted("", &ELSEWHERE, "anything at all"));
    }
}
