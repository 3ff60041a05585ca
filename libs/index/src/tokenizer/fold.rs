//! Which characters make up a word outside ASCII, and their plain forms.

use icu_normalizer::DecomposingNormalizerBorrowed;
use icu_properties::CodePointMapData;
use icu_properties::props::{GeneralCategory, GeneralCategoryGroup};

use super::unspaced::Script;

fn is_in(group: GeneralCategoryGroup, character: char) -> bool {
    group.contains(CodePointMapData::<GeneralCategory>::new().get(character))
}

pub fn starts_word(character: char) -> bool {
    // Unicode files the Thai and Lao signs for "again" and "and so on" under letters.
    let is_sign = matches!(character, 'ๆ' | 'ฯ' | 'ໆ' | 'ຯ');
    !is_sign && is_in(GeneralCategoryGroup::Letter.union(GeneralCategoryGroup::Number), character)
}

pub fn continues_word(character: char) -> bool {
    if character.is_ascii() {
        return super::word::is_word_byte(character as u8);
    }
    Script::of(character).is_none()
        && (starts_word(character) || is_in(GeneralCategoryGroup::Mark, character) || is_ignored(character))
}

/// Soft hyphens, joiners, variation selectors, keycaps, and the optional vowels of Hebrew and Arabic.
fn is_ignored(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{200c}' | '\u{200d}' | '\u{fe00}'..='\u{fe0f}' | '\u{20e3}')
        || matches!(character, '\u{5b0}'..='\u{5bd}' | '\u{640}' | '\u{64b}'..='\u{652}')
}

/// The zeros of Arabic, Persian, Devanagari, Thai, Lao, Burmese and Khmer.
const ZEROS: [u32; 7] = [0x660, 0x6f0, 0x966, 0xe50, 0xed0, 0x1040, 0x17e0];

/// Folds width, digits, Latin and Greek accents, and case. ASCII keeps its case, which marks an identifier's parts.
pub fn fold(word: &str, folded: &mut String) {
    folded.clear();
    for character in DecomposingNormalizerBorrowed::new_nfkd().normalize_iter(word.chars()) {
        if character.is_ascii() {
            folded.push(character);
            continue;
        }
        // In Cyrillic a mark makes another letter: й is not и.
        let is_accent = ('\u{300}'..='\u{36f}').contains(&character) && folded.ends_with(|base| base < '\u{400}');
        if is_accent || is_ignored(character) {
            continue;
        }
        if let Some(digit) = ZEROS.iter().find_map(|zero| char::from_digit((character as u32).checked_sub(*zero)?, 10))
        {
            folded.push(digit);
            continue;
        }
        for lower in character.to_lowercase() {
            match lower {
                'ß' => folded.push_str("ss"),
                'æ' => folded.push_str("ae"),
                'œ' => folded.push_str("oe"),
                'ø' => folded.push('o'),
                'đ' => folded.push('d'),
                'ł' => folded.push('l'),
                'ı' => folded.push('i'),
                'ς' => folded.push('σ'),
                other => folded.push(other),
            }
        }
    }
}
