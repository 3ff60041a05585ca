//! How much to push, and in which slices.

use std::str::FromStr;

use bytesize::ByteSize;

use crate::totals::Totals;

pub const LAPTOP: Amount = Amount::Bytes(LAPTOP_BYTES);
pub const TEN_LAPTOPS: Amount = Amount::Bytes(10 * LAPTOP_BYTES);
pub const FULL_HUB: Amount = Amount::Rows(3_800_000);

const LAPTOP_BYTES: u64 = 450_000_000;
const LATER_SLICE_BYTES: u64 = 2_000_000_000;
const SMALLEST_SLICE_BYTES: u64 = 1_000_000;
/// As in real transcripts. It only sizes the first slice.
const USUAL_BYTES_A_ROW: f64 = 4_800.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Amount {
    Bytes(u64),
    Rows(u64),
}

impl FromStr for Amount {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let number = |text: &str| {
            let number = text.parse::<ByteSize>().ok().map(|size| size.0).filter(|number| *number > 0);
            number.ok_or("write a size such as 450MB or 60GB, or a count such as 3.8Mrows")
        };
        match text.strip_suffix("rows") {
            Some(count) => number(count).map(Self::Rows),
            None => number(text).map(Self::Bytes),
        }
    }
}

impl Amount {
    pub fn is_reached(self, totals: &Totals) -> bool {
        match self {
            Self::Bytes(bytes) => totals.bytes >= bytes,
            Self::Rows(rows) => totals.rows >= rows,
        }
    }

    fn bytes_left(self, totals: &Totals) -> u64 {
        match self {
            Self::Bytes(bytes) => bytes.saturating_sub(totals.bytes),
            Self::Rows(rows) => {
                let bytes_a_row =
                    if totals.rows == 0 { USUAL_BYTES_A_ROW } else { totals.bytes as f64 / totals.rows as f64 };
                // A little over, so that no sliver is left for another slice.
                (rows.saturating_sub(totals.rows) as f64 * bytes_a_row * 1.02) as u64
            }
        }
    }
}

/// The bytes of the next slice, which ends at the nearest of `stops`.
pub fn next_slice(totals: &Totals, stops: impl Iterator<Item = Amount>) -> u64 {
    let largest = if TEN_LAPTOPS.is_reached(totals) { LATER_SLICE_BYTES } else { u64::MAX };
    stops.map(|stop| stop.bytes_left(totals)).fold(largest, u64::min).max(SMALLEST_SLICE_BYTES)
}
