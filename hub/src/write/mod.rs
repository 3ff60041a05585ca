//! What changes stored data: ingest, forgetting, redaction of stored rows, and backup.

pub mod backup;
pub mod forget;
pub mod ingest;
pub mod periodic;
pub mod redact;
