//! From texts to vectors, on the calling thread.

use std::path::Path;

use anyhow::Context;
use candle_core::{Device, Tensor};
use serde::de::DeserializeOwned;

use super::bert::Bert;
use super::catalog::{Architecture, Spec};
use super::gemma::Gemma;
use super::tokenizer::Tokenizer;
use crate::{Refused, Vector, to_unit_length};

pub struct Model {
    pub tokenizer: Tokenizer,
    encoder: Encoder,
    max_tokens: usize,
}

enum Encoder {
    Bert(Bert),
    Gemma(Gemma),
}

/// Texts laid end to end, a token a row, so that no work goes on padding.
#[derive(Default)]
pub struct Batch {
    pub ids: Vec<u32>,
    pub lengths: Vec<usize>,
}

impl Model {
    pub fn load(spec: &Spec, folder: &Path) -> anyhow::Result<Self> {
        let (encoder, tokenizer) = match spec.architecture {
            Architecture::Bert => (Encoder::Bert(Bert::load(folder)?), Tokenizer::load_unigram(folder)?),
            Architecture::Gemma => (Encoder::Gemma(Gemma::load(folder)?), Tokenizer::load_bpe(folder)?),
        };
        Ok(Self { tokenizer, encoder, max_tokens: spec.max_tokens })
    }

    pub fn embed(&self, texts: &[String]) -> anyhow::Result<Vec<Result<Vector, Refused>>> {
        let mut batch = Batch::default();
        for text in texts {
            let ids = self.tokenizer.ids(text.trim(), self.max_tokens)?;
            batch.lengths.push(ids.len());
            batch.ids.extend(ids);
        }
        let vectors = match &self.encoder {
            Encoder::Bert(bert) => bert.encode(&batch)?,
            Encoder::Gemma(gemma) => gemma.encode(&batch)?,
        };
        Ok(vectors.to_vec2()?.into_iter().map(to_unit_length).collect())
    }
}

impl Batch {
    /// Each token's place in its own text.
    pub fn positions(&self) -> candle_core::Result<Tensor> {
        Tensor::from_iter(self.lengths.iter().flat_map(|&length| 0..length as u32), &Device::Cpu)
    }

    /// From a row a token to a row a text.
    pub fn mean_of_each_text(&self, tokens: &Tensor) -> candle_core::Result<Tensor> {
        let width = tokens.dim(1)?;
        let values = tokens.flatten_all()?.to_vec1::<f32>()?;
        let mut rows = values.chunks_exact(width);
        let mut means = vec![0.0; self.lengths.len() * width];
        for (mean, &length) in means.chunks_exact_mut(width).zip(&self.lengths) {
            for row in rows.by_ref().take(length) {
                mean.iter_mut().zip(row).for_each(|(mean, value)| *mean += value / length as f32);
            }
        }
        Tensor::from_vec(means, (self.lengths.len(), width), &Device::Cpu)
    }
}

pub fn read_json<T: DeserializeOwned>(folder: &Path, name: &str) -> anyhow::Result<T> {
    let text = std::fs::read_to_string(folder.join(name)).with_context(|| name.to_owned())?;
    serde_json::from_str(&text).with_context(|| format!("{name} is not this model's"))
}
