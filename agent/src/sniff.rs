//! Reads a file that the user named, whichever harness wrote it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, ensure};
use relic_harness::{Layout, Source};
use relic_proto::sync::Chunk;

use crate::input::Input;
use crate::outgoing::Outgoing;
use crate::project::Projects;
use crate::scan::Scan;
use crate::transcript::{CHUNK_BYTES, Reading, Transcript};
use crate::{AgentConfig, Roots, databases};

const SNIFFED_BYTES: u64 = 1 << 20;

/// Gives `each` the chunks that a first push of `path` would send. The file may lie anywhere and have any name.
/// Returns how many lines of each type it holds.
pub fn extract_file(
    path: &Path,
    config: &AgentConfig,
    mut each: impl FnMut(Chunk) -> anyhow::Result<()>,
) -> anyhow::Result<BTreeMap<String, u64>> {
    let cannot_read = || format!("cannot read {}", path.display());
    let (mut line_types, mut scan) = (BTreeMap::new(), Scan::default());
    let Some(file) = identify(path, &config.roots).with_context(cannot_read)? else { return Ok(line_types) };
    if let Some(index) = &file.adapter.profile().title_index
        && let Some(root) = file.path.ancestors().find(|folder| folder.join(index.file).is_file())
    {
        scan.read_titles(file.adapter, root);
    }
    let mut reading = Reading {
        outgoing: Outgoing::new(config)?,
        judge: None,
        projects: Projects::on_this_disk(),
        titles: scan.titles,
        chunk_bytes: CHUNK_BYTES,
        hub_regroups: false,
    };
    let sources = if file.layout == Layout::Database { databases::sessions(&file) } else { Ok(vec![file]) };
    for source in sources.with_context(cannot_read)? {
        let mut transcript = Transcript::open(&source, None, &reading).with_context(cannot_read)?;
        transcript.line_types = line_types;
        while let Some(piece) = transcript.next_piece(&mut reading).with_context(cannot_read)? {
            each(piece.chunk)?;
        }
        line_types = transcript.line_types;
    }
    Ok(line_types)
}

/// Finds the harness and layout of a file. `None` for an empty file, which harnesses do leave behind.
pub fn identify(path: &Path, roots: &Roots) -> anyhow::Result<Option<Source>> {
    let (metadata, path) = (path.metadata()?, std::path::absolute(path)?);
    ensure!(metadata.is_file(), "it is not a regular file");
    let mut head = Vec::new();
    let is_packed = path.extension().is_some_and(|extension| extension == "zst");
    Input::open(&path, is_packed)?.take(SNIFFED_BYTES).read_to_end(&mut head)?;
    if head.is_empty() {
        return Ok(None);
    }
    // Harnesses borrow each other's formats, so the one in whose folder the file lies is asked first.
    let owners = roots.iter().filter(|(_, root)| path.starts_with(root)).map(|(adapter, _)| adapter);
    let mut adapters = owners.chain(relic_harness::ALL.iter().rev().copied());
    let (adapter, layout) = adapters.find_map(|adapter| Some((adapter, adapter.sniff(&path, &head)?))).context(
        "it is not a Claude Code or Codex transcript, nor any other that relic reads, or its first lines are damaged",
    )?;
    Ok(Some(Source { is_sniffed: true, ..Source::new(adapter, path.clone(), layout, &metadata) }))
}
