//! One bit for each dimension, which bounds a vector's cosine from above at an eighth of the reading.
//!
//! This is RaBitQ's estimate. With `c` the mean of a segment's vectors and `r = x - c`,
//! `q·x = q·c + c·r + (q - c)·r`. The first two terms are known. The third is estimated from the signs of `r`,
//! without bias and with an error whose spread is known for each vector.

use std::io;

use crate::file::{Sink, Source, require};
use crate::quantize::Query;

/// How many vectors are estimated together. Their bytes lie side by side, as vector instructions want them.
pub const BLOCK: usize = 64;
const BYTE: usize = u8::BITS as usize;
/// The differences in this many bytes of signs, at most 56 each, still add up within a byte.
const BYTES_A_SUM: usize = 4;
/// How far a bound lies above the estimate, in standard deviations. Recall and time both rise with it.
const MARGIN: f32 = 2.0;
/// Where the estimate has no error, as in a segment of equal vectors, a bound must still reach the rounded cosine.
const ROUNDING: f32 = 1e-3;
/// The bits kept of each dimension of a query.
const PLANES: usize = 3;
/// The step that loses least when 8 even levels stand for a standard normal value.
const STEP: f32 = 0.586;

pub struct Codes {
    centre: Vec<f32>,
    /// By block, then byte, then vector.
    signs: Vec<[u8; BLOCK]>,
    /// `c·r`.
    offsets: Vec<[f32; BLOCK]>,
    /// Turns a product with the signs into one with `r`.
    gains: Vec<[f32; BLOCK]>,
    /// The standard deviation of the estimate's error, at most, for `q - c` of length 1.
    spreads: Vec<[f32; BLOCK]>,
}

impl Codes {
    pub fn build(vectors: &[i8], scales: &[f32], width: usize) -> Self {
        let mut centre = vec![0.0; width];
        for (vector, scale) in vectors.chunks_exact(width).zip(scales) {
            let share = scale / scales.len() as f32;
            centre.iter_mut().zip(vector).for_each(|(sum, &value)| *sum += f32::from(value) * share);
        }

        let (blocks, bytes) = (scales.len().div_ceil(BLOCK), width / BYTE);
        let mut signs = vec![[0; BLOCK]; blocks * bytes];
        let [mut offsets, mut gains, mut spreads] = [(); 3].map(|()| vec![[0.0; BLOCK]; blocks]);
        let mut rest = vec![0.0; width];
        for (number, (vector, scale)) in vectors.chunks_exact(width).zip(scales).enumerate() {
            let (block, lane) = (number / BLOCK, number % BLOCK);
            for ((rest, &value), centre) in rest.iter_mut().zip(vector).zip(&centre) {
                *rest = f32::from(value) * scale - centre;
            }
            for (byte, values) in rest.as_chunks::<BYTE>().0.iter().enumerate() {
                signs[block * bytes + byte][lane] = pack(values.map(|value| value > 0.0));
            }
            let square = dot(&rest, &rest);
            let gain = square / sum_pairs(&rest, &rest, |value, _| value.abs()).max(f32::MIN_POSITIVE);
            offsets[block][lane] = dot(&centre, &rest);
            gains[block][lane] = gain;
            spreads[block][lane] = ((gain * gain * width as f32 - square).max(0.0) / (width - 1) as f32).sqrt();
        }
        Self { centre, signs, offsets, gains, spreads }
    }

    pub fn write(&self, sink: &mut Sink) -> io::Result<()> {
        sink.put(&self.centre)?;
        sink.put(&self.signs)?;
        [&self.offsets, &self.gains, &self.spreads].into_iter().try_for_each(|column| sink.put(column))
    }

    pub fn read(source: &mut Source, vectors: usize, width: usize) -> io::Result<Self> {
        let (centre, signs) = (source.take()?, source.take()?);
        let codes = Self { centre, signs, offsets: source.take()?, gains: source.take()?, spreads: source.take()? };
        let blocks = vectors.div_ceil(BLOCK);
        let are_columns_whole = [codes.offsets.len(), codes.gains.len(), codes.spreads.len()] == [blocks; 3];
        let are_signs_whole = codes.centre.len() == width && codes.signs.len() == blocks * width / BYTE;
        require(are_columns_whole && are_signs_whole, "a segment's codes do not fit its vectors")?;
        Ok(codes)
    }

    pub fn bounds(&self, query: &Query) -> Bounds<'_> {
        let rest: Vec<f32> = query.unit.iter().zip(&self.centre).map(|(value, centre)| value - centre).collect();
        let square = dot(&rest, &rest);
        let step = (STEP * (square / rest.len() as f32).sqrt()).max(f32::MIN_POSITIVE);
        // A level stands for the odd number `2 * level - top`: the sum of plus or minus each plane's weight.
        let top = ((1 << PLANES) - 1) as f32;
        let levels: Vec<f32> = rest.iter().map(|value| (value / step + top / 2.0).round().clamp(0.0, top)).collect();
        let planes = (levels.as_chunks::<BYTE>().0.iter())
            .map(|levels| std::array::from_fn(|plane| pack(levels.map(|level| level as u8 >> plane & 1 == 1))))
            .collect();
        let gain =
            square / sum_pairs(&rest, &levels, |value, level| value * (2.0 * level - top)).max(f32::MIN_POSITIVE);
        Bounds {
            codes: self,
            planes,
            offset: dot(&query.unit, &self.centre) + ROUNDING,
            if_all_agree: gain * top * rest.len() as f32,
            per_difference: gain * 2.0,
            margin: MARGIN * square.sqrt(),
        }
    }
}

/// A query, prepared for one segment's codes.
pub struct Bounds<'a> {
    codes: &'a Codes,
    /// For each byte of signs, the bits of `q - c`, the least significant first.
    planes: Vec<[u8; PLANES]>,
    /// `q·c`.
    offset: f32,
    if_all_agree: f32,
    per_difference: f32,
    margin: f32,
}

impl Bounds<'_> {
    /// For each vector of a block, a cosine that it is unlikely to pass. Lanes past the last vector mean nothing.
    #[inline(always)]
    pub fn of_block(&self, block: usize) -> [f32; BLOCK] {
        let (codes, bytes) = (self.codes, self.planes.len());
        let signs = codes.signs[block * bytes..][..bytes].as_chunks::<BYTES_A_SUM>().0;
        let mut differences = [0_u16; BLOCK];
        for (signs, planes) in signs.iter().zip(self.planes.as_chunks::<BYTES_A_SUM>().0) {
            let mut sums = [0_u8; BLOCK];
            for (signs, &[low, middle, high]) in signs.iter().zip(planes) {
                for lane in 0..BLOCK {
                    let count = |plane: u8| (signs[lane] ^ plane).count_ones() as u8;
                    sums[lane] += count(low) + 2 * count(middle) + 4 * count(high);
                }
            }
            for lane in 0..BLOCK {
                differences[lane] += u16::from(sums[lane]);
            }
        }
        let (offsets, gains, spreads) = (&codes.offsets[block], &codes.gains[block], &codes.spreads[block]);
        let mut bounds = [0.0; BLOCK];
        for lane in 0..BLOCK {
            let product = self.if_all_agree - self.per_difference * f32::from(differences[lane]);
            bounds[lane] = self.offset + offsets[lane] + gains[lane] * product + spreads[lane] * self.margin;
        }
        bounds
    }
}

fn pack(bits: [bool; BYTE]) -> u8 {
    bits.into_iter().enumerate().fold(0, |byte, (place, bit)| byte | u8::from(bit) << place)
}

fn dot(left: &[f32], right: &[f32]) -> f32 {
    sum_pairs(left, right, |left, right| left * right)
}

/// Keeps several sums, since the compiler may not reorder one. The length is a multiple of their number.
fn sum_pairs(left: &[f32], right: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    const SUMS: usize = 16;
    let mut sums = [0.0; SUMS];
    for (left, right) in left.as_chunks::<SUMS>().0.iter().zip(right.as_chunks::<SUMS>().0) {
        for lane in 0..SUMS {
            sums[lane] += term(left[lane], right[lane]);
        }
    }
    sums.iter().sum()
}
