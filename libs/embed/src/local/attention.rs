//! Attention in both directions over texts laid end to end, with the softmax fused in.

use std::ops::Range;

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor, bail};
use pulp::{Arch, Simd, WithSimd, bytemuck};

use super::matrix::{Matrix, TILE_ROWS};
use super::ops;

/// Queries are taken this many at a time, so that their scores stay in the cache.
const QUERY_BLOCK: usize = 8 * TILE_ROWS;
/// Rows of scores are padded to a multiple of the widest vector.
const PADDING: usize = 16;

#[derive(Clone, Copy)]
pub struct Attention {
    pub heads: usize,
    /// Each serves an equal share of the heads.
    pub key_heads: usize,
    pub head_width: usize,
    pub scale: f32,
    /// How many tokens a token sees on each side. `None`: all.
    pub reach: Option<usize>,
}

impl Attention {
    /// Each row of `tokens` holds a token's queries, then its keys, then its values.
    pub fn apply(self, tokens: &Tensor, lengths: &[usize]) -> Result<Tensor> {
        if self.heads == 0 || self.head_width == 0 || !self.heads.is_multiple_of(self.key_heads) {
            bail!("config.json has an impossible number of attention heads");
        }
        if tokens.dims2()? != (lengths.iter().sum(), self.input_width()) {
            bail!("the attention weights do not fit config.json");
        }
        tokens.apply_op1_no_bwd(&Op { attention: self, lengths })
    }

    fn input_width(self) -> usize {
        (self.heads + 2 * self.key_heads) * self.head_width
    }

    fn output_width(self) -> usize {
        self.heads * self.head_width
    }

    fn visible(self, token: usize, length: usize) -> Range<usize> {
        self.reach.map_or(0..length, |reach| token.saturating_sub(reach)..length.min(token + reach + 1))
    }

    #[inline(always)]
    fn attend_within_text<S: Simd>(self, simd: S, input: &[f32], output: &mut [f32]) {
        let Self { heads, key_heads, head_width, .. } = self;
        let (input_width, output_width) = (self.input_width(), self.output_width());
        let length = input.len() / input_width;
        let padded_length = length.next_multiple_of(PADDING);
        let (mut keys, mut values) = (Matrix::zeros(head_width, length), Matrix::zeros(length, head_width));
        let mut scores = vec![0.0; QUERY_BLOCK * padded_length];
        let group = heads / key_heads;

        for head in 0..heads {
            if head.is_multiple_of(group) {
                for (token, row) in input.chunks_exact(input_width).enumerate() {
                    keys.set_column(token, &row[(heads + head / group) * head_width..][..head_width]);
                    values.set_row(token, &row[(heads + key_heads + head / group) * head_width..][..head_width]);
                }
            }
            for first in (0..length).step_by(QUERY_BLOCK) {
                let count = QUERY_BLOCK.min(length - first);
                let queries = &input[first * input_width + head * head_width..];
                keys.multiply(simd, count, (queries, input_width), (&mut scores, padded_length));
                for (token, row) in (first..length).zip(scores.chunks_exact_mut(padded_length)) {
                    softmax(simd, row, self.scale, self.visible(token, length));
                }
                let target = &mut output[first * output_width + head * head_width..];
                values.multiply(simd, count, (&scores, padded_length), (target, output_width));
            }
        }
    }
}

/// Scores outside `visible` become zero.
#[inline(always)]
fn softmax<S: Simd>(simd: S, scores: &mut [f32], scale: f32, visible: Range<usize>) {
    scores[..visible.start].fill(f32::NEG_INFINITY);
    scores[visible.end..].fill(f32::NEG_INFINITY);
    let mut highest = simd.splat_f32s(f32::NEG_INFINITY);
    for &vector in S::as_simd_f32s(scores).0 {
        highest = simd.max_f32s(highest, vector);
    }
    let highest = simd.reduce_max_f32s(highest);
    for vector in S::as_mut_simd_f32s(scores).0 {
        for score in bytemuck::cast_slice_mut::<_, f32>(std::slice::from_mut(vector)) {
            let weight = ops::exp((*score - highest) * scale);
            *score = if *score == f32::NEG_INFINITY { 0.0 } else { weight };
        }
    }
    let mut total = simd.splat_f32s(0.0);
    for &vector in S::as_simd_f32s(scores).0 {
        total = simd.add_f32s(total, vector);
    }
    let share = simd.splat_f32s(simd.reduce_sum_f32s(total).recip());
    for vector in S::as_mut_simd_f32s(scores).0 {
        *vector = simd.mul_f32s(*vector, share);
    }
}

struct Op<'a> {
    attention: Attention,
    lengths: &'a [usize],
}

impl CustomOp1 for Op<'_> {
    fn name(&self) -> &'static str {
        "attention"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let output = Arch::new().dispatch(Vectorised { op: self, input: ops::values(storage, layout)? });
        Ok((CpuStorage::F32(output), (layout.dims()[0], self.attention.output_width()).into()))
    }
}

struct Vectorised<'a> {
    op: &'a Op<'a>,
    input: &'a [f32],
}

impl WithSimd for Vectorised<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Op { attention, lengths } = *self.op;
        let (input_width, output_width) = (attention.input_width(), attention.output_width());
        let mut output = vec![0.0; self.input.len() / input_width * output_width];
        let mut first = 0;
        for &length in lengths {
            let input = &self.input[first * input_width..][..length * input_width];
            attention.attend_within_text(simd, input, &mut output[first * output_width..][..length * output_width]);
            first += length;
        }
        output
    }
}
