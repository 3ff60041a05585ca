//! Counts for Prometheus. Labels come from the route table alone, so they are few and name nothing of a user's.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::http::{Method, StatusCode};

use crate::error::Result;
use crate::follow::semantic;
use crate::query::Refusals;
use crate::store::changes;
use crate::web::http::Intake;
use crate::write::Writer;

const BUCKET_SECONDS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

pub struct Metrics {
    routes: Mutex<BTreeMap<String, Route>>,
    writer: Arc<Writer>,
    refusals: Arc<Refusals>,
    intake: Arc<Intake>,
}

#[derive(Default, Clone)]
struct Route {
    /// By method and status.
    answers: BTreeMap<(&'static str, u16), u64>,
    /// For each of `BUCKET_SECONDS`, the answers that took no longer.
    within: [u64; BUCKET_SECONDS.len()],
    seconds: f64,
}

impl Metrics {
    pub fn new(writer: Arc<Writer>, refusals: Arc<Refusals>, intake: Arc<Intake>) -> Self {
        Self { routes: Mutex::default(), writer, refusals, intake }
    }

    /// `route` is a pattern of the route table, never the request's own path.
    pub fn answered(&self, route: &str, method: &Method, status: StatusCode, took: Duration) {
        // A client can make up methods without end.
        let known =
            ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].into_iter().find(|known| *known == method.as_str());
        let seconds = took.as_secs_f64();
        let mut routes = self.routes();
        let route = routes.entry(route.to_owned()).or_default();
        *route.answers.entry((known.unwrap_or("other"), status.as_u16())).or_default() += 1;
        route.seconds += seconds;
        for (count, bound) in route.within.iter_mut().zip(BUCKET_SECONDS) {
            *count += u64::from(seconds <= bound);
        }
    }

    fn routes(&self) -> MutexGuard<'_, BTreeMap<String, Route>> {
        self.routes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Every metric, in Prometheus's text format.
    pub async fn render(&self) -> Result<String> {
        let Writer { store, followers, rows_ingested } = &*self.writer;
        let mut page = Page::default();
        page.family("build_info", "gauge", "The hub's version.");
        page.sample(concat!("{version=\"", env!("CARGO_PKG_VERSION"), "\"}"), 1);
        let routes = self.routes().clone();
        write_requests(&mut page, &routes);

        page.family("rows_ingested_total", "counter", "New rows that pushes have stored.");
        page.sample("", rows_ingested.load(Ordering::Relaxed));
        page.family("refused_total", "counter", "Batches and queries that were refused as bad.");
        page.sample("{kind=\"batch\"}", self.refusals.batches.load(Ordering::Relaxed));
        page.sample("{kind=\"query\"}", self.refusals.queries.load(Ordering::Relaxed));
        page.family("push_slots_free", "gauge", "How many more pushes the hub would store at once.");
        page.sample("", self.intake.free_slots());
        page.family("pushes_paused", "gauge", "1 while the disk is too full for pushes.");
        page.sample("", u8::from(store.disk.pause_reason().is_some()));

        let (open, idle) = (store.pool.size() as usize, store.pool.num_idle());
        page.family("database_connections", "gauge", "Open connections to the database.");
        page.sample("{state=\"busy\"}", open.saturating_sub(idle));
        page.sample("{state=\"idle\"}", idle);
        page.family("database_connections_max", "gauge", "The size of the pool.");
        page.sample("", store.pool.options().get_max_connections());

        page.family("index_lag_rows", "gauge", "Row changes that are stored but not yet searchable.");
        page.sample("", changes::rows_after(&store.pool, followers.keyword.position()).await?);
        page.family("embed_lag_rows", "gauge", "Texts and row changes that a search by meaning does not see yet.");
        page.sample("", semantic::status(&followers.semantic).await?.1);
        Ok(page.text)
    }
}

fn write_requests(page: &mut Page, routes: &BTreeMap<String, Route>) {
    page.family("http_requests_total", "counter", "Requests answered.");
    for (name, route) in routes {
        for ((method, status), count) in &route.answers {
            page.sample(&format!("{{route=\"{name}\",method=\"{method}\",status=\"{status}\"}}"), count);
        }
    }
    page.family("http_request_duration_seconds", "histogram", "The time until an answer began.");
    for (name, route) in routes {
        let total: u64 = route.answers.values().sum();
        for (count, bound) in route.within.iter().zip(BUCKET_SECONDS) {
            page.sample(&format!("_bucket{{route=\"{name}\",le=\"{bound:?}\"}}"), count);
        }
        page.sample(&format!("_bucket{{route=\"{name}\",le=\"+Inf\"}}"), total);
        page.sample(&format!("_sum{{route=\"{name}\"}}"), route.seconds);
        page.sample(&format!("_count{{route=\"{name}\"}}"), total);
    }
}

#[derive(Default)]
struct Page {
    text: String,
    family: &'static str,
}

impl Page {
    fn family(&mut self, name: &'static str, kind: &str, help: &str) {
        self.family = name;
        self.text += &format!("# HELP relic_{name} {help}\n# TYPE relic_{name} {kind}\n");
    }

    /// `suffix` follows the present family's name.
    fn sample(&mut self, suffix: &str, value: impl Display) {
        self.text += &format!("relic_{}{suffix} {value}\n", self.family);
    }
}
