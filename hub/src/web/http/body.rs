//! Takes in JSON bodies, plain or zstd, in bounded time and memory however many arrive at once.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use bytes::Bytes;
use http_body_util::BodyExt;
use relic_proto::limits::{BATCH_SENT_BYTES, BATCH_UNPACKED_BYTES, BODY_BYTES};
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

use super::json::CheckedJson;
use super::room::{Claim, Room, Sender};
use crate::error::{Error, Result};
use crate::web::Services;

/// Pushes that are stored at once. Together they hold no more than the largest batch.
const SLOTS: u32 = 4;
const SLOT_BYTES: usize = BATCH_UNPACKED_BYTES / SLOTS as usize;
const SLOT_PATIENCE: Duration = Duration::from_secs(20);
const PUSHES_A_USER: usize = 8;
const LEAST_REQUEST_BYTES: usize = 64 << 10;
const REQUESTS_UNPACKED_AT_ONCE: usize = 2;

const STALL_TIMEOUT: Duration = Duration::from_secs(20);
const SLOWEST_BYTES_A_SECOND: u64 = 1024;
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);

pub struct Intake {
    pushes: Arc<Room>,
    slots: Arc<Semaphore>,
    /// Other requests have their own memory, so that pushes never hold them up.
    requests: Arc<Room>,
    unpacking: Arc<Semaphore>,
}

impl Default for Intake {
    fn default() -> Self {
        Self {
            pushes: Room::new("pushes", 2 * BATCH_SENT_BYTES, 2 * BATCH_SENT_BYTES / PUSHES_A_USER),
            slots: Arc::new(Semaphore::new(SLOTS as usize)),
            requests: Room::new("requests", 2 * BODY_BYTES, LEAST_REQUEST_BYTES),
            unpacking: Arc::new(Semaphore::new(REQUESTS_UNPACKED_AT_ONCE)),
        }
    }
}

/// A push's share of memory and slots. Keep it until the push is stored.
pub struct Admission {
    _claim: Claim,
    _slots: OwnedSemaphorePermit,
}

impl Intake {
    pub fn free_slots(&self) -> usize {
        self.slots.available_permits()
    }

    /// A push takes a slot only once it has arrived, so a slow upload holds up nobody else's.
    pub async fn push<T: DeserializeOwned + Send + 'static>(&self, user_id: i32, body: Body) -> Result<(T, Admission)> {
        let mut claim = self.pushes.claim(Some(user_id));
        let sent = receive(body, BATCH_SENT_BYTES, &mut claim).await?;
        let (push, slots) = match self.parse_in_slots(1, sent.clone()).await {
            Err(error) if error.status == StatusCode::PAYLOAD_TOO_LARGE => self.parse_in_slots(SLOTS, sent).await,
            outcome => outcome,
        }?;
        Ok((push, Admission { _claim: claim, _slots: slots }))
    }

    async fn parse_in_slots<T: DeserializeOwned + Send + 'static>(
        &self,
        count: u32,
        sent: Bytes,
    ) -> Result<(T, OwnedSemaphorePermit)> {
        let slots = tokio::time::timeout(SLOT_PATIENCE, self.slots.clone().acquire_many_owned(count)).await;
        let slots = slots.map_err(|_| self.pushes.busy())?.map_err(Error::internal)?;
        // The slots move into the blocking task, which runs on when its client hangs up.
        let parse = move || Ok((CheckedJson::unpack(&sent, count as usize * SLOT_BYTES)?.parse()?, slots));
        tokio::task::spawn_blocking(parse).await?
    }
}

/// The body of any request but a push. Its memory stays claimed until the handler returns.
pub struct Upload {
    intake: Arc<Intake>,
    body: Body,
    _claim: Option<Claim>,
}

impl FromRequest<Services> for Upload {
    type Rejection = Infallible;

    async fn from_request(request: Request, services: &Services) -> Result<Self, Infallible> {
        Ok(Self::new(services.intake.clone(), request.into_body()))
    }
}

impl Upload {
    pub fn new(intake: Arc<Intake>, body: Body) -> Self {
        Self { intake, body, _claim: None }
    }

    pub async fn json<T: DeserializeOwned + Send + 'static>(&mut self, sender: Sender) -> Result<T> {
        let intake = &self.intake;
        let mut claim = intake.requests.claim(sender);
        let sent = receive(std::mem::take(&mut self.body), BODY_BYTES, &mut claim).await?;
        let turn = intake.unpacking.clone().acquire_owned().await.map_err(Error::internal)?;
        let parsing = tokio::task::spawn_blocking(move || -> Result<(T, Claim)> {
            let _turn = turn;
            let json = CheckedJson::unpack(&sent, BODY_BYTES)?;
            claim.grow_to(json.parsed_bytes())?;
            Ok((json.parse()?, claim))
        });
        let (value, claim) = parsing.await??;
        self._claim = Some(claim);
        Ok(value)
    }
}

async fn receive(mut body: Body, limit: usize, claim: &mut Claim) -> Result<Bytes> {
    let mut make_room = |size: usize| match size > limit {
        true => Err(Error::too_large(format!("the body is larger than {} MiB; split it", limit >> 20))),
        false => claim.grow_to(size),
    };
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    make_room(declared)?;
    let (started, mut bytes) = (Instant::now(), Vec::with_capacity(declared));
    loop {
        let earned = STALL_TIMEOUT + Duration::from_secs(bytes.len() as u64 / SLOWEST_BYTES_A_SECOND);
        let deadline = (started + earned.min(UPLOAD_TIMEOUT)).min(Instant::now() + STALL_TIMEOUT);
        let frame = tokio::time::timeout_at(deadline, body.frame()).await.map_err(|_| {
            let message = format!("the upload stalled, or is too slow, after {} bytes", bytes.len());
            Error::new(StatusCode::REQUEST_TIMEOUT, "timeout", message)
        })?;
        let Some(frame) = frame else { return Ok(bytes.into()) };
        let frame = frame.map_err(|error| Error::bad_request(format!("the upload broke off: {error}")))?;
        let data = frame.into_data().unwrap_or_default();
        make_room(bytes.len() + data.len())?;
        bytes.extend_from_slice(&data);
    }
}
