//! Lets background work wait for a lull in pushes and searches.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A client's next request usually follows within this.
const LULL: Duration = Duration::from_millis(200);
const LOOK_AGAIN: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Traffic(Mutex<Requests>);

#[derive(Default)]
struct Requests {
    under_way: usize,
    last_ended: Option<Instant>,
}

/// A guard that counts as one request under way until it is dropped.
pub struct Passing<'a>(&'a Traffic);

impl Traffic {
    pub fn enter(&self) -> Passing<'_> {
        self.0.lock().under_way += 1;
        Passing(self)
    }

    /// Returns in a lull, or after `patience`, so that a hub that is always busy still gets the work done.
    pub async fn give_way(&self, patience: Duration) {
        let started = Instant::now();
        while self.is_busy() && started.elapsed() < patience {
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    fn is_busy(&self) -> bool {
        let requests = self.0.lock();
        requests.under_way > 0 || requests.last_ended.is_some_and(|ended| ended.elapsed() < LULL)
    }
}

impl Drop for Passing<'_> {
    fn drop(&mut self) {
        let mut requests = self.0.0.lock();
        requests.under_way -= 1;
        requests.last_ended = Some(Instant::now());
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn work_waits_for_a_request_but_not_for_ever() {
        let traffic = Traffic::default();
        assert!(traffic.give_way(Duration::MAX).now_or_never().is_some());
        let request = traffic.enter();
        assert!(traffic.give_way(Duration::MAX).now_or_never().is_none());
        traffic.give_way(LOOK_AGAIN).await;
        drop(request);
        traffic.give_way(Duration::MAX).await;
    }
}
