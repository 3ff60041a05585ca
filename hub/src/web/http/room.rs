//! Shares some memory out among requests, so that no one user can take it all.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::StatusCode;
use parking_lot::Mutex;

use crate::error::{Error, Result};

/// How many users it takes to fill a room.
const SHARES: usize = 4;

/// A user's id. Unset for a machine that joins, or a trusted network that reads as nobody.
pub type Sender = Option<i32>;

pub struct Room {
    /// Completes "the hub is taking other …".
    what: &'static str,
    bytes_a_user: usize,
    /// What even the smallest request takes, which bounds their number.
    least_bytes: usize,
    taken: Mutex<HashMap<Sender, usize>>,
}

/// A request's share of a room's memory, which is given back when the claim is dropped.
pub struct Claim {
    room: Arc<Room>,
    sender: Sender,
    bytes: usize,
}

impl Room {
    pub fn new(what: &'static str, bytes_a_user: usize, least_bytes: usize) -> Arc<Self> {
        Arc::new(Self { what, bytes_a_user, least_bytes, taken: Mutex::default() })
    }

    /// Starts an empty claim, which takes memory only when it grows.
    pub fn claim(self: &Arc<Self>, sender: Sender) -> Claim {
        Claim { room: self.clone(), sender, bytes: 0 }
    }

    pub fn busy(&self) -> Error {
        let message = format!("the hub is taking other {}; try again shortly", self.what);
        Error::new(StatusCode::TOO_MANY_REQUESTS, "busy", message).retry_after(1)
    }
}

impl Claim {
    pub fn grow_to(&mut self, bytes: usize) -> Result<()> {
        let room = &self.room;
        let growth = bytes.max(room.least_bytes).saturating_sub(self.bytes);
        let mut taken = room.taken.lock();
        let all: usize = taken.values().sum();
        let own = taken.entry(self.sender).or_default();
        if *own + growth > room.bytes_a_user || all + growth > room.bytes_a_user * SHARES {
            return Err(room.busy());
        }
        *own += growth;
        self.bytes += growth;
        Ok(())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.room.taken.lock().entry(self.sender).and_modify(|own| *own -= self.bytes);
    }
}
