//! Sums sessions' quarters of an hour by group and model. Groups are numbered while summing, which is faster than names.

use std::ops::Range;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use relic_proto::api::UsageBy;
use rustc_hash::FxHashMap;

use crate::store::read::Filters;
use crate::store::totals::{Model, Spending, Sums};

const SECONDS_A_DAY: i64 = 86_400;

pub struct Grouping<'a> {
    pub by: UsageBy,
    /// The places that count, each with the name of its group if the place decides that.
    pub labels: FxHashMap<i32, Option<&'a str>>,
    pub period: Range<Timestamp>,
    pub filters: &'a Filters,
}

/// A group's key, and its sums. They may name a model more than once.
pub type Group = (String, Vec<(Model, Sums)>);

impl<'a> Grouping<'a> {
    /// The groups come in no order. Each quarter must lie wholly inside or outside the period.
    pub fn groups(&self, sessions: impl Iterator<Item = &'a Spending>) -> Vec<Group> {
        let zone = self.filters.zone.clone().unwrap_or(TimeZone::UTC);
        let models = &self.filters.models;
        let mut by_number: FxHashMap<(i64, Model), Sums> = FxHashMap::default();
        let mut by_name: FxHashMap<&str, Vec<(Model, Sums)>> = FxHashMap::default();
        for spending in sessions {
            // A session that was just read from the database may have moved to another place.
            let Some(label) = self.labels.get(&spending.place) else { continue };
            let quarters = spending.quarters.iter().filter(|quarter| {
                self.period.contains(&quarter.first)
                    && (models.is_empty() || models.iter().any(|model| model == quarter.model.name()))
            });
            if self.by == UsageBy::Session && label.is_none() {
                by_name.entry(&spending.name).or_default().extend(quarters.map(|it| (it.model, it.sums)));
                continue;
            }
            for quarter in quarters {
                let number = match self.by {
                    UsageBy::Day => day_number(quarter.first, &zone),
                    UsageBy::Model => 0,
                    _ => spending.place.into(),
                };
                *by_number.entry((number, quarter.model)).or_default() += quarter.sums;
            }
        }

        let mut by_day: FxHashMap<i64, Vec<(Model, Sums)>> = FxHashMap::default();
        for ((number, model), sums) in by_number {
            let parts = match self.by {
                UsageBy::Day => by_day.entry(number).or_default(),
                UsageBy::Model => by_name.entry(model.name()).or_default(),
                _ => by_name.entry(self.labels[&(number as i32)].unwrap_or_default()).or_default(),
            };
            parts.push((model, sums));
        }
        let named = by_name.into_iter().filter(|(_, parts)| !parts.is_empty());
        let days = by_day.into_iter().map(|(number, parts)| (day_name(number), parts));
        named.map(|(name, parts)| (name.to_owned(), parts)).chain(days).collect()
    }
}

/// Counts days from 1970.
fn day_number(time: Timestamp, zone: &TimeZone) -> i64 {
    (time.as_second() + i64::from(zone.to_offset(time).seconds())).div_euclid(SECONDS_A_DAY)
}

fn day_name(number: i64) -> String {
    let midnight = Timestamp::from_second(number * SECONDS_A_DAY).expect("stored times end in 2200");
    TimeZone::UTC.to_datetime(midnight).date().to_string()
}
