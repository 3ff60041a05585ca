//! Counts each address's failed attempts, in bounded memory.

use std::collections::HashMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use parking_lot::Mutex;

use crate::error::{Error, Result};

const FAILURES_A_WINDOW: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
const MOST_ADDRESSES: usize = 4096;
/// Stands for all the addresses that find the table full.
const OVERFLOW: IpAddr = IpAddr::V6(Ipv6Addr::from_bits(u128::MAX));

/// Apart, so that a stale token behind a proxy keeps nobody there from joining.
#[derive(Default)]
pub struct FailedAttempts {
    pub tokens: Attempts,
    pub codes: Attempts,
}

#[derive(Default)]
pub struct Attempts(Mutex<HashMap<IpAddr, Window>>);

struct Window {
    ends: Instant,
    failures: u32,
}

impl Attempts {
    /// Refuses an address that has used up its failures.
    pub fn admit(&self, peer: IpAddr, now: Instant) -> Result<()> {
        let mut windows = self.0.lock();
        let key = key_in(&mut windows, peer, now);
        let Some(window) = windows.get(&key).filter(|window| window.ends > now && window.failures >= FAILURES_A_WINDOW)
        else {
            return Ok(());
        };
        let seconds = (window.ends - now).as_secs() as u32 + 1;
        let message = format!("too many wrong tokens or codes from this address; try again in {seconds} s");
        Err(Error::new(StatusCode::TOO_MANY_REQUESTS, "too_many_attempts", message).retry_after(seconds))
    }

    pub fn count_failure(&self, peer: IpAddr, now: Instant) {
        let mut windows = self.0.lock();
        let key = key_in(&mut windows, peer, now);
        let window = windows.entry(key).or_insert(Window { ends: now, failures: 0 });
        if window.ends <= now {
            *window = Window { ends: now + WINDOW, failures: 0 };
        }
        window.failures = window.failures.saturating_add(1);
        if window.failures == FAILURES_A_WINDOW {
            tracing::warn!(%peer, "too many wrong tokens or codes from one address");
        }
    }
}

fn key_in(windows: &mut HashMap<IpAddr, Window>, peer: IpAddr, now: Instant) -> IpAddr {
    let key = match peer.to_canonical() {
        // One machine commonly holds a whole /64.
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() & (u128::MAX << 64)).into(),
        address => address,
    };
    if windows.len() < MOST_ADDRESSES || windows.contains_key(&key) {
        return key;
    }
    windows.retain(|_, window| window.ends > now);
    if windows.len() < MOST_ADDRESSES { key } else { OVERFLOW }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn use_up(attempts: &Attempts, peer: IpAddr, now: Instant) {
        for _ in 0..FAILURES_A_WINDOW {
            attempts.admit(peer, now).unwrap();
            attempts.count_failure(peer, now);
        }
    }

    #[test]
    fn a_network_waits_out_its_window_and_others_do_not() {
        let (attempts, now) = (Attempts::default(), Instant::now());
        let address = |text: &str| text.parse().unwrap();
        use_up(&attempts, address("2001:db8::1"), now);
        let refusal = attempts.admit(address("2001:db8::2"), now + Duration::from_millis(45_500)).unwrap_err();
        assert_eq!(refusal.retry_after_seconds, Some(15));
        assert!(attempts.admit(address("2001:db8:0:1::1"), now).is_ok());
        use_up(&attempts, address("2001:db8::1"), now + WINDOW);
    }

    #[test]
    fn a_full_table_neither_grows_nor_stops_counting() {
        let (attempts, now) = (Attempts::default(), Instant::now());
        let address = |number: usize| IpAddr::V4((number as u32).into());
        (0..MOST_ADDRESSES + 100).for_each(|number| attempts.count_failure(address(number), now));
        assert_eq!(attempts.0.lock().len(), MOST_ADDRESSES + 1);
        assert!(attempts.admit(address(1 << 20), now).is_err());
        use_up(&attempts, address(1 << 20), now + WINDOW);
        assert_eq!(attempts.0.lock().len(), 1);
    }
}
