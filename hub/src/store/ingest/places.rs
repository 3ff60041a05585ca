//! Finds the place of a session, from what the agent saw and what the hub remembers of its folder.

use std::collections::HashMap;

use relic_proto::sync::{Project, ProjectBasis, SessionPart};
use sqlx::PgConnection;

use super::machines::Machine;
use crate::store::database::Columns;
use crate::store::folders;
use crate::store::users::User;

const UNKNOWN_PROJECT: &str = "unknown";

/// The places of one transaction.
#[derive(Default)]
pub struct Places {
    /// By working folder and the project that the agent named.
    found: HashMap<(String, Option<String>), i32>,
    pub added_any: bool,
}

impl Places {
    pub async fn of(
        &mut self,
        connection: &mut PgConnection,
        owner: &User,
        machine: &Machine,
        part: &SessionPart,
    ) -> sqlx::Result<i32> {
        let cwd = part.cwd.clone().unwrap_or_default();
        let key = (cwd.clone(), part.project.as_ref().map(|project| project.name.clone()));
        if let Some(&place) = self.found.get(&key) {
            return Ok(place);
        }
        let unknown = || Project { name: UNKNOWN_PROJECT.to_owned(), basis: ProjectBasis::Guess, root: None };
        let project = part.project.clone().filter(|project| !project.name.is_empty()).unwrap_or_else(unknown);
        let project = settled(connection, owner, machine, &cwd, project).await?;
        let folder = project.root.as_deref().unwrap_or(&cwd);
        let place = self.find_or_add(connection, machine, folder, &project, false).await?;
        // An older agent sends work from an off subfolder, and the catalog must then look at the place again.
        self.added_any =
            self.added_any || cwd != folder && folders::may_close(connection, owner.id, place, &cwd).await?;
        self.found.insert(key, place);
        Ok(place)
    }

    pub async fn find_or_add(
        &mut self,
        connection: &mut PgConnection,
        machine: &Machine,
        folder: &str,
        project: &Project,
        is_personal: bool,
    ) -> sqlx::Result<i32> {
        let known = sqlx::query_scalar(
            "SELECT id FROM places WHERE machine_id = $1 AND folder = $2 AND project = $3 AND personal = $4",
        )
        .bind(machine.id)
        .bind(folder)
        .bind(&project.name)
        .bind(is_personal)
        .fetch_optional(&mut *connection)
        .await?;
        if let Some(place) = known {
            return Ok(place);
        }
        self.added_any = true;
        sqlx::query_scalar(
            "INSERT INTO places (machine_id, folder, is_checkout, project, basis, personal)
             VALUES ($1, $2, $3, $4, $5, $6) RETURNING id",
        )
        .bind(machine.id)
        .bind(folder)
        .bind(project.root.is_some())
        .bind(&project.name)
        .bind(project.basis.as_str())
        .bind(is_personal)
        .fetch_one(connection)
        .await
    }
}

/// What the hub remembers of `cwd` beats the agent's guess.
pub async fn settled(
    connection: &mut PgConnection,
    owner: &User,
    machine: &Machine,
    cwd: &str,
    project: Project,
) -> sqlx::Result<Project> {
    if project.basis != ProjectBasis::Guess {
        return Ok(project);
    }
    Ok(remembered(connection, owner, machine, cwd).await?.unwrap_or(project))
}

/// The project of a folder that is gone: its own, or that of the nearest checkout around it. An import has no
/// folders to look at, so it also asks the owner's other machines.
async fn remembered(
    connection: &mut PgConnection,
    owner: &User,
    machine: &Machine,
    cwd: &str,
) -> sqlx::Result<Option<Project>> {
    let ancestors: Vec<&str> = cwd.match_indices(['/', '\\']).map(|(end, _)| &cwd[..end]).chain([cwd]).collect();
    let row = sqlx::query(
        "SELECT p.project, p.basis, CASE WHEN p.is_checkout THEN p.folder END AS root
         FROM places p JOIN machines m ON m.id = p.machine_id
         WHERE p.folder = ANY ($1) AND (p.is_checkout OR p.folder = $2) AND p.folder <> '' AND p.basis <> 'guess'
           AND (m.id = $3 OR ($4 AND m.user_id = $5))
         ORDER BY length(p.folder) DESC, p.id DESC LIMIT 1",
    )
    .bind(ancestors)
    .bind(cwd)
    .bind(machine.id)
    .bind(machine.is_import)
    .bind(owner.id)
    .fetch_optional(connection)
    .await?;
    let Some(row) = row else { return Ok(None) };
    let (name, root) = (sqlx::Row::try_get(&row, "project")?, sqlx::Row::try_get(&row, "root")?);
    Ok(Some(Project { name, basis: row.named("basis")?, root }))
}
