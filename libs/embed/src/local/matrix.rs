//! Matrix products on one core. candle's own rearranges the weights for every product, and on Linux reads
//! `/proc/cpuinfo` each time; for a query that takes longer than the arithmetic.

use std::array;

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Tensor, bail};
use pulp::{Arch, Simd, WithSimd, bytemuck};

use super::ops;

/// A tile is this many rows of two vectors, which leaves it in registers even where there are only sixteen.
pub const TILE_ROWS: usize = 6;
/// Two of the widest vectors.
const PANEL_COLUMNS: usize = 32;
/// This many rows of input stay in the cache while all the panels pass.
const CACHED_ROWS: usize = 16 * TILE_ROWS;

/// Aligned, so that no load spans two cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct PanelRow([f32; PANEL_COLUMNS]);

/// The right-hand side of a product, stored as panels of columns in the order in which they are read.
pub struct Matrix {
    panels: Vec<PanelRow>,
    rows: usize,
    columns: usize,
}

impl Matrix {
    /// Neither size may be zero.
    pub fn zeros(rows: usize, columns: usize) -> Self {
        Self { panels: vec![PanelRow([0.0; PANEL_COLUMNS]); rows * columns.div_ceil(PANEL_COLUMNS)], rows, columns }
    }

    /// From a linear layer's weights, which have a row for each output.
    pub fn transposing(weights: &Tensor) -> Result<Self> {
        let (outputs, inputs) = weights.dims2()?;
        if outputs == 0 || inputs == 0 {
            bail!("a layer has no weights");
        }
        let mut matrix = Self::zeros(inputs, outputs);
        for (column, values) in weights.flatten_all()?.to_vec1()?.chunks_exact(inputs).enumerate() {
            matrix.set_column(column, values);
        }
        Ok(matrix)
    }

    #[inline(always)]
    pub fn set_column(&mut self, column: usize, values: &[f32]) {
        for (row, &value) in self.panels[column / PANEL_COLUMNS * self.rows..][..self.rows].iter_mut().zip(values) {
            row.0[column % PANEL_COLUMNS] = value;
        }
    }

    #[inline(always)]
    pub fn set_row(&mut self, row: usize, values: &[f32]) {
        for (panel, values) in values.chunks(PANEL_COLUMNS).enumerate() {
            self.panels[panel * self.rows + row].0[..values.len()].copy_from_slice(values);
        }
    }

    /// `input × self`
    pub fn apply(&self, input: &Tensor) -> Result<Tensor> {
        if input.dims2()?.1 != self.rows {
            bail!("rows of shape {:?} meet a layer of {} inputs", input.shape(), self.rows);
        }
        input.apply_op1_no_bwd(self)
    }

    /// `product = left × self` for `count` rows. Each stride is the distance from a row to the next.
    #[inline(always)]
    pub fn multiply<S: Simd>(
        &self,
        simd: S,
        count: usize,
        (left, left_stride): (&[f32], usize),
        (product, product_stride): (&mut [f32], usize),
    ) {
        let tile_columns = 2 * S::F32_LANES;
        for cached in (0..count).step_by(CACHED_ROWS) {
            for column in (0..self.columns).step_by(tile_columns) {
                let panel = &self.panels[column / PANEL_COLUMNS * self.rows..][..self.rows];
                let width = tile_columns.min(self.columns - column);
                for first in (cached..count.min(cached + CACHED_ROWS)).step_by(TILE_ROWS) {
                    // A short last tile repeats the last row.
                    let rows = array::from_fn(|row| &left[(first + row).min(count - 1) * left_stride..]);
                    let sums = tile(simd, rows, panel, column % PANEL_COLUMNS / tile_columns);
                    for (row, sums) in (first..count).zip(&sums) {
                        let target = &mut product[row * product_stride + column..][..width];
                        match S::as_mut_simd_f32s(target).0 {
                            [low, high] => [*low, *high] = *sums,
                            _ => target.copy_from_slice(&bytemuck::cast_slice(sums)[..width]),
                        }
                    }
                }
            }
        }
    }
}

/// Multiplies some rows by the `pair`th pair of vectors of a panel.
#[inline(always)]
fn tile<S: Simd>(simd: S, mut left: [&[f32]; TILE_ROWS], panel: &[PanelRow], pair: usize) -> [[S::f32s; 2]; TILE_ROWS] {
    // With equal lengths, the compiler drops the bounds checks below.
    for row in &mut left {
        *row = &row[..panel.len()];
    }
    let mut sums = [[simd.splat_f32s(0.0); 2]; TILE_ROWS];
    for (index, right) in panel.iter().enumerate() {
        let [low, high] = S::as_simd_f32s(&right.0).0.as_chunks::<2>().0[pair];
        for (sum, left) in sums.iter_mut().zip(&left) {
            let factor = simd.splat_f32s(left[index]);
            *sum = [simd.mul_add_e_f32s(factor, low, sum[0]), simd.mul_add_e_f32s(factor, high, sum[1])];
        }
    }
    sums
}

impl CustomOp1 for Matrix {
    fn name(&self) -> &'static str {
        "matrix product"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let product = Arch::new().dispatch(Product { left: ops::values(storage, layout)?, right: self });
        Ok((CpuStorage::F32(product), (layout.dims()[0], self.columns).into()))
    }
}

struct Product<'a> {
    left: &'a [f32],
    right: &'a Matrix,
}

impl WithSimd for Product<'_> {
    type Output = Vec<f32>;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Vec<f32> {
        let Matrix { rows, columns, .. } = *self.right;
        let count = self.left.len() / rows;
        let mut product = vec![0.0; count * columns];
        self.right.multiply(simd, count, (self.left, rows), (&mut product, columns));
        product
    }
}

#[cfg(test)]
mod tests {
    use candle_core::Device;

    use super::*;

    /// The models' tests meet only the widest instructions of the machine that runs them.
    #[test]
    fn every_vector_width_matches_candles_product() -> Result<()> {
        let numbers = |rows: usize, columns: usize| {
            let values = (0..rows * columns).map(|index| (index * index % 23) as f32 - 11.0);
            Tensor::from_iter(values, &Device::Cpu)?.reshape((rows, columns))
        };
        for (count, inputs, outputs) in [(1, 1, 1), (7, 5, 33), (103, 40, 64), (12, 9, 27)] {
            let (left, weights) = (numbers(count, inputs)?, numbers(outputs, inputs)?);
            let expected: Vec<f32> = left.matmul(&weights.t()?)?.flatten_all()?.to_vec1()?;
            let (left, right) = (left.flatten_all()?.to_vec1()?, Matrix::transposing(&weights)?);
            let product = || Product { left: &left, right: &right };
            assert_eq!(Arch::new().dispatch(product()), expected);
            assert_eq!(product().with_simd(pulp::Scalar), expected);
            assert_eq!(product().with_simd(pulp::Scalar128b), expected);
            assert_eq!(product().with_simd(pulp::Scalar256b), expected);
        }
        Ok(())
    }
}
