//! SentencePiece's unigram model. It gives the same tokens as the `tokenizers` crate's, whose trie has a hash map for
//! each node and takes more memory than all of MiniLM's layers.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tokenizers::models::unigram::UnigramTrainer;
use tokenizers::{Model, Token};

/// How much worse than the rarest piece an unknown character scores.
const UNKNOWN_PENALTY: f64 = 10.0;

#[derive(Deserialize)]
#[serde(try_from = "Stored")]
pub struct Unigram {
    pieces: HashMap<Box<str>, Piece>,
    longest_piece_chars: usize,
    unknown: Piece,
}

#[derive(Deserialize)]
struct Stored {
    unk_id: u32,
    vocab: Vec<(Box<str>, f64)>,
    #[serde(default)]
    byte_fallback: bool,
}

#[derive(Clone, Copy)]
struct Piece {
    id: u32,
    score: f64,
}

/// The last piece of the best way to spell the text up to some byte.
#[derive(Clone, Copy)]
struct Step {
    start: usize,
    id: u32,
    total_score: f64,
}

impl TryFrom<Stored> for Unigram {
    type Error = &'static str;

    fn try_from(Stored { unk_id, vocab, byte_fallback }: Stored) -> Result<Self, Self::Error> {
        if byte_fallback {
            return Err("byte_fallback is not supported");
        }
        let lowest_score = vocab.iter().map(|(_, score)| *score).fold(f64::INFINITY, f64::min);
        Ok(Self {
            longest_piece_chars: vocab.iter().map(|(text, _)| text.chars().count()).max().ok_or("vocab is empty")?,
            unknown: Piece { id: unk_id, score: lowest_score - UNKNOWN_PENALTY },
            pieces: vocab.into_iter().zip(0..).map(|((text, score), id)| (text, Piece { id, score })).collect(),
        })
    }
}

impl Unigram {
    /// Viterbi's algorithm. The result is indexed by the byte where a step ends.
    fn best_steps(&self, text: &str) -> Vec<Step> {
        let mut best = vec![Step { start: 0, id: self.unknown.id, total_score: f64::NEG_INFINITY }; text.len() + 1];
        best[0].total_score = 0.0;
        for (start, _) in text.char_indices() {
            for (offset, character) in text[start..].char_indices().take(self.longest_piece_chars) {
                let end = start + offset + character.len_utf8();
                let fallback = (offset == 0).then_some(&self.unknown);
                let Some(piece) = self.pieces.get(&text[start..end]).or(fallback) else { continue };
                let total_score = best[start].total_score + piece.score;
                if total_score > best[end].total_score {
                    best[end] = Step { start, id: piece.id, total_score };
                }
            }
        }
        best
    }
}

impl Model for Unigram {
    type Trainer = UnigramTrainer;

    fn tokenize(&self, text: &str) -> tokenizers::Result<Vec<Token>> {
        let best = self.best_steps(text);
        let mut tokens = Vec::new();
        let mut end = text.len();
        while end > 0 {
            let Step { mut start, id, .. } = best[end];
            // A run of unknown characters is one token.
            while id == self.unknown.id && start > 0 && best[start].id == id {
                start = best[start].start;
            }
            tokens.push(Token::new(id, text[start..end].to_owned(), (start, end)));
            end = start;
        }
        tokens.reverse();
        Ok(tokens)
    }

    fn token_to_id(&self, token: &str) -> Option<u32> {
        self.pieces.get(token).map(|piece| piece.id)
    }

    fn id_to_token(&self, id: u32) -> Option<String> {
        self.pieces.iter().find(|(_, piece)| piece.id == id).map(|(text, _)| text.to_string())
    }

    fn get_vocab(&self) -> HashMap<String, u32> {
        self.pieces.iter().map(|(text, piece)| (text.to_string(), piece.id)).collect()
    }

    fn get_vocab_size(&self) -> usize {
        self.pieces.len()
    }

    fn save(&self, _folder: &Path, _prefix: Option<&str>) -> tokenizers::Result<Vec<PathBuf>> {
        Err("this model is read-only".into())
    }

    fn get_trainer(&self) -> UnigramTrainer {
        UnigramTrainer::default()
    }
}
