//! A file system of the test's own, on which writes can really fail for lack of space.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::eventually;

/// Only what is written takes memory.
const ROOMY: &str = "size=4g";

pub struct Disk(PathBuf);

impl Disk {
    /// A tmpfs over `folder`. Nothing, without Linux and the right to mount.
    pub fn mount(folder: &Path) -> Option<Self> {
        fs::create_dir_all(folder).unwrap();
        let options = format!("{ROOMY},mode=700");
        let is_mounted =
            cfg!(target_os = "linux") && succeeds("mount", &["-t", "tmpfs", "-o", &options, "tmpfs"], folder);
        is_mounted.then(|| Self(folder.to_owned()))
    }

    /// Shrinks the disk to what it holds and `spare` blocks.
    pub fn fill(&self, spare: u64) {
        // It is refused if the files have grown meanwhile.
        eventually("the disk to shrink", || {
            let disk = rustix::fs::statvfs(&self.0).unwrap();
            let bytes = (disk.f_blocks - disk.f_bfree + spare).max(1) * disk.f_frsize;
            self.resize(&format!("size={bytes}")).then_some(())
        });
    }

    pub fn free(&self) {
        assert!(self.resize(ROOMY));
    }

    fn resize(&self, size: &str) -> bool {
        succeeds("mount", &["-o", &format!("remount,{size}")], &self.0)
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        succeeds("umount", &["--lazy"], &self.0);
    }
}

fn succeeds(program: &str, args: &[&str], folder: &Path) -> bool {
    Command::new(program).args(args).arg(folder).output().is_ok_and(|output| output.status.success())
}
