//! Turns a vector into a byte for each dimension, and a query into what is compared with those bytes.

use relic_proto::ids::Key;

use crate::{DIMENSIONS, Error};

/// How many dimensions are mixed at a time. Vectors are padded to whole groups.
pub const GROUP: usize = u64::BITS as usize;
/// Two rounds let each of 4,096 dimensions reach every other; the third evens them out.
const ROUNDS: usize = 3;

/// A fixed random rotation. It keeps cosines, and spreads a model's few large dimensions over all of them.
pub struct Space {
    dimensions: usize,
    /// For each round, 1 or -1 for each dimension.
    flips: [Vec<f32>; ROUNDS],
}

impl Space {
    pub fn new(dimensions: usize) -> Result<Self, Error> {
        if !DIMENSIONS.contains(&dimensions) {
            return Err(Error::UnsupportedDimensions(dimensions));
        }
        let flips = std::array::from_fn(|round| {
            let groups =
                (0..dimensions.div_ceil(GROUP)).map(|group| Key::of(&[b"flips", &[round as u8, group as u8]]).0);
            groups.flat_map(|bits| (0..GROUP).map(move |bit| if bits >> bit & 1 == 1 { 1.0 } else { -1.0 })).collect()
        });
        Ok(Self { dimensions, flips })
    }

    /// The dimensions of a rotated vector, which fill whole groups.
    pub fn width(&self) -> usize {
        self.dimensions.next_multiple_of(GROUP)
    }

    /// Appends the direction of `vector`, scaled to fill the range of a byte.
    pub fn quantize(&self, vector: &[f32], bytes: &mut Vec<i8>) -> Result<(), Error> {
        let rotated = self.rotate(vector)?;
        let scale = f32::from(i8::MAX) / rotated.iter().fold(0.0, |largest, value| value.abs().max(largest));
        bytes.extend(rotated.iter().map(|value| (value * scale).round() as i8));
        Ok(())
    }

    pub fn query(&self, vector: &[f32]) -> Result<Query, Error> {
        let unit = self.rotate(vector)?;
        let integers = unit.iter().map(|value| (value * f32::from(i16::MAX)).round() as i16).collect();
        Ok(Query { unit, integers })
    }

    /// The result has length 1.
    fn rotate(&self, vector: &[f32]) -> Result<Vec<f32>, Error> {
        if vector.len() != self.dimensions {
            return Err(Error::WrongDimensions { found: vector.len(), expected: self.dimensions });
        }
        let length = vector.iter().map(|&value| f64::from(value).powi(2)).sum::<f64>().sqrt();
        if !length.is_normal() {
            return Err(Error::NoDirection);
        }
        // Each round's transform lengthens the vector by the root of its size.
        let scale = 1.0 / (length * (GROUP as f64).sqrt().powi(ROUNDS as i32));
        let mut values: Vec<f32> = vector.iter().map(|&value| (f64::from(value) * scale) as f32).collect();
        values.resize(self.width(), 0.0);
        let groups = self.width() / GROUP;
        for flips in &self.flips {
            let flipped: Vec<f32> = values.iter().zip(flips).map(|(value, flip)| value * flip).collect();
            for (group, block) in flipped.as_chunks::<GROUP>().0.iter().enumerate() {
                // Dealt out like cards, so that the next round mixes the groups.
                for (bit, value) in hadamard(*block).into_iter().enumerate() {
                    values[bit * groups + group] = value;
                }
            }
        }
        Ok(values)
    }
}

fn hadamard(mut values: [f32; GROUP]) -> [f32; GROUP] {
    for _ in 0..GROUP.ilog2() {
        let before = values;
        for pair in 0..GROUP / 2 {
            values[pair] = before[2 * pair] + before[2 * pair + 1];
            values[pair + GROUP / 2] = before[2 * pair] - before[2 * pair + 1];
        }
    }
    values
}

/// A rotated query.
pub struct Query {
    pub unit: Vec<f32>,
    integers: Vec<i16>,
}

impl Query {
    /// `scale` is the vector's [`unit_scale`].
    #[inline(always)]
    pub fn cosine(&self, vector: &[i8], scale: f32) -> f32 {
        // At most the product of the two lengths, 32,767 and 127 * 64, so it cannot overflow.
        let mut product = 0;
        for (&ours, &theirs) in self.integers.iter().zip(vector) {
            product += i32::from(ours) * i32::from(theirs);
        }
        (product as f32 * scale / f32::from(i16::MAX)).clamp(-1.0, 1.0)
    }
}

/// What brings `vector` to length 1.
pub fn unit_scale(vector: &[i8]) -> f32 {
    1.0 / (vector.iter().map(|&value| i32::from(value).pow(2)).sum::<i32>() as f32).sqrt()
}
