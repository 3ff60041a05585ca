//! The distributions that the corpus is drawn from.

use fastrand::Rng;

/// Ranks below `2 << FLAT_OCTAVES` follow Zipf's law; rarer ones thin out faster.
const FLAT_OCTAVES: u32 = 10;

/// The least, median, 90th percentile, 99th percentile and greatest value.
pub type Quantiles = [u32; 5];

/// A generator that depends on nothing but `parts`.
pub fn seeded(parts: &[u64]) -> Rng {
    Rng::with_seed(parts.iter().fold(0, |hash: u64, part| {
        let mixed = (hash ^ part).wrapping_add(0x9e37_79b9_7f4a_7c15).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        (mixed ^ (mixed >> 31)).wrapping_mul(0x94d0_49bb_1331_11eb).rotate_left(29)
    }))
}

pub fn chance(rng: &mut Rng, percent: u32) -> bool {
    rng.u32(..100) < percent
}

/// Zipf's law below `count`: each doubling of the rank is as likely as the one before.
pub fn zipf(rng: &mut Rng, count: usize) -> usize {
    loop {
        let octave = rng.u32(1..=(count + 1).ilog2());
        let rank = in_octave(rng, octave) as usize;
        if rank < count {
            return rank;
        }
    }
}

/// A rank without an upper end, so that distinct values grow as a power of the draws (Heaps' law).
pub fn open_rank(rng: &mut Rng) -> u64 {
    let mut octave = rng.u32(1..=FLAT_OCTAVES + 1);
    while (FLAT_OCTAVES + 1..40).contains(&octave) && chance(rng, 54) {
        octave += 1;
    }
    in_octave(rng, octave)
}

fn in_octave(rng: &mut Rng, octave: u32) -> u64 {
    (1 << octave) - 2 + (rng.u64(..) >> (64 - octave))
}

pub fn long_tailed(rng: &mut Rng, quantiles: Quantiles) -> usize {
    let percentile = rng.u32(..100);
    let part = [50, 90, 99].partition_point(|bound| *bound <= percentile);
    let (low, high) = (f64::from(quantiles[part]), f64::from(quantiles[part + 1]));
    // Above the median, small values are the likelier ones.
    let position = if part == 0 { rng.f64() } else { rng.f64() * rng.f64() };
    (low + (high - low) * position) as usize
}

pub fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> &'a T {
    &items[rng.usize(..items.len())]
}

pub fn push_hex(rng: &mut Rng, digits: usize, out: &mut String) {
    out.extend((0..digits).map(|_| char::from(b"0123456789abcdef"[rng.usize(..) % 16])));
}

pub fn uuid(rng: &mut Rng) -> String {
    let mut id = String::with_capacity(36);
    for (lead, digits) in [("", 8), ("-", 4), ("-4", 3), ("-a", 3), ("-", 12)] {
        id.push_str(lead);
        push_hex(rng, digits, &mut id);
    }
    id
}

/// Version 7, which begins with its time.
pub fn timed_uuid(rng: &mut Rng, milliseconds: u64) -> String {
    format!("{:08x}-{:04x}-7{}", milliseconds >> 16, milliseconds & 0xffff, &uuid(rng)[15..])
}

/// An id as the model providers make them.
pub fn api_id(rng: &mut Rng, prefix: &str) -> String {
    let mut id = String::with_capacity(prefix.len() + 22);
    id.push_str(prefix);
    id.extend((0..22).map(|_| rng.alphanumeric()));
    id
}
