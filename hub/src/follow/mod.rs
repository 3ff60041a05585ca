//! What replays the change log: the keyword index, the vectors and the totals.

pub mod keyword;
pub mod peers;
pub mod semantic;
pub mod totals;
