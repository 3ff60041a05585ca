//! Finds the rules' keywords in any letter case.
//!
//! An automaton would wait for a table lookup at every byte. A filter on each place's first four bytes does not, so
//! the automaton runs only at the few places that pass it.

use std::sync::LazyLock;

use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::{Anchored, StartKind};

use crate::rules::{self, Rule};
use crate::text::at;

const FILTER_BITS: u32 = 14;

pub(crate) struct Keyword {
    pub text: &'static str,
    pub rule: &'static Rule,
    /// The rule's place in [`rules::all`].
    pub rank: usize,
}

pub(crate) struct Keywords {
    /// By the hash of three bytes: a bit for each fourth byte that may follow them in a keyword.
    filter: Box<[u32; 1 << FILTER_BITS]>,
    automaton: DFA,
    keywords: Vec<Keyword>,
}

pub(crate) static KEYWORDS: LazyLock<Keywords> = LazyLock::new(|| {
    let of_rule =
        |(rank, rule): (usize, &'static Rule)| rule.keywords.iter().map(move |&text| Keyword { text, rule, rank });
    let keywords: Vec<_> = rules::all().enumerate().flat_map(of_rule).collect();
    let mut filter = Box::new([0; 1 << FILTER_BITS]);
    for Keyword { text, .. } in &keywords {
        assert!(text.len() >= 3, "the keyword `{text}` is too short for the filter");
        let (slot, bit) = slot_and_bit(padded(text.as_bytes()));
        filter[slot] |= if text.len() == 3 { u32::MAX } else { bit };
    }
    let automaton = DFA::builder()
        .ascii_case_insensitive(true)
        .start_kind(StartKind::Anchored)
        .prefilter(false)
        .build(keywords.iter().map(|keyword| keyword.text))
        .expect("a few hundred short keywords fit an automaton");
    Keywords { filter, automaton, keywords }
});

fn padded(text: &[u8]) -> [u8; 4] {
    std::array::from_fn(|index| at(text, index))
}

/// The same for either letter case. The product's low 24 bits, which give the slot, depend on three bytes only.
fn slot_and_bit(bytes: [u8; 4]) -> (usize, u32) {
    let product = (u32::from_le_bytes(bytes) | 0x2020_2020).wrapping_mul(0x9e37_79b1);
    (((product & 0x00ff_ffff) >> (24 - FILTER_BITS)) as usize, 1 << (product >> 24 & 31))
}

impl Keywords {
    /// Gives `each` every keyword and its start, in the order of their starts.
    pub(crate) fn for_each(&self, text: &[u8], mut each: impl FnMut(usize, &Keyword)) {
        for (start, &bytes) in text.array_windows().enumerate() {
            let (slot, bit) = slot_and_bit(bytes);
            if self.filter[slot] & bit != 0 {
                self.starting_at(text, start, &mut each);
            }
        }
        if let Some(last) = text.len().checked_sub(3) {
            self.starting_at(text, last, &mut each);
        }
    }

    #[inline(never)]
    fn starting_at(&self, text: &[u8], start: usize, each: &mut impl FnMut(usize, &Keyword)) {
        let automaton = &self.automaton;
        let mut state = automaton.start_state(Anchored::Yes).expect("it was built for anchored searches");
        for (&byte, length) in text[start..].iter().zip(1..) {
            state = automaton.next_state(Anchored::Yes, state, byte);
            if automaton.is_dead(state) {
                return;
            }
            if automaton.is_match(state) {
                let matched = (0..automaton.match_len(state)).map(|index| automaton.match_pattern(state, index));
                // A state also lists the keywords that end here but began later.
                let keywords = matched.map(|pattern| &self.keywords[pattern.as_usize()]);
                keywords.filter(|keyword| keyword.text.len() == length).for_each(|keyword| each(start, keyword));
            }
        }
    }
}
