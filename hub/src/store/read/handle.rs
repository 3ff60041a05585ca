//! One session that the viewer may read, and the walk through all of its rows.

use sqlx::Row;
use sqlx::postgres::PgRow;

use super::{ROWS, Sql, Visible, push_keyset};
use crate::store::catalog::Place;

/// Other requests wait for the embedded database's one connection, so a long session is read in pages.
const PAGE_ROWS: usize = 2000;

/// Shows that a look-up through [`Visible`] found the session. Every read of one session's rows takes it.
#[derive(Clone)]
pub struct SessionHandle {
    visible: Visible,
    key: i64,
    place: i32,
    parent: Option<i64>,
}

impl SessionHandle {
    /// Takes what [`Visible::fetch`] gives to a decoder.
    pub(super) fn new(visible: &Visible, row: &PgRow, place: &Place) -> sqlx::Result<Self> {
        let (key, parent) = (row.try_get("session_key")?, row.try_get("parent_id")?);
        Ok(Self { visible: visible.clone(), key, place: place.id, parent })
    }

    pub fn key(&self) -> i64 {
        self.key
    }

    /// The parent may not be visible, so this is only a key to look up.
    pub fn parent(&self) -> Option<i64> {
        self.parent
    }

    pub fn place(&self) -> &Place {
        self.visible.readable_place(self.place).expect("the look-up found the session there")
    }

    /// What the session was found through.
    pub fn visible(&self) -> &Visible {
        &self.visible
    }

    /// Visits, in file order, each row `r` that meets `condition`. `push_columns` adds to its id and `seq`.
    pub(super) async fn scan(
        &self,
        push_columns: impl Fn(&mut Sql),
        condition: &str,
        mut visit: impl FnMut(&PgRow) -> sqlx::Result<()>,
    ) -> sqlx::Result<()> {
        let (mut seq, mut key) = (i64::MIN, i64::MIN);
        loop {
            let mut sql = Sql::new("SELECT session_id, key, seq, ");
            push_columns(&mut sql);
            sql.push(format_args!(" FROM {ROWS} r WHERE ({condition}) AND session_id = ")).push_bind(self.key);
            sql.push(" AND seq >= ").push_bind(seq);
            push_keyset(&mut sql, "(seq, key) >", seq, key);
            sql.push(format_args!(" ORDER BY seq, key LIMIT {PAGE_ROWS}"));
            let page = sql.build().fetch_all(self.visible.pool()).await?;
            page.iter().try_for_each(&mut visit)?;
            let Some(last) = page.get(PAGE_ROWS - 1) else { return Ok(()) };
            (seq, key) = (last.try_get("seq")?, last.try_get("key")?);
        }
    }
}
