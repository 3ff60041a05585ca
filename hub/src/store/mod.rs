//! The database, the change log and the catalog. All SQL on rows and sessions lives here.

pub mod catalog;
pub mod changes;
pub mod database;
pub mod disk;
pub mod job_lock;
pub mod tally;
