//! Accepts connections, and lets requests finish at a shutdown.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::ConnectInfo;
use futures_util::TryFutureExt;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

use super::idle::{Busy, IdleConnections, Seat};
use super::{LOG_TARGET, Tls};

/// How long a request's head may take, which is also how long an idle connection is kept.
const HEADER_TIMEOUT: Duration = Duration::from_secs(120);
const SHUTDOWN_GRACE: Duration = Duration::from_secs(10);
const LINGER: Duration = Duration::from_secs(10);
/// This buffer bounds a request's head, whose URL may have 64 KiB.
const BUFFER_BYTES: usize = 96 << 10;
/// The limit on open files that the hub asks for, which is the most that macOS grants.
const OPEN_FILES: u64 = 10_240;

pub async fn serve(
    listener: TcpListener,
    tls: Option<Tls>,
    router: Router,
    tasks: TaskTracker,
    stop: CancellationToken,
) {
    allow_many_open_files();
    let idle = Arc::new(IdleConnections::default());
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        match accepted {
            Ok((stream, peer)) => {
                // A failure here costs only speed, so it is ignored.
                stream.set_nodelay(true).ok();
                let service = Service { peer, seat: idle.admit(), router: router.clone(), stop: stop.clone() };
                let lost = service.seat.lost.clone();
                tasks.spawn(lost.run_until_cancelled_owned(service.greet(stream, tls.clone())));
            }
            Err(error) => {
                tracing::warn!(target: LOG_TARGET, "cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
    }
}

/// What a connection is served with.
struct Service {
    peer: SocketAddr,
    seat: Arc<Seat>,
    router: Router,
    stop: CancellationToken,
}

impl Service {
    async fn greet(self, stream: TcpStream, tls: Option<Tls>) {
        let Some(tls) = tls else { return self.converse(stream).await };
        match self.stop.run_until_cancelled(tls.accept(stream, self.peer.ip())).await {
            Some(Ok(stream)) => self.converse(stream).await,
            Some(Err(error)) => {
                tracing::debug!(target: LOG_TARGET, peer = %self.peer, "a TLS handshake failed: {error}")
            }
            None => {}
        }
    }

    async fn converse(&self, mut stream: impl AsyncRead + AsyncWrite + Unpin) {
        self.answer_requests(&mut stream).await;
        // Closing with bytes unread resets the connection, and a client that is still sending never sees its refusal.
        let drain = async {
            stream.shutdown().await.ok();
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
        };
        self.stop.run_until_cancelled(tokio::time::timeout(LINGER, drain)).await;
    }

    async fn answer_requests(&self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (peer, seat, router) = (self.peer, self.seat.clone(), self.router.clone());
        let service = hyper::service::service_fn(move |mut request: hyper::Request<Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer));
            let busy = seat.begin_request();
            router.clone().oneshot(request).map_ok(move |response| response.map(|body| holding(body, busy)))
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(BUFFER_BYTES);
        let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        match self.stop.run_until_cancelled(connection.as_mut()).await {
            Some(Ok(())) => {}
            Some(Err(error)) => tracing::debug!(target: LOG_TARGET, %peer, "a connection ended: {error}"),
            None => {
                connection.as_mut().graceful_shutdown();
                tokio::time::timeout(SHUTDOWN_GRACE, connection).await.ok();
            }
        }
    }
}

/// A request is under way until its answer, which may be a stream, is sent.
fn holding(body: Body, busy: Busy) -> Body {
    Body::new(body.map_err(move |error| {
        let _held = &busy;
        error
    }))
}

/// Raises the limit on open files. macOS starts at 256, too few for the index and a team's connections together.
fn allow_many_open_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.map_or(OPEN_FILES, |maximum| maximum.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted)
        && let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), ..limit })
    {
        tracing::warn!(target: LOG_TARGET, "cannot raise the limit on open files: {error}");
    }
}
