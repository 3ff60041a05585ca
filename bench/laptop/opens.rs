//! Sees from outside which transcripts a push opens.

use crate::support::Machine;

#[cfg(not(target_os = "linux"))]
pub fn during_push(laptop: &Machine) -> anyhow::Result<Option<usize>> {
    crate::Push::run(laptop).map(|_| None)
}

/// Runs `relic push`, and counts the times that a transcript was opened meanwhile.
#[cfg(target_os = "linux")]
pub fn during_push(laptop: &Machine) -> anyhow::Result<Option<usize>> {
    use std::mem::MaybeUninit;
    use std::time::Duration;

    use anyhow::{Context, ensure};
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::io::Errno;

    let mut folders: Vec<_> = [laptop.claude_dir(), laptop.codex_dir()].into_iter().filter(|at| at.exists()).collect();
    let mut listed = 0;
    while let Some(folder) = folders.get(listed) {
        let inner = folder.read_dir()?.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders.extend(inner.map(|entry| entry.path()));
        listed += 1;
    }
    let watch = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC)?;
    for folder in &folders {
        inotify::add_watch(&watch, folder, WatchFlags::OPEN).context("raise fs.inotify.max_user_watches")?;
    }

    let (mut push, mut has_ended, mut opened) = (laptop.spawn(&["push"]), false, 0);
    let mut buffer = vec![MaybeUninit::uninit(); 1 << 20];
    let mut events = inotify::Reader::new(&watch, &mut buffer);
    // Listing a folder is an event too, so the queue must be emptied while the push runs.
    loop {
        match events.next() {
            Ok(event) => {
                ensure!(!event.events().contains(ReadFlags::QUEUE_OVERFLOW), "raise fs.inotify.max_queued_events");
                let name = event.file_name().unwrap_or_default().to_string_lossy();
                opened += usize::from(name.contains(".jsonl") && name != "session_index.jsonl");
            }
            Err(Errno::AGAIN) if has_ended => break,
            Err(Errno::AGAIN) => {
                std::thread::sleep(Duration::from_millis(1));
                has_ended = push.has_ended();
            }
            Err(error) => return Err(error.into()),
        }
    }
    ensure!(push.wait().code == Some(0), "`relic push` failed: {}", push.output());
    Ok(Some(opened))
}
