//! Cuts a memory file at its headings, and keeps those sections as the rows of its copy.

use std::collections::HashSet;

use pulldown_cmark::{Event, Options, Parser, Tag};
use relic_proto::Kind;
use relic_proto::ids::{Key, RowId};
use relic_proto::limits::{self, TEXT_BYTES};
use sqlx::{PgConnection, Row};

use crate::error::Result;
use crate::store::changes::Changes;

/// A longer section is cut between lines, so that a hit still points somewhere.
const SECTION_BYTES: usize = 8 << 10;
/// After this many headings, a file is cut by size alone.
const MOST_HEADINGS: usize = 2000;

#[derive(Debug)]
struct Section {
    /// The section's first line, counted from 1.
    line: i64,
    text: String,
    truncated: bool,
}

/// A section's key is a hash of its text alone, so that it keeps its id while the others change.
pub fn key(text: &str) -> i64 {
    Key::of(&[b"section", text.as_bytes()]).signed()
}

/// A section that is repeated is kept once.
fn split(content: &str) -> Vec<Section> {
    let content = content.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let events = Parser::new_ext(&content, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter();
    let headings = events.filter(|(event, _)| matches!(event, Event::Start(Tag::Heading { .. })));
    let mut headings = headings.map(|(_, range)| range.start).take(MOST_HEADINGS).peekable();

    let mut sections: Vec<Section> = Vec::new();
    let mut end = 0;
    for (text, line) in content.split_inclusive('\n').zip(1..) {
        end += text.len();
        let is_heading = headings.next_if(|&start| start < end).is_some();
        match sections.last_mut() {
            Some(last) if !is_heading && last.text.len() + text.len() <= SECTION_BYTES => last.text.push_str(text),
            _ if text.trim().is_empty() => {}
            _ => sections.push(Section { line, text: text.to_owned(), truncated: false }),
        }
    }
    let mut seen = HashSet::new();
    sections.retain_mut(|section| {
        section.text.truncate(section.text.trim_end().len());
        section.truncated = limits::keep_head_and_tail(&mut section.text, TEXT_BYTES);
        seen.insert(key(&section.text))
    });
    sections
}

/// Makes the rows of `copy` those of its latest version. A deleted or superseded copy has none.
pub async fn renew(connection: &mut PgConnection, copy: i64, changes: &mut Changes) -> Result<()> {
    let latest = sqlx::query(
        "SELECT c.path, c.scope, v.modified, CASE WHEN NOT c.superseded THEN v.content END AS content,
                (SELECT project FROM places WHERE id = (SELECT place_id FROM sessions WHERE id = $1)) AS project
         FROM memory_copies c JOIN memory_versions v ON v.copy_id = c.id AND v.number = c.latest WHERE c.id = $1",
    )
    .bind(copy)
    .fetch_one(&mut *connection)
    .await?;
    let content: Option<String> = latest.try_get("content")?;
    let sections = tokio::task::spawn_blocking(move || split(&content.unwrap_or_default())).await?;

    let (project, scope, path): (&str, &str, &str) =
        (latest.try_get("project")?, latest.try_get("scope")?, latest.try_get("path")?);
    // A section's origin is equal on every machine and in every worktree, so that its hits fold into one.
    let origin = |section: &Section| Key::of(&[project, scope, path, &section.text].map(str::as_bytes)).signed();
    let keys: Vec<i64> = sections.iter().map(|section| key(&section.text)).collect();
    let changed: Vec<i64> = sqlx::query_scalar(
        "WITH stored AS (SELECT key FROM rows WHERE session_id = $1),
              removed AS (DELETE FROM rows WHERE session_id = $1 AND key <> ALL ($2) RETURNING key),
              written AS (
                  INSERT INTO rows (session_id, key, origin, seq, digest, timestamp, extractor, hidden, truncated,
                                    preview, kind, role, files, text)
                  SELECT $1, key, origin, line, key, $7, 0, 0, truncated, false, 'memory', 'system', ARRAY[$8], text
                  FROM unnest($2::bigint[], $3::bigint[], $4::bigint[], $5::boolean[], $6::text[])
                       section (key, origin, line, truncated, text)
                  ON CONFLICT (session_id, key) DO UPDATE SET seq = excluded.seq WHERE rows.seq <> excluded.seq
                  RETURNING key),
              counted AS (UPDATE sessions SET row_counts[$9] = cardinality($2) WHERE id = $1)
         SELECT key FROM removed UNION ALL (SELECT key FROM written EXCEPT SELECT key FROM stored)",
    )
    .bind(copy)
    .bind(keys)
    .bind(sections.iter().map(origin).collect::<Vec<_>>())
    .bind(sections.iter().map(|section| section.line).collect::<Vec<_>>())
    .bind(sections.iter().map(|section| section.truncated).collect::<Vec<_>>())
    .bind(sections.iter().map(|section| section.text.as_str()).collect::<Vec<_>>())
    .bind(latest.try_get::<jiff_sqlx::Timestamp, _>("modified")?)
    .bind(path)
    .bind(Kind::Memory.position() as i32 + 1)
    .fetch_all(connection)
    .await?;
    // Sections are logged as refreshed and never as added: one may come back, and `tail` shows what is added.
    for key in changed {
        changes.refresh(RowId { session: Key::from_signed(copy), record: Key::from_signed(key) });
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_and_texts(content: &str) -> Vec<(i64, String)> {
        split(content).into_iter().map(|section| (section.line, section.text)).collect()
    }

    #[test]
    fn only_real_headings_start_a_section() {
        let parts = [
            "---\nname: notes\n# a comment\n---\nIntro",
            "# Build\n```sh\n# a comment\n```\n\n    # indented code",
            "ทดสอบ\n=====\n#hashtag",
            "## Last",
        ];
        let expected: Vec<_> = [1, 7, 14, 18].into_iter().zip(parts.map(str::to_owned)).collect();
        let content = parts.join("\n\n");
        assert_eq!(lines_and_texts(&content), expected);
        assert_eq!(lines_and_texts(&format!("\u{feff}{}\r\n", content.replace('\n', "\r\n"))), expected);
        assert_eq!(lines_and_texts("\n \n# A\nx\n# A\nx\n"), [(3, "# A\nx".to_owned())]);
    }

    #[test]
    fn a_long_section_is_cut_between_lines_and_loses_none() {
        let content: String = (0..5000).map(|number| format!("# note {number}\n")).collect();
        let sections = split(&content);
        assert!(sections.len() < MOST_HEADINGS + 10 && sections.iter().all(|it| it.text.len() <= SECTION_BYTES));
        assert_eq!(sections.into_iter().map(|section| section.text + "\n").collect::<String>(), content);
        assert!(split(&"ก".repeat(TEXT_BYTES))[0].truncated);
    }
}
