//! The allocator asks Linux for 2 MiB pages. They make a push no faster, and hold up to 20 MB more.

/// For a process that only pushes.
pub fn prefer() {
    #[cfg(target_os = "linux")]
    #[allow(unsafe_code, reason = "sets a flag of this process, and passes only integers")]
    // SAFETY: this option takes no pointer. If the kernel refuses it, nothing changes.
    unsafe {
        let [on, unused]: [libc::c_ulong; 2] = [1, 0];
        libc::prctl(libc::PR_SET_THP_DISABLE, on, unused, unused, unused);
    }
}
