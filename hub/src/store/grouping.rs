//! Lists the folders that are one project as one, though they were spelled differently or are gone.
//!
//! The grouping is worked out whenever the catalog is loaded, so it does not depend on the order of pushes. It rests
//! on paths alone, so it opens nothing: a place keeps its own level, and is also as closed as the one that it joins.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Bound;

use relic_proto::names::{ComparedFolder, WORKTREE_FOLDERS};
use relic_proto::sharing::ProjectKey;
use sqlx::PgConnection;

use super::catalog::Place;

const WORKTREES: &str = "worktrees";
/// Where paths that differ only in case usually name one folder.
const CASELESS_ROOTS: [&str; 2] = ["/users/", "/volumes/"];

/// What is known of a place's folder, most certain first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Evidence {
    Remote,
    Checkout,
    PlainFolder,
    /// It was gone when it was pushed, and it had worktrees or its sessions recorded a branch.
    GoneWithBranch,
    Gone,
}

struct Folder<'a> {
    place: &'a Place,
    compared: ComparedFolder,
    evidence: Evidence,
}

impl Folder<'_> {
    /// A repository of dotfiles does not hold all that is below it.
    fn is_repository(&self) -> bool {
        !matches!(self.evidence, Evidence::PlainFolder | Evidence::Gone) && !self.compared.holds_home()
    }

    fn name(&self) -> String {
        last_segment(&self.place.site.project).to_lowercase()
    }

    /// Of the places at one path, the first stands for it. A folder that had several remotes goes by its namesake.
    fn rank(&self) -> (Evidence, bool, Reverse<ProjectKey>) {
        let is_namesake = self.name() == last_segment(self.compared.key());
        (self.evidence, !is_namesake, Reverse(self.place.site.clone()))
    }
}

fn last_segment(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The checkout that holds the worktree at `path`, if it lies inside one.
fn checkout_of(path: &str) -> Option<&str> {
    WORKTREE_FOLDERS.iter().find_map(|folder| Some(path.split_once(folder)?.0))
}

/// One machine's folders.
struct Disk<'a> {
    by_path: BTreeMap<&'a str, &'a Folder<'a>>,
    /// The repositories by their names and their folders' names. Unset for a name that several projects have.
    by_name: HashMap<String, Option<&'a Folder<'a>>>,
}

impl<'a> Disk<'a> {
    fn new(folders: &'a [Folder<'a>]) -> Self {
        let mut disk = Self { by_path: BTreeMap::new(), by_name: HashMap::new() };
        for folder in folders {
            let first = disk.by_path.entry(folder.compared.key()).or_insert(folder);
            *first = std::cmp::min_by_key(*first, folder, |folder| folder.rank());
        }
        for (path, &folder) in disk.by_path.iter().filter(|(path, it)| it.is_repository() && !path.contains(WORKTREES))
        {
            for name in [folder.name(), last_segment(path).to_owned()] {
                let known = disk.by_name.entry(name).or_insert(Some(folder));
                known.take_if(|known| known.place.site != folder.place.site);
            }
        }
        disk
    }

    /// The folder whose project `folder` is part of.
    fn host_of(&self, folder: &Folder) -> Option<&'a Folder<'a>> {
        let path = folder.compared.key();
        let first = self.by_path[path];
        let is_gone = folder.evidence >= Evidence::GoneWithBranch;
        if first.place.id != folder.place.id {
            let ignores_case = CASELESS_ROOTS.iter().any(|root| path.starts_with(root)) || !path.starts_with('/');
            let [one, other] = [first, folder].map(|it| it.place.folder.as_str());
            let is_same = ignores_case || one.to_lowercase() != other.to_lowercase() || one == other;
            // A folder that was seen without a remote, and later with one, may have been reused.
            return (is_same && (is_gone || first.evidence != Evidence::Remote)).then_some(first);
        }
        let by_worktree = || self.worktree_with_remote(path).filter(|_| folder.is_repository());
        is_gone.then(|| {
            by_worktree().or_else(|| self.repository_around(path)).or_else(|| self.repository_of_worktree(path))
        })?
    }

    fn worktree_with_remote(&self, path: &str) -> Option<&'a Folder<'a>> {
        let below = self.by_path.range::<str, _>((Bound::Excluded(path), Bound::Unbounded));
        let mut below = below.take_while(|(other, _)| other.starts_with(path));
        below
            .find(|(other, folder)| folder.evidence == Evidence::Remote && checkout_of(other) == Some(path))
            .map(|(_, folder)| *folder)
    }

    fn repository_at(&self, path: &str) -> Option<&'a Folder<'a>> {
        self.by_path.get(path).copied().filter(|folder| folder.is_repository())
    }

    fn repository_around(&self, path: &str) -> Option<&'a Folder<'a>> {
        path.rmatch_indices('/').find_map(|(end, _)| self.repository_at(&path[..end]))
    }

    /// For `shop.worktrees/fix`, `worktrees/shop/fix`, `worktrees/1a2b/shop` and `shop/.claude/worktrees/fix`.
    fn repository_of_worktree(&self, path: &str) -> Option<&'a Folder<'a>> {
        let (before, inside) = path.split_once(&format!("{WORKTREES}/"))?;
        let beside = || self.repository_at(before.strip_suffix(['.', '-', '_'])?.trim_end_matches('_'));
        let named = || inside.split('/').take(2).find_map(|name| *self.by_name.get(name)?);
        // With no session in the checkout itself, its first worktree stands for it.
        let first_sibling = |end: usize| {
            let mut siblings = self.by_path.range::<str, _>((Bound::Included(&path[..end]), Bound::Excluded(path)));
            siblings.next().map(|(_, sibling)| *sibling)
        };
        match WORKTREE_FOLDERS.iter().find_map(|folder| Some((path.find(folder)?, folder.len()))) {
            Some((start, length)) if !ComparedFolder::new(&path[..start], &[]).holds_home() => {
                first_sibling(start + length)
            }
            _ => beside().or_else(named),
        }
    }
}

/// Gives each place the project, and at most the level, of the one that it is part of.
pub async fn apply(connection: &mut PgConnection, places: &mut BTreeMap<i32, Place>) -> sqlx::Result<()> {
    let unnamed: Vec<i32> = places.values().filter(|place| place.site.folder.is_some()).map(|place| place.id).collect();
    let gone: Vec<(i32, bool)> = sqlx::query_as(
        "SELECT id, EXISTS (SELECT FROM sessions WHERE place_id = p.id AND branch NOT IN ('', 'HEAD'))
                 OR EXISTS (SELECT FROM sessions WHERE own_place = p.id AND branch NOT IN ('', 'HEAD'))
         FROM places p WHERE id = ANY ($1) AND basis = 'guess'",
    )
    .bind(unnamed)
    .fetch_all(connection)
    .await?;
    let hosts = hosts(places, &gone.into_iter().collect());

    let mut joined = Vec::new();
    for place in places.values() {
        let (mut site, mut level, mut seen) = (&place.site, place.sharing, HashSet::new());
        while let Some(host) =
            hosts.get(&(place.user_id, site.clone())).filter(|host| seen.insert(**host)).map(|host| &places[host])
        {
            (site, level) = (&host.site, level.min(host.sharing));
        }
        joined.extend((*site != place.site).then(|| (place.id, site.clone(), level)));
    }
    for (id, site, level) in joined {
        let place = places.get_mut(&id).expect("it was just seen");
        (place.project, place.sharing) = (site.project.clone(), level);
        place.joined_from = Some(std::mem::replace(&mut place.site, site));
    }
    Ok(())
}

/// For each user's project that is only a folder, the place that it joins. `gone` says which of the guessed had a branch.
fn hosts(places: &BTreeMap<i32, Place>, gone: &HashMap<i32, bool>) -> HashMap<(i32, ProjectKey), i32> {
    let mut machines: HashMap<i32, Vec<Folder>> = HashMap::new();
    for place in places.values().filter(|place| !place.personal && !place.folder.is_empty()) {
        let evidence = match gone.get(&place.id) {
            _ if place.site.folder.is_none() => Evidence::Remote,
            Some(true) => Evidence::GoneWithBranch,
            Some(false) => Evidence::Gone,
            None if place.is_checkout => Evidence::Checkout,
            None => Evidence::PlainFolder,
        };
        let compared = ComparedFolder::new(&place.folder, &place.homes);
        machines.entry(place.machine_id).or_default().push(Folder { place, compared, evidence });
    }
    let mut hosts = HashMap::new();
    for folders in machines.values_mut() {
        let checkouts: HashSet<String> =
            folders.iter().filter_map(|it| checkout_of(it.compared.key())).map(str::to_owned).collect();
        for folder in folders.iter_mut().filter(|folder| checkouts.contains(folder.compared.key())) {
            folder.evidence = folder.evidence.min(Evidence::GoneWithBranch);
        }
        let disk = Disk::new(folders);
        // A merge is the owner's own word on where a folder belongs.
        for folder in folders.iter().filter(|it| it.evidence != Evidence::Remote && it.place.site == it.place.own_site)
        {
            hosts.extend(
                disk.host_of(folder).map(|host| ((folder.place.user_id, folder.place.site.clone()), host.place.id)),
            );
        }
    }
    hosts
}
