//! Gathers the copies in some places into files.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use relic_proto::Harness;
use relic_proto::api::{MemoryCopy, MemoryFile, MemoryVersion};
use relic_proto::ids::Key;
use relic_proto::memory::MemoryScope;
use sqlx::postgres::PgRow;
use sqlx::{PgPool, Row};

use crate::auth::access::Access;
use crate::error::Result;
use crate::query::read::filters::{Filters, push_any_of};
use crate::query::read::{Params, Sql};
use crate::store::catalog::Place;
use crate::store::database::Columns;

/// What [`decode_version`] reads of the version `v`.
pub const VERSION_COLUMNS: &str = "v.id AS version_id, v.copy_id, v.number, v.hash, v.lines, v.modified, v.received,
    coalesce(octet_length(v.content), 0)::bigint AS bytes";

/// The parameters that [`Shelf::of`] reads.
pub const NARROWING: &[(&str, &str)] = &[
    ("project", "A project's name, its last path segments, or a glob. Any filter may be repeated."),
    ("machine", "A machine's name, or a glob. Other machines' copies are left out."),
    ("user", "The owner's name, or a glob."),
    ("harness", "claude or codex."),
    ("scope", "user, project, local, auto or memories."),
];

/// Where to look for files. Nothing outside `places` is ever read.
#[derive(Default)]
pub struct Shelf<'a> {
    pub places: HashMap<i32, &'a Place>,
    harnesses: Vec<Harness>,
    scopes: Vec<MemoryScope>,
}

/// An owner and one of their projects. With none, the owner's user-level files.
type Holder<'a> = (&'a str, Option<&'a str>);

fn holder(place: &Place) -> Holder<'_> {
    (&place.user, place.has_project().then_some(&place.project))
}

impl<'a> Shelf<'a> {
    pub fn new(places: impl Iterator<Item = &'a Place>) -> Self {
        Self { places: places.map(|place| (place.id, place)).collect(), ..Self::default() }
    }

    pub fn of(access: &'a Access, params: &Params) -> Result<Self> {
        let filters = Filters::from_params(params)?;
        let places = filters.places(access).into_iter().filter_map(|id| access.readable_place(id));
        Ok(Self { harnesses: filters.harnesses, scopes: params.parsed_list("scope")?, ..Self::new(places) })
    }

    pub fn place_ids(&self) -> Vec<i32> {
        self.places.keys().copied().collect()
    }

    /// By owner, project, scope and path. `paths`, unless empty, are the only ones wanted.
    pub async fn files(&self, pool: &PgPool, paths: &[String]) -> Result<Vec<MemoryFile>> {
        let mut sql = Sql::new(format!(
            "SELECT c.scope, c.path, c.folder, c.imported, c.superseded, s.place_id, s.harness, {VERSION_COLUMNS}
             FROM memory_copies c JOIN sessions s ON s.id = c.id
             JOIN memory_versions v ON v.copy_id = c.id AND v.number = c.latest WHERE s.place_id = ANY ("
        ));
        sql.push_bind(self.place_ids()).push(")");
        push_any_of(&mut sql, "s.harness", &self.harnesses);
        push_any_of(&mut sql, "c.scope", &self.scopes);
        push_any_of(&mut sql, "c.path", paths);

        let mut copies: BTreeMap<(Holder, MemoryScope, String, Harness), Vec<MemoryCopy>> = BTreeMap::new();
        for row in sql.build().fetch_all(pool).await? {
            let place = self.places[&row.try_get("place_id")?];
            let file = (holder(place), row.named("scope")?, row.try_get("path")?, row.named("harness")?);
            copies.entry(file).or_default().push(decode_copy(&row, place)?);
        }
        let machines = self.machines(pool).await?;
        let files = copies.into_iter().map(|((holder, scope, path, harness), copies)| {
            gather(holder, harness, scope, path, copies, machines.get(&holder).unwrap_or(&BTreeSet::new()))
        });
        Ok(files.collect())
    }

    /// The machines that could hold each holder's files. An import is no machine that anyone works on.
    async fn machines(&self, pool: &PgPool) -> sqlx::Result<HashMap<Holder<'a>, BTreeSet<&'a str>>> {
        let imports: Vec<i32> = sqlx::query_scalar("SELECT id FROM machines WHERE is_import").fetch_all(pool).await?;
        let mut machines: HashMap<Holder, BTreeSet<&str>> = HashMap::new();
        for place in self.places.values().filter(|place| !imports.contains(&place.machine_id)) {
            for holder in [holder(place), (&place.user, None)] {
                machines.entry(holder).or_default().insert(&place.machine);
            }
        }
        Ok(machines)
    }
}

fn gather(
    (user, project): Holder,
    harness: Harness,
    scope: MemoryScope,
    path: String,
    mut copies: Vec<MemoryCopy>,
    machines: &BTreeSet<&str>,
) -> MemoryFile {
    // A machine whose clock runs ahead must not stay the newest.
    copies.sort_by_key(|copy| {
        let MemoryVersion { modified, received, .. } = copy.latest;
        (copy.superseded, copy.imported, Reverse((modified.min(received), received)))
    });
    // Projects that were merged later may bring an import and a machine's own copy together.
    let has_own = copies.iter().any(|copy| !copy.imported);
    copies.iter_mut().for_each(|copy| copy.superseded |= copy.imported && has_own);

    let names = [user, project.unwrap_or_default(), harness.as_str(), scope.as_str(), &path];
    let mut file = MemoryFile {
        id: Key::of(&names.map(str::as_bytes)),
        harness,
        scope,
        path,
        project: project.map(str::to_owned),
        user: user.to_owned(),
        current: None,
        differs: false,
        missing_on: Vec::new(),
        copies,
    };
    let Some(current) = file.present_copies().next().map(|copy| copy.latest.clone()) else { return file };
    let lacks = |machine: &&&str| !file.present_copies().any(|copy| !copy.imported && copy.machine == **machine);
    let missing_on: Vec<String> = machines.iter().filter(lacks).map(ToString::to_string).collect();
    file.differs = !missing_on.is_empty() || file.present_copies().any(|copy| copy.latest.hash != current.hash);
    MemoryFile { current: Some(current), missing_on, ..file }
}

fn decode_copy(row: &PgRow, place: &Place) -> sqlx::Result<MemoryCopy> {
    let imported = row.try_get("imported")?;
    Ok(MemoryCopy {
        id: row.key("copy_id")?,
        machine: place.machine.clone(),
        machine_id: place.machine_uid.clone(),
        folder: row.try_get("folder")?,
        project_folder: place.folder.clone(),
        imported,
        superseded: row.try_get("superseded")?,
        latest: decode_version(row, &place.machine, imported)?,
    })
}

fn decode_version(row: &PgRow, machine: &str, imported: bool) -> sqlx::Result<MemoryVersion> {
    Ok(MemoryVersion {
        id: row.key("version_id")?,
        copy: row.key("copy_id")?,
        number: row.try_get::<i32, _>("number")?.cast_unsigned(),
        machine: machine.to_owned(),
        imported,
        hash: row.try_get::<Option<i64>, _>("hash")?.map(Key::from_signed),
        bytes: row.count("bytes")?,
        lines: row.count("lines")?,
        modified: row.time("modified")?,
        received: row.time("received")?,
        content: None,
    })
}

/// The versions of `file` that `push_rest` picks. It adds conditions on `v`, each opening with AND, and an order.
pub async fn versions_of(
    pool: &PgPool,
    file: &MemoryFile,
    push_rest: impl FnOnce(&mut Sql),
) -> sqlx::Result<Vec<MemoryVersion>> {
    let copies: HashMap<i64, &MemoryCopy> = file.copies.iter().map(|copy| (copy.id.signed(), copy)).collect();
    let mut sql = Sql::new(format!("SELECT {VERSION_COLUMNS} FROM memory_versions v WHERE v.copy_id = ANY ("));
    sql.push_bind(copies.keys().copied().collect::<Vec<_>>()).push(")");
    push_rest(&mut sql);
    let decode = |row: &PgRow| {
        let copy = copies[&row.try_get("copy_id")?];
        decode_version(row, &copy.machine, copy.imported)
    };
    sql.build().fetch_all(pool).await?.iter().map(decode).collect()
}

/// The version that the same copy had before `version`.
pub async fn previous(
    pool: &PgPool,
    file: &MemoryFile,
    version: &MemoryVersion,
) -> sqlx::Result<Option<MemoryVersion>> {
    let before = |sql: &mut Sql| {
        sql.push(" AND v.copy_id = ").push_bind(version.copy.signed());
        sql.push(" AND v.number = ").push_bind(version.number.cast_signed() - 1);
    };
    Ok(versions_of(pool, file, before).await?.pop())
}

pub async fn add_content(pool: &PgPool, version: &mut MemoryVersion) -> sqlx::Result<()> {
    let query = sqlx::query_scalar("SELECT content FROM memory_versions WHERE id = $1").bind(version.id.signed());
    version.content = query.fetch_optional(pool).await?.flatten();
    Ok(())
}
