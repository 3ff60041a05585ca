//! What a rollout's file name and ids say.

use jiff::civil::DateTime;
use jiff::tz::Offset;

use crate::text;

/// Room for four million rows in each of a thread's files.
const ROW_BITS: u32 = 22;
const YEAR_2025: i64 = 1_735_689_600;

/// The thread id in `rollout-<time>-<thread>[_<rollout>]`, or the whole stem if it has none.
pub fn thread_id(stem: &str) -> &str {
    let first = stem.split('_').next().unwrap_or(stem);
    first.get(first.len().saturating_sub(36)..).filter(|id| text::is_uuid(id)).unwrap_or(stem)
}

/// A revert goes on in a new file, whose rows must sort after those of the thread's earlier files.
pub fn first_seq(stem: &str) -> u64 {
    let Some((_, rollout)) = stem.rsplit_once('_').filter(|_| thread_id(stem) != stem) else { return 0 };
    let named_time = || {
        let time = DateTime::strptime("%Y-%m-%dT%H-%M-%S", stem.strip_prefix("rollout-")?.get(..19)?).ok()?;
        Some(Offset::UTC.to_timestamp(time).ok()?.as_second())
    };
    let second = uuid_milliseconds(rollout).map(|milliseconds| milliseconds / 1000).or_else(named_time).unwrap_or(0);
    (second - YEAR_2025).clamp(1, (1 << (53 - ROW_BITS)) - 2).cast_unsigned() << ROW_BITS
}

/// When a version 7 uuid was made.
pub fn uuid_milliseconds(id: &str) -> Option<i64> {
    if !text::is_uuid(id) || id.as_bytes()[14] != b'7' {
        return None;
    }
    i64::from_str_radix(&[&id[..8], &id[9..13]].concat(), 16).ok()
}

/// The carried state goes to the hub, so a token in a remote's URL must not reach it.
pub fn remote_without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else { return text::path(url) };
    let rest = rest.rsplit_once('@').map_or(rest, |(_, rest)| rest);
    text::path(&format!("{scheme}://{}", rest.split(['?', '#']).next().unwrap_or(rest)))
}
