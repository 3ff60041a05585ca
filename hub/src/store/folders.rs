//! The folders that a machine's sessions worked in, which its config may keep off.

use sqlx::PgConnection;

pub async fn of_machine(connection: &mut PgConnection, user_id: i32, machine: &str) -> sqlx::Result<Vec<String>> {
    sqlx::query_scalar(
        "SELECT DISTINCT s.cwd FROM sessions s JOIN places p ON p.id = coalesce(s.own_place, s.place_id)
         JOIN machines m ON m.id = p.machine_id
         WHERE m.user_id = $1 AND m.uid = $2 AND s.cwd IS NOT NULL",
    )
    .bind(user_id)
    .bind(machine.replace('\0', ""))
    .fetch_all(connection)
    .await
}

/// Withholds just the machine's places that have a session in `folders`. Returns the new flag of each that changed.
pub async fn withhold(
    connection: &mut PgConnection,
    user_id: i32,
    machine: &str,
    folders: &[String],
) -> sqlx::Result<Vec<bool>> {
    sqlx::query_scalar(
        "UPDATE places p SET withheld = NOT p.withheld FROM machines m
         WHERE m.id = p.machine_id AND m.user_id = $1 AND m.uid = $2
           AND p.withheld <> (p.id IN (SELECT coalesce(own_place, place_id) FROM sessions WHERE cwd = ANY ($3)))
         RETURNING p.withheld",
    )
    .bind(user_id)
    .bind(machine.replace('\0', ""))
    .bind(folders)
    .fetch_all(connection)
    .await
}
