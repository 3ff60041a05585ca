//! Stands in for the embedded Postgres in builds that lack it.

use std::path::Path;

use sqlx::postgres::PgConnectOptions;

pub enum Embedded {}

impl Embedded {
    pub fn start(_data_dir: &Path) -> anyhow::Result<(Self, PgConnectOptions)> {
        anyhow::bail!(
            "this build has no embedded database (it needs the `embedded-db` feature, on glibc Linux or Apple \
             silicon); set RELIC_DATABASE_URL to a Postgres server, version 15 or later"
        )
    }

    pub fn stop(self) -> anyhow::Result<()> {
        match self {}
    }
}
