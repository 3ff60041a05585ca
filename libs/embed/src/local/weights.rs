//! Reads tensors from a safetensors file, each only when asked.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, bail, ensure};
use candle_core::{DType, Device, Tensor};
use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::matrix::Matrix;

const MAX_HEADER_BYTES: u64 = 16 << 20;

pub struct Weights {
    file: File,
    header: Metadata,
    data_start: u64,
}

/// The table of word vectors, which is most of a model. Rows are read as needed, so only the page cache holds them.
pub struct WordTable {
    file: File,
    place: Place,
}

struct Place {
    offset: u64,
    dtype: DType,
    shape: Vec<usize>,
}

impl Weights {
    pub fn open(folder: &Path, name: &str) -> anyhow::Result<Self> {
        Self::read_header(&folder.join(name)).with_context(|| format!("{name} is damaged"))
    }

    fn read_header(path: &Path) -> anyhow::Result<Self> {
        let file = File::open(path)?;
        let mut length = [0; 8];
        file.read_exact_at(&mut length, 0)?;
        let length = u64::from_le_bytes(length);
        ensure!(length <= MAX_HEADER_BYTES, "it is not a safetensors file; is it a Git LFS pointer?");
        let mut header = vec![0; length as usize];
        file.read_exact_at(&mut header, 8)?;
        let header: Metadata = serde_json::from_slice(&header)?;
        let data_start = 8 + length;
        ensure!(file.metadata()?.len() - data_start >= header.data_len() as u64, "it is cut short");
        Ok(Self { file, header, data_start })
    }

    pub fn tensor(&self, name: &str) -> anyhow::Result<Tensor> {
        let Place { offset, dtype, shape } = self.place(name)?;
        let mut bytes = vec![0; shape.iter().product::<usize>() * dtype.size_in_bytes()];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &shape, &Device::Cpu)?.to_dtype(DType::F32)?)
    }

    /// The weights of linear layers that share their input, side by side.
    pub fn linear(&self, layers: &[String]) -> anyhow::Result<Matrix> {
        Ok(Matrix::transposing(&self.joined(layers, "weight")?)?)
    }

    /// The same part of several layers, end to end.
    pub fn joined(&self, layers: &[String], part: &str) -> anyhow::Result<Tensor> {
        let parts: anyhow::Result<Vec<_>> =
            layers.iter().map(|layer| self.tensor(&format!("{layer}.{part}"))).collect();
        Ok(Tensor::cat(&parts?, 0)?)
    }

    pub fn word_table(&self, name: &str) -> anyhow::Result<WordTable> {
        let place = self.place(name)?;
        ensure!(place.shape.len() == 2 && place.shape[1] > 0, "{name} is not a table");
        Ok(WordTable { file: self.file.try_clone()?, place })
    }

    fn place(&self, name: &str) -> anyhow::Result<Place> {
        let info = self.header.info(name).with_context(|| format!("the weights lack {name}"))?;
        let dtype = match info.dtype {
            Dtype::F32 => DType::F32,
            Dtype::F16 => DType::F16,
            Dtype::BF16 => DType::BF16,
            other => bail!("{name} is {other:?}, not F32, F16 or BF16"),
        };
        Ok(Place { offset: self.data_start + info.data_offsets.0 as u64, dtype, shape: info.shape.clone() })
    }
}

impl WordTable {
    pub fn rows(&self, ids: &[u32]) -> anyhow::Result<Tensor> {
        let Place { offset, dtype, ref shape } = self.place;
        let row_bytes = shape[1] * dtype.size_in_bytes();
        let mut bytes = vec![0; ids.len() * row_bytes];
        for (row, &id) in bytes.chunks_exact_mut(row_bytes).zip(ids) {
            ensure!((id as usize) < shape[0], "tokenizer.json has more tokens than the weights have");
            self.file
                .read_exact_at(row, offset + u64::from(id) * row_bytes as u64)
                .context("cannot read the weights")?;
        }
        Ok(Tensor::from_raw_buffer(&bytes, dtype, &[ids.len(), shape[1]], &Device::Cpu)?.to_dtype(DType::F32)?)
    }
}
