//! What a request to forget names. A name that fits several things is refused, never guessed at.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use relic_proto::api::ForgetRequest;
use relic_proto::names::NamePattern;
use relic_proto::sharing::Choices;
use relic_proto::time;
use sqlx::PgPool;

use crate::auth::sharing::list;
use crate::error::{Error, Result};
use crate::store::catalog::{Catalog, Place};
use crate::store::forget::memory;
use crate::store::forget::plan::{self, Plan};

#[derive(Clone, Copy)]
pub enum Target<'a> {
    Row(&'a str),
    Session(&'a str),
    /// With `all`, every project that the name fits.
    Project {
        name: &'a str,
        all: bool,
    },
    Machine(&'a str),
    Memory(&'a str),
    Before(Timestamp),
}

impl<'a> Target<'a> {
    pub fn of(request: &'a ForgetRequest) -> Result<Self> {
        let ForgetRequest { row, session, project, machine, memory, before, .. } = request;
        let given = [row, session, project, machine, memory, before].map(Option::as_deref);
        if given.iter().flatten().any(|value| value.trim().is_empty() || value.contains('\0')) {
            return Err(Error::bad_request("the name of what to forget is empty, or holds a NUL character"));
        }
        if request.all && project.is_none() {
            return Err(Error::bad_request("`all` goes only with `project`"));
        }
        match given {
            [Some(id), None, None, None, None, None] => Ok(Self::Row(id)),
            [None, Some(id), None, None, None, None] => Ok(Self::Session(id)),
            [None, None, Some(name), None, None, None] => Ok(Self::Project { name, all: request.all }),
            [None, None, None, Some(name), None, None] => Ok(Self::Machine(name)),
            [None, None, None, None, Some(name), None] => Ok(Self::Memory(name)),
            [None, None, None, None, None, Some(when)] => time::parse_instant(when, Timestamp::now(), &TimeZone::UTC)
                .map(|time| Self::Before(time.max(Timestamp::UNIX_EPOCH)))
                .map_err(|error| Error::bad_request(format!("`before`: {error}"))),
            _ => Err(Error::bad_request(
                "give exactly one of `row`, `session`, `project`, `machine`, `memory` and `before`",
            )),
        }
    }

    pub async fn plan(self, pool: &PgPool, catalog: &Arc<Catalog>, user_id: i32) -> Result<Plan> {
        let mut plan = Plan { user_id, by: self.name(), ..Plan::default() };
        let own = || catalog.places.values().filter(|place| place.user_id == user_id);
        let named = match self {
            Self::Row(id) => {
                let row = plan::find_row(pool, user_id, id).await?;
                if !memory::copies_among(pool, &[row.session.signed()]).await?.is_empty() {
                    return Err(Error::bad_request(format!(
                        "`{id}` is a section of a memory file, whose versions hold it too; \
                         forget the file with --memory {id}, or remove some text with `relic redact`"
                    )));
                }
                return plan.with_row(pool, row).await;
            }
            Self::Memory(name) => memory::copies_of(pool, catalog, user_id, name).await?,
            Self::Session(id) => vec![plan::find_session(pool, user_id, id).await?],
            Self::Project { name, all } => {
                let projects = list::named(list::gather(own(), &Choices::default()), name);
                let projects = list::chosen(projects, name, all, list::NAME_ONE_OR_ALL)?;
                plan.places = projects.iter().flat_map(|project| &project.places).map(|place| place.id).collect();
                plan::sessions_in(pool, &plan.places).await?
            }
            Self::Machine(name) => {
                plan.is_of_a_machine = true;
                plan.places = machine_places(&own().collect::<Vec<_>>(), name)?;
                plan::sessions_in(pool, &plan.places).await?
            }
            Self::Before(time) => {
                plan.before = Some(time);
                plan::families_ended_before(pool, user_id, time).await?
            }
        };
        plan.projects = plan.places.iter().map(|id| catalog.places[id].site.clone()).collect();
        plan.with(pool, named).await
    }

    fn name(self) -> &'static str {
        match self {
            Self::Row(_) => "row",
            Self::Session(_) => "session",
            Self::Project { .. } => "project",
            Self::Machine(_) => "machine",
            Self::Memory(_) => "memory",
            Self::Before(_) => "before",
        }
    }
}

/// Machines of one name go together: an agent that lost its state comes back as a namesake.
fn machine_places(own: &[&Place], asked: &str) -> Result<Vec<i32>> {
    let pattern = NamePattern::new(asked);
    let mut names: BTreeSet<&str> = own.iter().map(|place| place.machine.as_str()).collect();
    let is_exact = names.contains(asked);
    names.retain(|name| if is_exact { *name == asked } else { pattern.matches(name) });
    let name = plan::only("machine", asked, names.into_iter().map(|name| (name, name.to_owned())).collect())?;
    Ok(own.iter().filter(|place| place.machine == name).map(|place| place.id).collect())
}
