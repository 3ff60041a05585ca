//! Feeds our tokens to tantivy.

use tantivy::tokenizer as api;

use super::{Token, Tokenizer, Tokens, Wanted};

#[derive(Clone)]
pub struct FieldTokenizer {
    wanted: Wanted,
    tokenizer: Tokenizer,
    current: api::Token,
}

impl FieldTokenizer {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, tokenizer: Tokenizer::default(), current: api::Token::default() }
    }
}

impl api::Tokenizer for FieldTokenizer {
    type TokenStream<'a> = Stream<'a>;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> Stream<'a> {
        let tokens = self.tokenizer.tokenize(text, self.wanted);
        Stream { tokens, rest: tokens.tokens.iter(), current: &mut self.current }
    }
}

pub struct Stream<'a> {
    tokens: &'a Tokens,
    rest: std::slice::Iter<'a, Token>,
    current: &'a mut api::Token,
}

impl api::TokenStream for Stream<'_> {
    fn advance(&mut self) -> bool {
        let Some(token) = self.rest.next() else { return false };
        self.current.text.clear();
        self.current.text.push_str(self.tokens.term(token));
        self.current.position = token.position as usize;
        true
    }

    fn token(&self) -> &api::Token {
        self.current
    }

    fn token_mut(&mut self) -> &mut api::Token {
        self.current
    }
}
