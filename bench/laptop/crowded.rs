//! A laptop of very many files: its first push, and then passes with nothing new.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use relic_corpus::Corpus;

use crate::measure::{self, Finished, Target, median, millis, target_row};
use crate::support::{Gateway, Machine, TestHub, Transcript, uuid};
use crate::{Args, Push, long_lines, needs_linux, opens};

const ROUNDS: usize = 7;

pub fn measure(args: &Args) -> anyhow::Result<()> {
    ensure!(args.files >= 2 * args.folders && args.folders > 0, "each folder needs at least two files");
    let hub = TestHub::start();
    let mut laptop = hub.machine("laptop");
    Corpus::new(args.seed).write_many_small(&laptop.home(), args.files - args.folders, args.folders)?;
    let sessions = add_checkouts(&laptop)?;
    let first = Push::run(&laptop)?;
    ensure!(first.count("memory_files_sent") >= sessions.len() as u64, "memory files are missing: {}", first.summary);
    first.report_memory(&format!("a first push of {} files", first.count("files_found")));
    // Files that were fresh in the first pass are looked at once more.
    Push::run(&laptop)?;
    against_find(&laptop)?;

    let gateway = Gateway::before(hub.address());
    laptop.set("RELIC_URL", &gateway.url);
    let opened = opens::during_push(&laptop)?;
    let requests = gateway.take_requests();
    let paths: Vec<_> = requests.iter().map(|request| request.path.as_str()).collect();
    let bytes: usize = requests.iter().map(|request| request.body.len()).sum();
    target_row("Nothing new: requests", requests.len() as f64, "", Target::AtMost(1.0), &paths.join(", "));
    target_row("Nothing new: their bodies, unpacked", bytes as f64, "bytes", Target::AtMost(1000.0), "");
    if let Some(opened) = opened {
        writeln!(fs::File::options().append(true).open(&sessions[0])?)?;
        ensure!(opens::during_push(&laptop)? > Some(0), "the watch missed a transcript that had to be opened");
        target_row("Nothing new: transcripts opened", opened as f64, "", Target::AtMost(0.0), "as inotify saw");
    } else {
        needs_linux("Nothing new: transcripts opened");
    }

    // Without its cache, a pass holds every file as pending while it reads the long lines.
    fs::remove_file(laptop.agent_state().join("push.cache"))?;
    long_lines::write_all(&laptop)?;
    Push::run(laptop.connect(&hub))?.report_memory("those files and all the long lines");
    Ok(())
}

/// Gives each project folder a session from a checkout that exists, so that a pass has memory files to watch.
fn add_checkouts(laptop: &Machine) -> anyhow::Result<Vec<PathBuf>> {
    let mut sessions = Vec::new();
    for (number, project) in (0..).zip(fs::read_dir(laptop.claude_dir().join("projects"))?) {
        let (project, checkout) = (project?.path(), laptop.home().join(format!("code/project-{number}")));
        laptop.write_file(checkout.join(".git/config"), "[core]\n");
        laptop.write_file(checkout.join("CLAUDE.md"), format!("# Project {number}\n\nRun the tests first.\n"));
        if number % 10 == 0 {
            laptop.write_file(project.join("memory/MEMORY.md"), "- The build takes a minute.\n");
        }
        let mut session = Transcript::claude(&uuid(1_000 + number));
        session.cwd(&checkout.to_string_lossy()).user("run the tests").assistant("they pass");
        sessions.push(laptop.write_file(project.join(format!("{}.jsonl", session.id)), session.jsonl()));
    }
    Ok(sessions)
}

fn against_find(laptop: &Machine) -> anyhow::Result<()> {
    let (mut finds, mut passes) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        // The test of the size makes it stat every transcript, and print none.
        let mut find = laptop.program("find");
        find.args([laptop.claude_dir(), laptop.codex_dir()].iter().filter(|root| root.exists()));
        find.args(["-name", "*.jsonl*", "-size", "+1000G"]);
        finds.push(measure::run(find)?.ok()?);
        let pass = Push::run(laptop)?;
        ensure!(pass.count("bytes_sent") == 0, "a pass found something new: {}", pass.summary);
        passes.push(pass.process);
    }
    let medians = |figure: fn(&Finished) -> Duration| {
        [&passes, &finds].map(|runs| millis(median(&runs.iter().map(figure).collect::<Vec<_>>())))
    };
    let ratio_row = |what, [pass, find]: [f64; 2], target| {
        target_row(what, pass / find, "times", target, &format!("{pass:.0} ms against {find:.0} ms"));
    };
    ratio_row("Nothing new: time, against `find`", medians(|run| run.time), Target::AtMost(1.5));
    if finds.iter().all(|find| find.cpu > Some(Duration::ZERO)) {
        ratio_row("Nothing new: CPU, against `find`", medians(|run| run.cpu.unwrap_or_default()), Target::None);
    }
    if let Some(peak) = passes.iter().filter_map(|pass| pass.peak_resident_bytes).max() {
        target_row("Nothing new: memory", measure::megabytes(peak), "MB", crate::MEMORY, "");
    }
    Ok(())
}
