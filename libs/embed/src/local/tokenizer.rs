//! Reads a `tokenizer.json`.

use std::ops::Range;
use std::path::Path;

use anyhow::{anyhow, ensure};
use serde::de::DeserializeOwned;
use tokenizers::models::bpe::BPE;
use tokenizers::{
    DecoderWrapper, Encoding, Model, NormalizerWrapper, PostProcessorWrapper, PreTokenizerWrapper, TokenizerImpl,
};

use super::model::read_json;
use super::unigram::Unigram;

/// Naming the model spares the crate from parsing the vocabulary into a JSON tree to learn its kind.
type Pipeline<M> = TokenizerImpl<M, NormalizerWrapper, PreTokenizerWrapper, PostProcessorWrapper, DecoderWrapper>;

pub enum Tokenizer {
    Unigram(Box<Pipeline<Unigram>>),
    Bpe(Box<Pipeline<BPE>>),
}

impl Tokenizer {
    pub fn load_unigram(folder: &Path) -> anyhow::Result<Self> {
        load(folder).map(Self::Unigram)
    }

    pub fn load_bpe(folder: &Path) -> anyhow::Result<Self> {
        load(folder).map(Self::Bpe)
    }

    /// With the opening and closing tokens.
    pub fn ids(&self, text: &str, max_tokens: usize) -> anyhow::Result<Vec<u32>> {
        let mut ids = self.encode(text, true)?.get_ids().to_vec();
        ensure!(ids.len() >= 2, "tokenizer.json adds no opening and closing tokens");
        if ids.len() > max_tokens {
            ids.drain(max_tokens - 1..ids.len() - 1);
        }
        Ok(ids)
    }

    /// The bytes of `text` that each token stands for.
    pub fn ranges(&self, text: &str) -> anyhow::Result<Vec<Range<usize>>> {
        Ok(self.encode(text, false)?.get_offsets().iter().map(|&(start, end)| start..end).collect())
    }

    fn encode(&self, text: &str, add_special_tokens: bool) -> anyhow::Result<Encoding> {
        let encoding = match self {
            Self::Unigram(pipeline) => pipeline.encode(text, add_special_tokens),
            Self::Bpe(pipeline) => pipeline.encode(text, add_special_tokens),
        };
        encoding.map_err(|error| anyhow!(error))
    }
}

fn load<M: Model + DeserializeOwned>(folder: &Path) -> anyhow::Result<Box<Pipeline<M>>> {
    let mut pipeline: Box<Pipeline<M>> = read_json(folder, "tokenizer.json")?;
    pipeline.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;
    Ok(pipeline)
}
