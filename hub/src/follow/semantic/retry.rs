//! Pauses that grow while something keeps failing, with one line in the log for each new cause.

use std::fmt::Display;
use std::time::Duration;

const FIRST_PAUSE: Duration = Duration::from_millis(500);

pub struct Retry {
    /// Completes "cannot …".
    what: &'static str,
    longest_pause: Duration,
    pause: Duration,
    cause: Option<String>,
}

impl Retry {
    pub fn new(what: &'static str, longest_pause: Duration) -> Self {
        Self { what, longest_pause, pause: FIRST_PAUSE, cause: None }
    }

    /// Says how long to wait before the next try.
    pub fn failed(&mut self, cause: impl Display) -> Duration {
        let cause = format!("{cause:#}");
        if self.cause.as_ref() != Some(&cause) {
            tracing::warn!("cannot {}, and will try again: {cause}", self.what);
            self.cause = Some(cause);
        }
        let next = (self.pause * 2).min(self.longest_pause);
        std::mem::replace(&mut self.pause, next)
    }

    pub fn succeeded(&mut self) {
        (self.pause, self.cause) = (FIRST_PAUSE, None);
    }
}
