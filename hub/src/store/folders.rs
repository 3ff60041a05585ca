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

/// For each of `places` that has any, the other folders in which its sessions started.
pub async fn below_places(connection: &mut PgConnection, places: &[i32]) -> sqlx::Result<Vec<(i32, Vec<String>)>> {
    sqlx::query_as(
        "SELECT p.id, array_agg(DISTINCT s.cwd) FROM sessions s JOIN places p ON p.id = coalesce(s.own_place, s.place_id)
         WHERE p.id = ANY ($1) AND s.cwd <> p.folder GROUP BY p.id",
    )
    .bind(places)
    .fetch_all(connection)
    .await
}

/// Whether `cwd` is a new folder for `place`, and one that a rule of its owner's might keep off.
pub async fn may_close(connection: &mut PgConnection, user_id: i32, place: i32, cwd: &str) -> sqlx::Result<bool> {
    sqlx::query_scalar(
        "SELECT off_list IS NOT NULL
            AND NOT EXISTS (SELECT FROM sessions WHERE (own_place = $2 OR place_id = $2 AND own_place IS NULL) AND cwd = $3)
         FROM users WHERE id = $1",
    )
    .bind(user_id)
    .bind(place)
    .bind(cwd)
    .fetch_one(connection)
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
