//! The one error type of everything that answers a request.

use axum::http::StatusCode;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub status: StatusCode,
    pub code: &'static str,
    pub message: String,
    pub retry_after_seconds: Option<u32>,
}

const DAMAGED: &str = "damaged";
/// `internal_error`, `data_corrupted`, `index_corrupted` and `undefined_file`.
const DAMAGE_STATES: [&str; 4] = ["XX000", "XX001", "XX002", "58P01"];
const DISK_FULL: &str = "53100";
const READ_ONLY: &str = "25006";
const IDLE_TOO_LONG: &str = "25P03";

impl Error {
    pub fn new(status: StatusCode, code: &'static str, message: impl Into<String>) -> Self {
        Self { status, code, message: message.into(), retry_after_seconds: None }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "bad_request", message)
    }

    pub fn unauthorized(message: impl Into<String>) -> Self {
        Self::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, "not_found", message)
    }

    pub fn ambiguous(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, "ambiguous", message)
    }

    pub fn too_large(message: impl Into<String>) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", message)
    }

    pub fn disk_full(message: impl Into<String>) -> Self {
        Self::new(StatusCode::INSUFFICIENT_STORAGE, "disk_full", message).retry_after(60)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "unavailable", message).retry_after(2)
    }

    /// The cause goes to the log only, since it may quote another user's data.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("a request failed: {cause}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the hub failed; its log has the cause")
    }

    pub fn is_damage(&self) -> bool {
        self.code == DAMAGED
    }

    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }
}

/// Whether the error means that stored data cannot be read, however often it is tried.
pub fn is_damage(error: &sqlx::Error) -> bool {
    let Some(error) = error.as_database_error() else {
        return matches!(error, sqlx::Error::Decode(_) | sqlx::Error::ColumnDecode { .. });
    };
    // A failed write has the code of a failed read, and may be only a full disk.
    let is_unreadable = ["could not read block", "could not access status of transaction"];
    error.code().is_some_and(|state| DAMAGE_STATES.contains(&&*state))
        || is_unreadable.iter().any(|start| error.message().starts_with(start))
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        let state = error.as_database_error().and_then(|error| error.code()).unwrap_or_default();
        // Classes 08 and 57: the connection broke, or the server is stopping.
        let is_down = matches!(error, sqlx::Error::Io(_) | sqlx::Error::PoolTimedOut | sqlx::Error::PoolClosed)
            || state.starts_with("08")
            || state == IDLE_TOO_LONG
            || state.starts_with("57");
        if is_down {
            tracing::warn!("the database is not answering: {error}");
            return Self::unavailable("the hub's database is not answering; try again shortly");
        }
        if state == DISK_FULL {
            return Self::disk_full("the database's disk is full");
        }
        if state == READ_ONLY {
            // Agents wait out a 429 for much longer than a 503.
            let message =
                "the hub takes no changes while it is exported, or its database is read-only; try again shortly";
            return Self::new(StatusCode::TOO_MANY_REQUESTS, "read_only", message).retry_after(2);
        }
        if is_damage(&error) {
            tracing::error!("the database is damaged: {error}");
            let message = format!("the hub's database is damaged. {}", relic_proto::api::DamageStatus::REMEDY);
            return Self::new(StatusCode::INTERNAL_SERVER_ERROR, DAMAGED, message);
        }
        Self::internal(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}
