//! Users. A name is hashed into its owner's row ids, so it is chosen once and never changes.

use sqlx::PgConnection;

use super::User;
use crate::error::{Error, Result};
use crate::store::catalog;

const LONGEST_NAME: usize = 64;

/// The user of that name, or nothing if the name is fit for a new one.
pub async fn find(connection: &mut PgConnection, name: &str) -> Result<Option<User>> {
    // The first admin is named by the operating system, whatever the rules for later names.
    let alike: Option<User> =
        sqlx::query_as("SELECT id, name FROM users WHERE lower(name) = lower($1) ORDER BY name = $1 DESC LIMIT 1")
            .bind(name.replace('\0', " "))
            .fetch_optional(connection)
            .await?;
    match alike {
        Some(user) if user.name == name => Ok(Some(user)),
        Some(user) => Err(Error::bad_request(format!("the hub has a user `{}`; write the name just so", user.name))),
        None if is_fit(name) => Ok(None),
        None => Err(Error::bad_request(format!(
            "a user's name is 1 to {LONGEST_NAME} of a-z, 0-9 and . _ - @, and begins with a letter or digit"
        ))),
    }
}

/// Also says whether the user is new.
pub async fn find_or_create(connection: &mut PgConnection, name: &str) -> Result<(User, bool)> {
    if let Some(user) = find(connection, name).await? {
        return Ok((user, false));
    }
    let user = sqlx::query_as(
        "INSERT INTO users (name) VALUES ($1) ON CONFLICT (name) DO UPDATE SET name = excluded.name RETURNING id, name",
    )
    .bind(name)
    .fetch_one(&mut *connection)
    .await?;
    catalog::mark_changed(connection).await?;
    Ok((user, true))
}

/// A name must not act as a glob in a filter, split a `--trust` list, or pass for another in a table.
fn is_fit(name: &str) -> bool {
    let is_plain = |character: char| character.is_ascii_lowercase() || character.is_ascii_digit();
    name.len() <= LONGEST_NAME
        && name.starts_with(is_plain)
        && name.chars().all(|character| is_plain(character) || "._-@".contains(character))
}
