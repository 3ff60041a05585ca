//! How an editor saved a file, so that it can be saved the same way again.

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE};
use relic_memory::ReadError;

#[derive(Debug, Clone, Copy)]
pub struct Encoding {
    /// The encoding that the file's byte-order mark names, if it has one.
    marked: Option<&'static encoding_rs::Encoding>,
    /// Lines end in a lone `\r`, as on the classic Mac OS.
    ends_lines_with_cr: bool,
}

impl Encoding {
    /// The returned text keeps any `\r\n`.
    pub fn read(bytes: &[u8]) -> Result<(Self, String), ReadError> {
        let (plain, text) = (relic_memory::decode(bytes)?, UTF_8.decode(bytes).0);
        let marked = encoding_rs::Encoding::for_bom(bytes).map(|(encoding, _)| encoding);
        let ends_lines_with_cr = text.contains('\r') && !text.contains('\n');
        Ok((Self { marked, ends_lines_with_cr }, if ends_lines_with_cr { plain } else { text.into_owned() }))
    }

    pub fn write(self, text: &str) -> Vec<u8> {
        let mark = if self.marked.is_some() { "\u{feff}" } else { "" };
        let text = mark.to_owned() + &text.replace('\n', if self.ends_lines_with_cr { "\r" } else { "\n" });
        // encoding_rs has no encoder for UTF-16.
        match self.marked {
            Some(encoding) if encoding == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Some(encoding) if encoding == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => text.into_bytes(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_written_as_it_was_read() {
        for text in ["# ก\n🦀\n", "\u{feff}# ก\r\n🦀", "# ก\r🦀\r"] {
            let marked = format!("\u{feff}{}", text.trim_start_matches('\u{feff}'));
            let wide = |unit: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(unit).collect();
            for bytes in [text.as_bytes().to_vec(), wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
                let (encoding, read) = Encoding::read(&bytes).unwrap();
                assert_eq!(read.lines().collect::<Vec<_>>(), ["# ก", "🦀"]);
                assert_eq!(encoding.write(&read), bytes);
            }
        }
    }
}
