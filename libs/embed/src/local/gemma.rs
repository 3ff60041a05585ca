//! EmbeddingGemma: a Gemma 3 that attends in both directions, then mean pooling and two dense layers. It runs in f32,
//! as its activations overflow f16.

use std::path::Path;

use anyhow::ensure;
use candle_core::{DType, Device, Module, Tensor};
use candle_nn::RmsNorm;
use candle_nn::rotary_emb::rope_thd;
use serde::Deserialize;

use super::attention::Attention;
use super::matrix::Matrix;
use super::model::{Batch, read_json};
use super::ops;
use super::weights::{Weights, WordTable};

#[derive(Deserialize)]
struct Config {
    use_bidirectional_attention: bool,
    hidden_activation: String,
    hidden_size: usize,
    layer_types: Vec<Span>,
    num_attention_heads: usize,
    num_key_value_heads: usize,
    head_dim: usize,
    query_pre_attn_scalar: f32,
    sliding_window: usize,
    rms_norm_eps: f64,
    rope_theta: f32,
    rope_local_base_freq: f32,
    rope_scaling: Option<serde_json::Value>,
    #[serde(default)]
    attention_bias: bool,
}

#[derive(Clone, Copy, Deserialize)]
enum Span {
    #[serde(rename = "sliding_attention")]
    Sliding,
    #[serde(rename = "full_attention")]
    Full,
}

pub struct Gemma {
    config: Config,
    words: WordTable,
    layers: Vec<Layer>,
    norm: RmsNorm,
    dense: [Matrix; 2],
}

struct Layer {
    span: Span,
    before_attention: RmsNorm,
    query: Matrix,
    query_norm: RmsNorm,
    key: Matrix,
    key_norm: RmsNorm,
    value: Matrix,
    attention_output: Matrix,
    after_attention: RmsNorm,
    before_feed_forward: RmsNorm,
    gate: Matrix,
    up: Matrix,
    down: Matrix,
    after_feed_forward: RmsNorm,
}

/// The rotary position embedding of each token of a batch.
struct Rotation {
    cos: Tensor,
    sin: Tensor,
}

impl Gemma {
    pub fn load(folder: &Path) -> anyhow::Result<Self> {
        let config: Config = read_json(folder, "config.json")?;
        ensure!(
            config.use_bidirectional_attention
                && config.hidden_activation == "gelu_pytorch_tanh"
                && config.rope_scaling.is_none()
                && !config.attention_bias,
            "config.json is of a Gemma, but not of EmbeddingGemma"
        );
        let weights = Weights::open(folder, "model.safetensors")?;
        // Gemma stores how far each scale is from one.
        let norm = |name: &str| -> anyhow::Result<RmsNorm> {
            Ok(RmsNorm::new((weights.tensor(&format!("{name}.weight"))? + 1.0)?, config.rms_norm_eps))
        };
        let layer = |(index, &span): (usize, &Span)| -> anyhow::Result<Layer> {
            let norm = |name: &str| norm(&format!("layers.{index}.{name}"));
            let linear = |name: &str| weights.linear(&[format!("layers.{index}.{name}")]);
            Ok(Layer {
                span,
                before_attention: norm("input_layernorm")?,
                query: linear("self_attn.q_proj")?,
                query_norm: norm("self_attn.q_norm")?,
                key: linear("self_attn.k_proj")?,
                key_norm: norm("self_attn.k_norm")?,
                value: linear("self_attn.v_proj")?,
                attention_output: linear("self_attn.o_proj")?,
                after_attention: norm("post_attention_layernorm")?,
                before_feed_forward: norm("pre_feedforward_layernorm")?,
                gate: linear("mlp.gate_proj")?,
                up: linear("mlp.up_proj")?,
                down: linear("mlp.down_proj")?,
                after_feed_forward: norm("post_feedforward_layernorm")?,
            })
        };
        let dense = |name: &str| Weights::open(folder, name)?.linear(&["linear".to_owned()]);
        Ok(Self {
            words: weights.word_table("embed_tokens.weight")?,
            layers: config.layer_types.iter().enumerate().map(layer).collect::<anyhow::Result<_>>()?,
            norm: norm("norm")?,
            dense: [dense("2_Dense/model.safetensors")?, dense("3_Dense/model.safetensors")?],
            config,
        })
    }

    /// A row for each text.
    pub fn encode(&self, batch: &Batch) -> anyhow::Result<Tensor> {
        let config = &self.config;
        let near = Rotation::new(batch, config.rope_local_base_freq, config.head_dim)?;
        let far = Rotation::new(batch, config.rope_theta, config.head_dim)?;
        let mut tokens = (self.words.rows(&batch.ids)? * (config.hidden_size as f64).sqrt())?;
        for layer in &self.layers {
            let (rotation, reach) = match layer.span {
                // The window is centred on the token.
                Span::Sliding => (&near, Some(config.sliding_window / 2)),
                Span::Full => (&far, None),
            };
            let attention = Attention {
                heads: config.num_attention_heads,
                key_heads: config.num_key_value_heads,
                head_width: config.head_dim,
                scale: config.query_pre_attn_scalar.sqrt().recip(),
                reach,
            };
            let input = layer.before_attention.forward(&tokens)?;
            let queries = rotation.of_each_head(&layer.query.apply(&input)?, &layer.query_norm)?;
            let keys = rotation.of_each_head(&layer.key.apply(&input)?, &layer.key_norm)?;
            let projected = Tensor::cat(&[queries, keys, layer.value.apply(&input)?], 1)?;
            let attended = layer.attention_output.apply(&attention.apply(&projected, &batch.lengths)?)?;
            tokens = (tokens + layer.after_attention.forward(&attended)?)?;

            let input = layer.before_feed_forward.forward(&tokens)?;
            let gated = layer.gate.apply(&input)?;
            ops::gate(&gated, &layer.up.apply(&input)?)?;
            tokens = (tokens + layer.after_feed_forward.forward(&layer.down.apply(&gated)?)?)?;
        }
        let pooled = batch.mean_of_each_text(&self.norm.forward(&tokens)?)?;
        Ok(self.dense[1].apply(&self.dense[0].apply(&pooled)?)?)
    }
}

impl Rotation {
    fn new(batch: &Batch, base: f32, head_width: usize) -> candle_core::Result<Self> {
        let frequencies = (0..head_width).step_by(2).map(|index| base.powf(index as f32 / head_width as f32).recip());
        let frequencies = Tensor::from_iter(frequencies, &Device::Cpu)?.unsqueeze(0)?;
        let angles = batch.positions()?.to_dtype(DType::F32)?.unsqueeze(1)?.broadcast_mul(&frequencies)?;
        Ok(Self { cos: angles.cos()?, sin: angles.sin()? })
    }

    /// Normalises each head, then rotates it.
    fn of_each_head(&self, tokens: &Tensor, norm: &RmsNorm) -> candle_core::Result<Tensor> {
        let heads = tokens.reshape((1, tokens.dim(0)?, (), 2 * self.cos.dim(1)?))?;
        rope_thd(&norm.forward(&heads)?, &self.cos, &self.sin)?.reshape(tokens.shape())
    }
}
