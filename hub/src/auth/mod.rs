//! Identity, access, sharing and the audit log.

pub mod access;
pub mod audit;
pub mod identity;
pub mod sharing;
