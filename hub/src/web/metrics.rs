//! Counts for Prometheus. Labels come from the route table alone, so they are few and name nothing of a user's.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::http::{Method, StatusCode};
use prometheus::{HistogramVec, IntCounterVec, IntGaugeVec, Registry, TextEncoder, histogram_opts, opts};

use crate::error::{Error, Result};
use crate::follow::semantic;
use crate::query::Refusals;
use crate::store::changes;
use crate::web::http::Intake;
use crate::write::Writer;

const BUCKET_SECONDS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

pub struct Metrics {
    requests: IntCounterVec,
    durations: HistogramVec,
    writer: Arc<Writer>,
    refusals: Arc<Refusals>,
    intake: Arc<Intake>,
}

impl Metrics {
    pub fn new(writer: Arc<Writer>, refusals: Arc<Refusals>, intake: Arc<Intake>) -> Self {
        let requests = opts!("relic_http_requests_total", "Requests answered.");
        let requests = IntCounterVec::new(requests, &["route", "method", "status"]).expect("the names are valid");
        let help = "The time until an answer began.";
        let durations = histogram_opts!("relic_http_request_duration_seconds", help, BUCKET_SECONDS.to_vec());
        let durations = HistogramVec::new(durations, &["route"]).expect("the names are valid");
        Self { requests, durations, writer, refusals, intake }
    }

    /// `route` is a pattern of the route table, never the request's own path.
    pub fn answered(&self, route: &str, method: &Method, status: StatusCode, took: Duration) {
        // A client can make up methods without end.
        let known =
            ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"].into_iter().find(|known| *known == method.as_str());
        self.requests.with_label_values(&[route, known.unwrap_or("other"), status.as_str()]).inc();
        self.durations.with_label_values(&[route]).observe(took.as_secs_f64());
    }

    /// Every metric, in Prometheus's text format.
    pub async fn render(&self) -> Result<String> {
        let Writer { store, followers, .. } = &*self.writer;
        let index_lag = changes::rows_after(&store.pool, followers.keyword.position()).await?;
        let embed_lag = semantic::status(&followers.semantic).await?.1;
        let page = self.page(index_lag, embed_lag).map_err(Error::internal)?;
        // The crate writes a whole bound as `1`, which Prometheus 2 would take for another series than `1.0`.
        let respell = |page: String, bound| page.replace(&format!("le=\"{bound}\""), &format!("le=\"{bound:?}\""));
        Ok(BUCKET_SECONDS.into_iter().fold(page, respell))
    }

    /// The hub's parts keep their own counts, so each scrape copies them into a registry of its own.
    fn page(&self, index_lag: u64, embed_lag: u64) -> prometheus::Result<String> {
        let registry = Registry::new();
        registry.register(Box::new(self.requests.clone()))?;
        registry.register(Box::new(self.durations.clone()))?;
        let counter = |name, help, labels: &[&str]| {
            prometheus::register_int_counter_vec_with_registry!(format!("relic_{name}"), help, labels, registry)
        };
        let gauge = |name, help, labels: &[&str]| -> prometheus::Result<IntGaugeVec> {
            prometheus::register_int_gauge_vec_with_registry!(format!("relic_{name}"), help, labels, registry)
        };
        let Writer { store, backups, rows_ingested, .. } = &*self.writer;
        let (damage, backup) = (store.damage.status(), backups.status().unwrap_or_default());

        gauge("build_info", "The hub's version.", &["version"])?.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
        let ingested = counter("rows_ingested_total", "New rows that pushes have stored.", &[])?;
        ingested.with_label_values::<&str>(&[]).inc_by(rows_ingested.load(Ordering::Relaxed));
        let refused = counter("refused_total", "Batches and queries that were refused as bad.", &["kind"])?;
        refused.with_label_values(&["batch"]).inc_by(self.refusals.batches.load(Ordering::Relaxed));
        refused.with_label_values(&["query"]).inc_by(self.refusals.queries.load(Ordering::Relaxed));
        let connections = gauge("database_connections", "Open connections to the database.", &["state"])?;
        let (open, idle) = (store.pool.size() as usize, store.pool.num_idle());
        connections.with_label_values(&["busy"]).set(open.saturating_sub(idle) as i64);
        connections.with_label_values(&["idle"]).set(idle as i64);
        for (name, help, value) in [
            ("push_slots_free", "How many more pushes the hub would store at once.", self.intake.free_slots() as u64),
            ("pushes_paused", "1 while the disk is too full for pushes.", store.disk.pause_reason().is_some().into()),
            ("database_connections_max", "The size of the pool.", store.pool.options().get_max_connections().into()),
            ("damaged", "1 while the database is known to be damaged.", damage.is_some().into()),
            ("damaged_sessions", "Sessions that are known to be damaged.", damage.map_or(0, |damage| damage.sessions)),
            ("backup_failing", "1 if the last attempt at a backup failed.", backup.problem.is_some().into()),
            (
                "backup_timestamp_seconds",
                "When the last finished backup began.",
                backup.last.map_or(0, |time| time.as_second() as u64),
            ),
            ("index_lag_rows", "Row changes that are stored but not yet searchable.", index_lag),
            ("embed_lag_rows", "Texts and row changes that a search by meaning does not see yet.", embed_lag),
        ] {
            gauge(name, help, &[])?.with_label_values::<&str>(&[]).set(value as i64);
        }
        let mut families = registry.gather();
        // The crate sorts labels by name, and scripts match the released text, which has the route first.
        for metric in families.iter_mut().flat_map(|family| family.mut_metric()) {
            let mut labels = metric.take_label();
            labels.sort_by_key(|label| label.name() != "route");
            metric.set_label(labels);
        }
        TextEncoder::new().encode_to_string(&families)
    }
}
