//! Removes terminal escape sequences, so that text is searched as the terminal showed it.

use std::borrow::Cow;

/// Colours vanish, since `grep` puts them inside words. Any other sequence becomes a space.
pub fn strip(text: &str) -> Cow<'_, str> {
    relic_proto::ansi::replace(text, |sequence| match sequence.as_bytes() {
        [_, b'[', .., b'm' | b'K'] => "",
        _ => " ",
    })
}
