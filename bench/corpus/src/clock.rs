//! The corpus's year.

use std::fmt;

pub const DAY: u64 = 86_400_000;
/// 2025-12-20, in milliseconds.
pub const YEAR_START: u64 = 20_442 * DAY;
pub const YEAR: u64 = 365 * DAY;

/// Milliseconds since 1970, shown as RFC 3339.
#[derive(Clone, Copy)]
pub struct Time(pub u64);

impl Time {
    pub fn date(self) -> String {
        self.to_string()[..10].to_owned()
    }
}

impl fmt::Display for Time {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        // Counted from March 1968, so that a leap day ends its year. Right until 2100.
        let days = self.0 / DAY + 671;
        let years = (4 * days + 3) / 1461;
        let day_of_year = days - years * 1461 / 4;
        let months = (5 * day_of_year + 2) / 153;
        let (year, month) = (1968 + years + (months + 2) / 12, (months + 2) % 12 + 1);
        let day = day_of_year - (153 * months + 2) / 5 + 1;
        let seconds = self.0 % DAY / 1000;
        let (hour, minute) = (seconds / 3600, seconds / 60 % 60);
        let mut text = *b"0000-00-00T00:00:00.000Z";
        for (mut end, mut value) in
            [(4, year), (7, month), (10, day), (13, hour), (16, minute), (19, seconds % 60), (23, self.0 % 1000)]
        {
            while value > 0 {
                end -= 1;
                text[end] += (value % 10) as u8;
                value /= 10;
            }
        }
        formatter.write_str(str::from_utf8(&text).map_err(|_| fmt::Error)?)
    }
}
