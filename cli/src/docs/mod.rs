//! Tests that keep the README and `docs/` true.

// A build without the hub lacks the flags of `up`, `hub` and `import`.
#[cfg(feature = "hub")]
mod cli_reference;
mod links;

use std::path::Path;

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
