//! Times the first pushes of the released binary and today's in turns, so that both meet the same load.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use crate::measure::{self, median};
use crate::support::{Machine, TestDatabase, TestHub, released_binary, todays_binary};

const DEFAULT_REPEATS: usize = 5;

/// Takes `--repeats N` out of the arguments.
pub fn take_repeats(arguments: &mut Vec<String>) -> anyhow::Result<usize> {
    let Some(position) = arguments.iter().position(|argument| argument == "--repeats") else {
        return Ok(DEFAULT_REPEATS);
    };
    let repeats = arguments.get(position + 1).and_then(|number| number.parse().ok()).filter(|number| *number > 0);
    let repeats = repeats.context("--repeats needs a number above 0")?;
    arguments.drain(position..position + 2);
    Ok(repeats)
}

/// Prints a row for each named home folder on the embedded database, and another on the server if one is named.
pub fn compare(homes: &[(&str, PathBuf)], repeats: usize) -> anyhow::Result<()> {
    let Some(released) = released_binary() else { return Ok(()) };
    let binaries = [released.to_owned(), todays_binary()];
    let server = TestDatabase::create().map(|_| ("server", true));
    println!("\n`relic push --wait` into a new hub: the median of {repeats}, then the fastest and the slowest.");
    measure::heading(&["Transcripts", "Database", "Released, s", "Today, s", "Today / released", "Rows"]);
    for (name, home) in homes {
        for (database, on_server) in [("embedded", false)].into_iter().chain(server) {
            let (mut times, mut rows) = ([Vec::new(), Vec::new()], [0; 2]);
            for repeat in 0..repeats {
                // The binaries take turns at going first.
                for side in [repeat % 2, 1 - repeat % 2] {
                    let (time, stored) = first_push(&binaries[side], home, on_server)?;
                    times[side].push(time);
                    rows[side] = stored;
                }
            }
            let ratio = format!("{:.2}", median(&times[1]).div_duration_f64(median(&times[0])));
            let rows = format!("{} and {}", rows[0], rows[1]);
            measure::row(&[*name, database, &spread(&times[0]), &spread(&times[1]), &ratio, &rows]);
        }
    }
    Ok(())
}

/// Runs `binary` as both hub and agent. Returns the push's time, and how many rows the hub then shows.
fn first_push(binary: &Path, home: &Path, on_server: bool) -> anyhow::Result<(Duration, u64)> {
    let mut host = Machine::new("hub");
    host.install(binary);
    let hub = if on_server { TestHub::start_on(host, &["hub"]) } else { TestHub::start_with(host, None, &["hub"]) };
    let mut laptop = hub.machine("laptop");
    laptop.install(binary).set("CLAUDE_CONFIG_DIR", home.join(".claude")).set("CODEX_HOME", home.join(".codex"));
    let push = measure::run(laptop.command(&["push", "--wait"]))?.ok()?;
    Ok((push.time, crate::stored_rows(&hub)))
}

fn spread(times: &[Duration]) -> String {
    let [middle, least, most] = [50, 0, 100].map(|percent| measure::percentile(times, percent).as_secs_f64());
    format!("{middle:.2} ({least:.2} to {most:.2})")
}
