//! The routes that read memory files.

use axum::Json;
use relic_proto::api::{ErrorBody, MemoryDiffAnswer, MemoryFileAnswer, MemoryFilesAnswer, MemoryVersionsAnswer};

use super::extract::Id;
use crate::auth::access::Access;
use crate::error::Result;
use crate::query::memory::{self, DiffParams, FileParams, FilesParams, VersionsParams};
use crate::query::read::Params;

/// Memory files, each with its copies on the machines.
#[utoipa::path(get, path = "/memory", params(FilesParams),
    responses((status = OK, body = MemoryFilesAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn files(access: Access, params: Params) -> Result<Json<MemoryFilesAnswer>> {
    memory::list(&access, &params).await.map(Json)
}

/// One version of a memory file, with its content.
#[utoipa::path(get, path = "/memory/{id}",
    params(("id" = String, Path, description = "A file's path, or the id of a file, copy, version or hit."), FileParams),
    responses((status = OK, body = MemoryFileAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn file(access: Access, Id(id): Id, params: Params) -> Result<Json<MemoryFileAnswer>> {
    memory::file(&access, &id, &params).await.map(Json)
}

/// A memory file's history on every machine.
#[utoipa::path(get, path = "/memory/{id}/versions",
    params(("id" = String, Path, description = "As for /memory/{id}."), VersionsParams),
    responses((status = OK, body = MemoryVersionsAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn versions(access: Access, Id(id): Id, params: Params) -> Result<Json<MemoryVersionsAnswer>> {
    memory::versions(&access, &id, &params).await.map(Json)
}

/// How two versions of a memory file, or two machines' copies, differ.
#[utoipa::path(get, path = "/memory/{id}/diff",
    params(("id" = String, Path, description = "As for /memory/{id}."), DiffParams),
    responses((status = OK, body = MemoryDiffAnswer), (status = "4XX", body = ErrorBody)))]
pub async fn diff(access: Access, Id(id): Id, params: Params) -> Result<Json<MemoryDiffAnswer>> {
    memory::diff(&access, &id, &params).await.map(Json)
}
