//! Reads an export in pages, and refuses one that is cut, damaged or too new.

use std::io::{BufRead, BufReader, ErrorKind, Read};

use anyhow::{Context, anyhow, bail, ensure};

use super::format::{FORMAT, Header, Line, RowCounts, TableStart};
use super::tables::PAGE_BYTES;
use crate::store::database::schema;

/// Far above any row, even with every character escaped.
const LONGEST_LINE_BYTES: u64 = 256 << 20;
const NOT_AN_EXPORT: &str = "it is not a file that `relic export` wrote";
const CUT_SHORT: &str = "the file is cut short";

pub enum Part {
    Table(TableStart),
    /// A JSON array of the last table's rows.
    Rows(String),
}

pub struct Reader {
    input: Box<dyn BufRead + Send>,
    line: Vec<u8>,
    line_number: u64,
}

impl Reader {
    pub fn open(file: impl Read + Send + 'static) -> anyhow::Result<(Self, Header)> {
        let mut file = BufReader::new(file);
        // Someone may have unpacked it to look inside.
        let input: Box<dyn BufRead + Send> = match file.fill_buf()? {
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Box::new(BufReader::new(zstd::Decoder::with_buffer(file)?)),
            [b'{', ..] => Box::new(file),
            [] => bail!("the file is empty"),
            _ => bail!(NOT_AN_EXPORT),
        };
        let mut reader = Self { input, line: Vec::new(), line_number: 0 };
        reader.advance()?;
        let Ok(Line::RelicExport(header)) = serde_json::from_slice(&reader.line) else { bail!(NOT_AN_EXPORT) };
        ensure!(
            header.format <= FORMAT && header.schema <= schema::latest(),
            "a newer relic ({}) wrote it, in format {} with schema {}; this one ({}) reads up to format {FORMAT} and \
             schema {}. Upgrade relic",
            header.relic_version,
            header.format,
            header.schema,
            env!("CARGO_PKG_VERSION"),
            schema::latest()
        );
        ensure!(header.schema > 0, NOT_AN_EXPORT);
        Ok((reader, header))
    }

    /// The parts can be trusted only once this has returned the counts.
    pub fn read(mut self, mut take: impl FnMut(Part) -> anyhow::Result<()>) -> anyhow::Result<RowCounts> {
        let (mut counts, mut table, mut page) = (RowCounts::new(), String::new(), String::new());
        let promised = loop {
            ensure!(self.advance()?, CUT_SHORT);
            let damaged = || format!("the file is damaged at line {}", self.line_number);
            let line = match serde_json::from_slice::<Line>(&self.line) {
                Err(error) if error.is_eof() && !self.line.ends_with(b"\n") => bail!(CUT_SHORT),
                line => line.ok().with_context(damaged)?,
            };
            if !page.is_empty() && (page.len() >= PAGE_BYTES || !matches!(line, Line::Row(_))) {
                take(Part::Rows(std::mem::take(&mut page) + "]"))?;
            }
            match line {
                Line::Row(row) => {
                    *counts.get_mut(&table).with_context(damaged)? += 1;
                    page.push(if page.is_empty() { '[' } else { ',' });
                    page.push_str(row.get());
                }
                Line::Table(start) => {
                    table.clone_from(&start.name);
                    ensure!(counts.insert(table.clone(), 0).is_none(), damaged());
                    take(Part::Table(start))?;
                }
                Line::End { rows } => break rows,
                Line::RelicExport(_) => bail!(damaged()),
            }
        };
        // Reading to the end also checks the checksum.
        while self.advance()? {
            ensure!(self.line.trim_ascii().is_empty(), "the file is damaged: it goes on after its last line");
        }
        if let Some(name) = promised.keys().chain(counts.keys()).find(|&name| promised.get(name) != counts.get(name)) {
            bail!("the file is damaged: it does not hold the rows of `{name}` that its last line counts");
        }
        Ok(counts)
    }

    /// Whether there was another line.
    fn advance(&mut self) -> anyhow::Result<bool> {
        self.line.clear();
        self.line_number += 1;
        match self.input.by_ref().take(LONGEST_LINE_BYTES).read_until(b'\n', &mut self.line) {
            Ok(length) => Ok(length > 0),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => bail!(CUT_SHORT),
            Err(error) => Err(anyhow!(error).context("the file is damaged")),
        }
    }
}
