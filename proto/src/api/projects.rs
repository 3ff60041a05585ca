//! Projects, and changes to how they are shared.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::sharing::{Folder, ProjectKey, Sharing};

/// One user's part in a project.
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct ProjectEntry {
    #[serde(flatten)]
    pub site: ProjectKey,
    pub user: String,
    pub sharing: Sharing,
    /// The names of the machines that pushed to it.
    pub machines: Vec<String>,
    /// Folders that stay private whatever the level, because an agent's config keeps them off. For the owner only.
    pub withheld: Vec<String>,
    pub sessions: u64,
    pub last_active: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PatternRule {
    pub pattern: String,
    pub sharing: Sharing,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ProjectsAnswer {
    /// The viewer's own, then those that teammates share.
    pub projects: Vec<ProjectEntry>,
    /// The viewer's level for new projects.
    pub default: Sharing,
    /// The viewer's rules that also fit projects yet to come, oldest first.
    pub patterns: Vec<PatternRule>,
    pub viewer: Option<String>,
}

/// Give one of `project`, `sites` and `default`.
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ShareRequest {
    pub sharing: Sharing,
    /// A name, its last path segments, or a glob.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub project: Option<String>,
    /// Exact projects, which the hub need not have seen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<ProjectKey>,
    /// Sets the level for new projects.
    #[serde(default)]
    pub default: bool,
    /// With `project`: every project of that name, where there are several.
    #[serde(default)]
    pub all: bool,
    /// With `project`: only the one on the machine of this name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    /// With `project`: only the one in this folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folder: Option<String>,
    /// With `project`: where the caller stands, which picks among several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub here: Option<Folder>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ShareAnswer {
    /// The projects that the request fits, as they now stand.
    pub projects: Vec<ProjectEntry>,
    pub default: Sharing,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MergeRequest {
    /// A project's name, or its folder.
    pub from: String,
    /// The one whose name stays.
    pub into: String,
    /// Takes every project that `from` fits, where there are several.
    #[serde(default)]
    pub all: bool,
}
