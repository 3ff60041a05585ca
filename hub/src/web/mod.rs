//! HTTP, MCP, the dashboard and the metrics.

pub mod http;
pub mod metrics;
pub mod ui;

use std::sync::Arc;

use axum::extract::{FromRef, State};

use self::http::Intake;
use self::metrics::Metrics;
use crate::auth::Auth;
use crate::follow::Followers;
use crate::query::{Queries, Refusals};
use crate::store::Store;
use crate::write::Writer;

/// How a handler asks for one of the [`Services`].
type Part<T> = State<Arc<T>>;

macro_rules! services {
    ($($name:ident: $part:ty),*) => {
        /// All the parts that routes use. Only the routers see them together.
        #[derive(Clone)]
        pub struct Services {
            $(pub $name: Arc<$part>,)*
        }

        $(impl FromRef<Services> for Arc<$part> {
            fn from_ref(services: &Services) -> Self {
                services.$name.clone()
            }
        })*
    };
}

services!(
    store: Store, auth: Auth, followers: Followers, writer: Writer, queries: Queries, refusals: Refusals,
    intake: Intake, metrics: Metrics
);
