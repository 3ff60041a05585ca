//! Writes a corpus into a folder that stands for a home folder.

use std::path::Path;
use std::process::ExitCode;

use relic_corpus::Corpus;

const USAGE: &str = "usage: relic-corpus HOME_DIR MEGABYTES [--seed N] [--first-session N]";

fn main() -> ExitCode {
    match run(&std::env::args().skip(1).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("{message}");
            ExitCode::FAILURE
        }
    }
}

fn run(arguments: &[String]) -> Result<(), String> {
    let [home, megabytes, options @ ..] = arguments else { return Err(USAGE.to_owned()) };
    let (mut seed, mut first) = (1, 0);
    for option in options.chunks(2) {
        match option {
            [name, value] if name == "--seed" => seed = number(value)?,
            [name, value] if name == "--first-session" => first = number(value)?,
            _ => return Err(format!("cannot use `{}`\n{USAGE}", option.join(" "))),
        }
    }
    let bytes = number(megabytes)?.saturating_mul(1_000_000);
    let written = Corpus::new(seed).write(Path::new(home), first, bytes).map_err(|error| error.to_string())?;
    println!("{} files, {} bytes, next session {}", written.files, written.bytes, written.next);
    Ok(())
}

fn number(text: &str) -> Result<u64, String> {
    text.parse().map_err(|_| format!("`{text}` is not a whole number\n{USAGE}"))
}
