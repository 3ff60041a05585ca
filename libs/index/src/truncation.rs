//! Survives a mapped index file that is cut short.
//!
//! Reading past a file's new end raises `SIGBUS`, which would end the process. Within the index's own mappings the
//! handler here puts a page of zeros in its place, and notes that the index must be rebuilt.

#![allow(unsafe_code, reason = "a signal handler and its system calls have no safe form")]

use std::ffi::{c_int, c_void};
use std::ops::Deref;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use tantivy::directory::OwnedBytes;

/// The first address and the end of each watched mapping. A handler may take no lock, so their number is fixed.
static RANGES: [[AtomicUsize; 2]; 8192] = [const { [const { AtomicUsize::new(0) }; 2] }; 8192];
static HAS_FAULTED: AtomicBool = AtomicBool::new(false);
/// The handler that was there before, and the size of a page.
static EARLIER: OnceLock<(libc::sigaction, usize)> = OnceLock::new();

/// Whether zeros were read in place of a file's bytes since the last call.
pub fn take_fault() -> bool {
    HAS_FAULTED.swap(false, SeqCst)
}

/// Watches a whole mapped file for as long as any of its bytes are in use.
pub fn watch(bytes: OwnedBytes) -> OwnedBytes {
    EARLIER.get_or_init(install);
    let range = bytes.as_ptr_range();
    let is_claimed =
        |[start, _]: &&[AtomicUsize; 2]| start.compare_exchange(0, range.start.addr(), SeqCst, SeqCst).is_ok();
    let Some(slot) = RANGES.iter().find(is_claimed) else { return bytes };
    slot[1].store(range.end.addr(), SeqCst);
    OwnedBytes::new(Watched { bytes, slot })
}

struct Watched {
    bytes: OwnedBytes,
    slot: &'static [AtomicUsize; 2],
}

impl Deref for Watched {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.bytes
    }
}

// SAFETY: it derefs to the bytes of an `OwnedBytes`, which stay where they are when it moves.
unsafe impl stable_deref_trait::StableDeref for Watched {}

impl Drop for Watched {
    fn drop(&mut self) {
        self.slot.iter().rev().for_each(|bound| bound.store(0, SeqCst));
    }
}

type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

fn install() -> (libc::sigaction, usize) {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the signature that `SA_SIGINFO` calls for.
    unsafe {
        let (mut action, mut earlier): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) =
            (on_fault as Handler as usize, libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_NODEFER);
        libc::sigaction(libc::SIGBUS, &action, &mut earlier);
        (earlier, libc::sysconf(libc::_SC_PAGESIZE) as usize)
    }
}

extern "C" fn on_fault(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // Returning repeats the fault, by which time the handler is installed.
    let Some((earlier, page_size)) = EARLIER.get() else { return };
    // SAFETY: the kernel passes a valid `info`. The page that is replaced is a read-only one of the index's own, which
    // the faulting thread still holds. Any other fault goes to the earlier handler, as its flags say to call it.
    unsafe {
        let address = (*info).si_addr().addr();
        if RANGES.iter().any(|[start, end]| (start.load(SeqCst)..end.load(SeqCst)).contains(&address)) {
            HAS_FAULTED.store(true, SeqCst);
            let (page, flags) = (
                (*info).si_addr().with_addr(address & !(page_size - 1)),
                libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED,
            );
            if libc::mmap(page, *page_size, libc::PROT_READ, flags, -1, 0) != libc::MAP_FAILED {
                return;
            }
        }
        if earlier.sa_flags & libc::SA_SIGINFO == 0 {
            libc::sigaction(signal, earlier, std::ptr::null_mut());
        } else {
            std::mem::transmute::<usize, Handler>(earlier.sa_sigaction)(signal, info, context);
        }
    }
}
