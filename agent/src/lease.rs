//! Notices that this machine's state is in use on another machine too, as after a disk was cloned.

use relic_proto::ids::Key;
use relic_proto::sync::Lease;

use crate::state::State;

/// Call these under the agent's lock.
impl State {
    /// The lease to show the hub. Unset if it cannot be saved, since the next pass would then look like a copy's.
    pub fn offer_lease(&self) -> Option<Lease> {
        let saved = std::fs::read(self.lease_path()).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let lease: Lease = saved.unwrap_or_default();
        // A mark that the hub may have taken already is offered again.
        if lease.next != Key::default() {
            return Some(lease);
        }
        let lease = Lease { next: Key(fastrand::u64(1..)), ..lease };
        self.save_lease(&lease).ok().map(|()| lease)
    }

    /// If this cannot be saved, the same lease is offered again, which the hub allows.
    pub fn note_lease_taken(&self, lease: &Lease) {
        self.save_lease(&Lease { count: lease.count + 1, mark: lease.next, ..Lease::default() }).ok();
    }

    /// Leaves the id `shared` to the other machine.
    pub fn take_new_id(&self, shared: &str) -> std::io::Result<()> {
        self.save_lease(&Lease { copied_from: Some(shared.to_owned()), ..Lease::default() })?;
        self.replace_id().map(drop)
    }

    fn save_lease(&self, lease: &Lease) -> std::io::Result<()> {
        self.write(&self.lease_path(), &serde_json::to_vec(lease)?)
    }
}
