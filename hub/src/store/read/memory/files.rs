//! Gathers the copies in some places into files.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use relic_proto::Harness;
use relic_proto::api::{MemoryCopy, MemoryFile, MemoryVersion};
use relic_proto::ids::Key;
use relic_proto::memory::MemoryScope;
use sqlx::Row;
use sqlx::postgres::PgRow;

use super::versions;
use crate::store::catalog::Place;
use crate::store::database::Columns;
use crate::store::read::{Visible, push_any_of};

/// Where to look for files.
pub struct Shelf {
    pub visible: Visible,
    /// An empty list lets every scope pass.
    pub scopes: Vec<MemoryScope>,
}

/// An owner and one of their projects. Without a project, it holds the owner's user-level files.
type Holder<'a> = (&'a str, Option<&'a str>);

fn holder(place: &Place) -> Holder<'_> {
    (&place.user, place.has_project().then_some(&place.project))
}

impl Shelf {
    /// Sorted by owner, project, scope and path. `paths`, unless empty, are the only ones wanted.
    pub async fn files(&self, paths: &[String]) -> sqlx::Result<Vec<MemoryFile>> {
        let mut sql = versions::select(", c.scope, c.path, c.folder, c.superseded");
        sql.push(" WHERE v.number = c.latest");
        self.visible.push_condition(&mut sql);
        push_any_of(&mut sql, "c.scope", &self.scopes);
        push_any_of(&mut sql, "c.path", paths);
        let found = self.visible.fetch(sql, |row, place| {
            let file = (holder(place), row.named("scope")?, row.try_get("path")?, row.named("harness")?);
            Ok((file, decode_copy(row, place)?))
        });

        let mut copies: BTreeMap<(Holder, MemoryScope, String, Harness), Vec<MemoryCopy>> = BTreeMap::new();
        for (file, copy) in found.await? {
            copies.entry(file).or_default().push(copy);
        }
        let machines = self.machines().await?;
        let files = copies.into_iter().map(|((holder, scope, path, harness), copies)| {
            gather(holder, harness, scope, path, copies, machines.get(&holder).unwrap_or(&BTreeSet::new()))
        });
        Ok(files.collect())
    }

    /// The machines that could hold each holder's files. Imports are left out, since nobody works on them.
    async fn machines(&self) -> sqlx::Result<HashMap<Holder<'_>, BTreeSet<&str>>> {
        let pool = self.visible.pool();
        let imports: Vec<i32> = sqlx::query_scalar("SELECT id FROM machines WHERE is_import").fetch_all(pool).await?;
        let mut machines: HashMap<Holder, BTreeSet<&str>> = HashMap::new();
        for place in self.visible.readable().filter(|place| !imports.contains(&place.machine_id)) {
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
    // The time of receipt caps a copy's time, so that a machine whose clock runs ahead does not stay the newest.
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
    Ok(MemoryCopy {
        id: row.key("session_key")?,
        machine: place.machine.clone(),
        machine_id: place.machine_uid.clone(),
        folder: row.try_get("folder")?,
        project_folder: place.folder.clone(),
        imported: row.try_get("imported")?,
        superseded: row.try_get("superseded")?,
        latest: versions::decode(row, place)?,
    })
}
