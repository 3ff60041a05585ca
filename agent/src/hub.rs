//! The hub as a pass sees it: calls that wait when it is busy, and end when asked to stop.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use relic_proto::log_mark::RESTORED;
use relic_proto::sync::{Machine, OffList, OffListRequest};
use tokio_util::sync::CancellationToken;

use crate::{ClientError, Event, HubClient};

const TOO_MANY_REQUESTS: u16 = 429;
const UNAVAILABLE: u16 = 503;
const DEFAULT_PAUSE: Duration = Duration::from_secs(1);
const SHORTEST_PAUSE: Duration = Duration::from_millis(50);

/// The pass was asked to stop.
#[derive(Debug, thiserror::Error)]
#[error("stopped")]
pub struct Stopped;

/// The batches that are packed already may hold what is now off.
#[derive(Debug, thiserror::Error)]
#[error("the sharing rules changed during the pass")]
pub struct OffListChanged;

pub type OnEvent = Arc<dyn Fn(Event) + Send + Sync>;

#[derive(Clone)]
pub struct Hub {
    pub client: HubClient,
    pub stop: CancellationToken,
    pub on_event: OnEvent,
}

impl Hub {
    /// Any call may be repeated or cut short, because the hub applies a chunk only at its cursor.
    pub async fn call<T, Answer>(&self, request: impl Fn() -> Answer) -> anyhow::Result<T>
    where
        Answer: Future<Output = Result<T, ClientError>>,
    {
        let patient = async {
            let started = Instant::now();
            loop {
                let answer = request().await;
                let Some(pause) = answer.as_ref().err().and_then(|error| pause_for(error, started.elapsed())) else {
                    return answer;
                };
                (self.on_event)(Event::HubBusy { pause });
                tokio::time::sleep(pause).await;
            }
        };
        Ok(self.stop.run_until_cancelled(patient).await.ok_or(Stopped)??)
    }
}

pub async fn off_list(hub: Option<&Hub>, machine: &Machine) -> anyhow::Result<OffList> {
    let Some(hub) = hub else { return Ok(OffList::default()) };
    let request = OffListRequest { machine: machine.clone() };
    hub.call(|| hub.client.off_list(&request)).await.context("cannot learn which projects are off, so nothing is sent")
}

/// Whether the hub's log lacks the entry that a request named, as after a restore from a backup.
pub fn is_restored(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(ClientError::Api { code, .. }) if code == RESTORED)
}

/// `None` when the error is final, or has lasted so long that the pass should fail and say so.
fn pause_for(error: &ClientError, waited: Duration) -> Option<Duration> {
    let ClientError::Api { status, retry_after, .. } = error else { return None };
    let patience = match *status {
        TOO_MANY_REQUESTS => Duration::from_secs(600),
        UNAVAILABLE => Duration::from_secs(30),
        _ => return None,
    };
    let pause = retry_after.unwrap_or(DEFAULT_PAUSE).max(SHORTEST_PAUSE);
    // The jitter keeps agents that were turned away together from coming back together.
    (waited.saturating_add(pause) <= patience).then(|| pause.mul_f64(1.0 + fastrand::f64() / 4.0))
}
