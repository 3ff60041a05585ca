//! The filters that every list takes, and what they mean in SQL and in the index.

use std::collections::{HashMap, HashSet};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use relic_proto::ids::Key;
use relic_proto::names::NamePattern;
use relic_proto::{Harness, Kind, Role, time};
use sqlx::PgPool;

use super::params::bad_value;
use super::{Params, Sql, sessions};
use crate::auth::access::Access;
use crate::error::Result;
use crate::store::catalog::Place;

#[derive(Default)]
pub struct Filters {
    pub kinds: Vec<Kind>,
    pub roles: Vec<Role>,
    pub tools: Vec<String>,
    pub models: Vec<String>,
    pub harnesses: Vec<Harness>,
    pub projects: Vec<NamePattern>,
    pub machines: Vec<NamePattern>,
    pub users: Vec<NamePattern>,
    pub branches: Vec<String>,
    pub sessions: Vec<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    pub zone: Option<TimeZone>,
}

impl Filters {
    pub fn from_params(params: &Params) -> Result<Self> {
        let texts = |name| params.all(name).map(str::to_owned).collect();
        let patterns = |name| params.all(name).map(NamePattern::new).collect();
        let zone = params.one("tz")?.map(time_zone).transpose()?;
        let (now, in_zone) = (Timestamp::now(), zone.clone().unwrap_or(TimeZone::UTC));
        let instants = |name, parse: fn(&str, Timestamp, &TimeZone) -> Result<Timestamp, time::BadInstant>| {
            // Nothing is older, and Postgres can't go as far back as a parsed time can.
            let parse = |text| parse(text, now, &in_zone).map(|instant| instant.max(Timestamp::UNIX_EPOCH));
            params.all(name).map(parse).collect::<Result<Vec<_>, _>>().map_err(|error| bad_value(name, error))
        };
        Ok(Self {
            kinds: params.parsed_list("kind")?,
            roles: params.parsed_list("role")?,
            harnesses: params.parsed_list("harness")?,
            tools: texts("tool"),
            models: texts("model"),
            branches: texts("branch"),
            sessions: texts("session"),
            projects: patterns("project"),
            machines: patterns("machine"),
            users: patterns("user"),
            since: instants("since", time::parse_instant)?.into_iter().max(),
            until: instants("until", time::parse_end)?.into_iter().min(),
            zone,
        })
    }

    /// The readable places that pass. The name of a project that the viewer merged away stands for the one it joined.
    pub fn places(&self, access: &Access) -> Vec<i32> {
        let mut merges = if self.projects.is_empty() { Vec::new() } else { access.viewer_choices().merges };
        merges.retain(|merge| fits(&self.projects, &merge.from.project));
        let passes = |place: &&Place| {
            let is_in_project = fits(&self.projects, &place.project) || merges.iter().any(|it| it.into == place.site);
            is_in_project && fits(&self.machines, &place.machine) && fits(&self.users, &place.user)
        };
        access.readable().filter(passes).map(|place| place.id).collect()
    }

    /// The places shared as `stats` that pass, with their owners. A filter on anything that such a place keeps to
    /// itself leaves it out, since the totals would otherwise confirm a guess.
    pub fn counted_places<'a>(&self, access: &'a Access) -> HashMap<i32, &'a str> {
        let names_something = !(self.projects.is_empty() && self.machines.is_empty());
        if names_something || !self.branches.is_empty() || !self.sessions.is_empty() || self.has_row_conditions() {
            return HashMap::new();
        }
        access.only_counted().filter(|(_, user)| fits(&self.users, user)).collect()
    }

    /// The sessions that `session=` names, with their subagents. Unset without that filter.
    pub async fn named_sessions(&self, pool: &PgPool, access: &Access) -> Result<Option<Vec<i64>>> {
        if self.sessions.is_empty() {
            return Ok(None);
        }
        let mut named = Vec::new();
        for prefix in &self.sessions {
            named.extend(sessions::find(pool, access, self, prefix).await?);
        }
        Ok(Some(sessions::with_subagents(pool, &named).await?))
    }

    /// Conditions on the session `s`, its times aside, each opening with AND.
    pub fn push_session_conditions(&self, sql: &mut Sql, places: Vec<i32>, named: Option<Vec<i64>>) {
        sql.push(" AND s.place_id = ANY (").push_bind(places).push(")");
        if let Some(named) = named {
            sql.push(" AND s.id = ANY (").push_bind(named).push(")");
        }
        push_any_of(sql, "s.harness", &self.harnesses);
        push_any_of(sql, "s.branch", &self.branches);
    }

    /// Conditions on the row `r`, its time and model aside.
    pub fn push_row_conditions(&self, sql: &mut Sql) {
        sql.push(" AND r.hidden = 0");
        push_any_of(sql, "r.kind", &self.kinds);
        push_any_of(sql, "r.role", &self.roles);
        push_any_of(sql, "lower(r.tool)", &self.tools.iter().map(|tool| tool.to_lowercase()).collect::<Vec<_>>());
    }

    pub fn has_row_conditions(&self) -> bool {
        !(self.kinds.is_empty() && self.roles.is_empty() && self.tools.is_empty())
    }

    /// Requires the span from `start` to `end` to overlap the filters' own.
    pub fn push_time_conditions(&self, sql: &mut Sql, start: &str, end: &str) {
        if let Some(since) = self.since {
            sql.push(format_args!(" AND {end} >= ")).push_bind(jiff_sqlx::Timestamp::from(since));
        }
        if let Some(until) = self.until {
            sql.push(format_args!(" AND {start} < ")).push_bind(jiff_sqlx::Timestamp::from(until));
        }
    }

    /// The index knows nothing of sessions but their keys, so those filters are resolved here.
    pub async fn for_index(&self, pool: &PgPool, access: &Access) -> Result<relic_index::Filter> {
        let places = self.places(access);
        let mut sessions = self.named_sessions(pool, access).await?;
        if !self.branches.is_empty() {
            let mut sql = Sql::new("SELECT s.id FROM sessions s WHERE true");
            self.push_session_conditions(&mut sql, places.clone(), sessions);
            sessions = Some(sql.build_query_scalar().fetch_all(pool).await?);
        }
        Ok(relic_index::Filter {
            places: places.into_iter().map(i32::cast_unsigned).collect(),
            sessions: sessions.map(|ids| ids.into_iter().map(Key::from_signed).collect::<HashSet<_>>()),
            kinds: self.kinds.clone(),
            roles: self.roles.clone(),
            harnesses: self.harnesses.clone(),
            tools: self.tools.clone(),
            models: self.models.clone(),
            since: self.since,
            until: self.until,
            ..Default::default()
        })
    }
}

pub fn fits(patterns: &[NamePattern], name: &str) -> bool {
    patterns.is_empty() || patterns.iter().any(|pattern| pattern.matches(name))
}

pub fn push_any_of(sql: &mut Sql, column: &str, values: &[impl ToString]) {
    if !values.is_empty() {
        let values: Vec<String> = values.iter().map(ToString::to_string).collect();
        sql.push(format_args!(" AND {column} = ANY (")).push_bind(values).push(")");
    }
}

fn time_zone(name: &str) -> Result<TimeZone> {
    // An offset's `+` turns into a space when it is typed into a URL.
    let name = name.replace(' ', "+");
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(&name).map_err(|_| {
        bad_value("tz", format!("`{name}` is not a time zone that this hub knows; write Asia/Bangkok or +07:00"))
    })
}
