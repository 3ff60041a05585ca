//! Bounds the connections that have no request under way, which anyone may open. The longest idle one goes first.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

const MOST_IDLE: usize = 1024;
const NOT_IN_LINE: u64 = 0;

/// The idle connections, in the order in which they became idle.
#[derive(Default)]
pub struct IdleConnections {
    line: Mutex<BTreeMap<u64, CancellationToken>>,
    last_number: AtomicU64,
}

/// One connection's place among the idle ones. `lost` is cancelled when it must close.
pub struct Seat {
    all: Arc<IdleConnections>,
    number: AtomicU64,
    pub lost: CancellationToken,
}

/// A guard that keeps its connection out of the idle ones while a request is under way.
pub struct Busy(Arc<Seat>);

impl IdleConnections {
    pub fn admit(self: &Arc<Self>) -> Arc<Seat> {
        let seat = Seat { all: self.clone(), number: AtomicU64::new(NOT_IN_LINE), lost: CancellationToken::new() };
        seat.join_line();
        Arc::new(seat)
    }
}

impl Seat {
    pub fn begin_request(self: &Arc<Self>) -> Busy {
        self.leave_line();
        Busy(self.clone())
    }

    fn join_line(&self) {
        let number = self.all.last_number.fetch_add(1, Ordering::Relaxed) + 1;
        let mut line = self.all.line.lock();
        line.remove(&self.number.swap(number, Ordering::Relaxed));
        line.insert(number, self.lost.clone());
        if line.len() > MOST_IDLE
            && let Some((_, longest_idle)) = line.pop_first()
        {
            longest_idle.cancel();
        }
    }

    fn leave_line(&self) {
        self.all.line.lock().remove(&self.number.swap(NOT_IN_LINE, Ordering::Relaxed));
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.leave_line();
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.join_line();
    }
}
