//! The list of files, one file's content, and its history.

use relic_proto::api::{MemoryFile, MemoryFileAnswer, MemoryFilesAnswer, MemoryVersionsAnswer};
use relic_proto::limits::PAGE_ITEMS;
use relic_proto::names::NamePattern;

use super::{NARROWING, NEAR, find, shelf};
use crate::auth::access::Access;
use crate::error::{Error, Result};
use crate::query::read::params::{CURSOR, accepted};
use crate::query::read::{Params, paging};
use crate::store::read::Filters;
use crate::store::read::memory::Found;

/// A page with `content=true` ends once it holds this much.
const PAGE_CONTENT_BYTES: u64 = 8 << 20;

accepted!(
    FilesParams = &[
        NARROWING,
        &[
            ("path", "A file's path, its last segments, or a glob."),
            ("since", "Files that changed from a date, an RFC 3339 time, or an age such as 7d."),
            ("until", "Files that last changed before one. A date includes that day."),
            ("tz", "The time zone of dates: an IANA name or an offset such as +07:00. Default UTC."),
            ("differs", "`true` keeps the files that are not the same on all machines."),
            ("deleted", "`true` adds the files that no machine has any longer."),
            ("content", "`true` adds the content of each copy's latest version."),
            ("limit", "Files a page, 1 to 200. Default 200."),
            CURSOR,
        ],
    ]
);
accepted!(FileParams = &[NARROWING, &[NEAR]]);
accepted!(VersionsParams = &[NARROWING, &[NEAR, ("limit", "Versions a page, 1 to 200. Default 200."), CURSOR]]);

pub async fn list(access: &Access, params: &Params) -> Result<MemoryFilesAnswer> {
    params.check(FilesParams::ACCEPTED)?;
    let limit = params.number("limit", 1..=PAGE_ITEMS, PAGE_ITEMS)?;
    let offset = paging::decode("memory", params)?.map_or(0, |[offset, _]| offset);
    let offset = usize::try_from(offset).map_err(|_| paging::bad_cursor())?;
    let (differs, with_deleted) = (params.parsed::<bool>("differs")?, params.parsed("deleted")? == Some(true));
    let with_content = params.parsed("content")? == Some(true);
    let Filters { since, until, .. } = Filters::from_params(params)?;
    let paths: Vec<NamePattern> = params.all("path").map(NamePattern::new).collect();
    let passes = |file: &MemoryFile| {
        let changed = file.current.as_ref().unwrap_or(&file.copies[0].latest).modified;
        (with_deleted || file.current.is_some())
            && differs.is_none_or(|differs| differs == file.differs)
            && (paths.is_empty() || paths.iter().any(|path| path.matches(&file.path)))
            && since.is_none_or(|since| changed >= since)
            && until.is_none_or(|until| changed < until)
    };

    let mut all = shelf(access, params)?.files(&[]).await?;
    let viewer = access.viewer_name();
    all.retain(passes);
    all.sort_by_key(|file| viewer.as_ref() != Some(&file.user));
    let (total, mut files, mut bytes) = (all.len(), Vec::new(), 0);
    for mut file in all.into_iter().skip(offset).take(limit) {
        for copy in file.copies.iter_mut().filter(|_| with_content) {
            copy.latest.content = access.content(&copy.latest).await?;
            bytes += copy.latest.bytes;
        }
        files.push(file);
        if bytes >= PAGE_CONTENT_BYTES {
            break;
        }
    }
    let next = offset + files.len();
    let next_cursor = (next < total).then(|| paging::encode("memory", [next as i64, 0]));
    Ok(MemoryFilesAnswer { files, next_cursor, viewer })
}

pub async fn file(access: &Access, name: &str, params: &Params) -> Result<MemoryFileAnswer> {
    params.check(FileParams::ACCEPTED)?;
    let Found { file, version } = find(access, name, params).await?;
    let mut version = version.or_else(|| file.current.clone()).unwrap_or_else(|| file.copies[0].latest.clone());
    if version.is_deletion() {
        let last = access.previous_version(&version).await?;
        version = last.ok_or_else(|| Error::not_found(format!("no memory file `{name}`")))?;
    }
    version.content = access.content(&version).await?;
    Ok(MemoryFileAnswer { file, version, viewer: access.viewer_name() })
}

pub async fn versions(access: &Access, name: &str, params: &Params) -> Result<MemoryVersionsAnswer> {
    params.check(VersionsParams::ACCEPTED)?;
    let limit = params.number("limit", 1..=PAGE_ITEMS, PAGE_ITEMS)?;
    let before = paging::decode_time("versions", params)?;
    let Found { file, .. } = find(access, name, params).await?;
    let mut versions = access.versions(&file, before, limit + 1).await?;
    let next_cursor =
        paging::cut("versions", &mut versions, limit, |last| [last.received.as_microsecond(), last.id.signed()]);
    Ok(MemoryVersionsAnswer { file, versions, next_cursor, viewer: access.viewer_name() })
}
