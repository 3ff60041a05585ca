//! Reads rows and sessions for a viewer.
//!
//! Every read is a method of [`Visible`], or of a value that only a look-up through it gives, such as a
//! [`SessionHandle`]. None takes a pool, so none can be made without the access check.

mod by_id;
mod handle;
mod sessions;
mod visible;

pub use handle::SessionHandle;
pub use visible::Visible;

type Sql = sqlx::QueryBuilder<sqlx::Postgres>;

/// Stands for the table `rows` in every read. Postgres plans it as the table with one more condition.
const ROWS: &str = "(SELECT * FROM rows WHERE hidden = 0)";

/// Adds nothing if there are no `values`.
fn push_any_of(sql: &mut Sql, column: &str, values: &[impl ToString]) {
    if !values.is_empty() {
        let values: Vec<String> = values.iter().map(ToString::to_string).collect();
        sql.push(format_args!(" AND {column} = ANY (")).push_bind(values).push(")");
    }
}
