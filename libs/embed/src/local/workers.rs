//! Threads that each run one job at a time, on one core. That beats sharing every product among the cores.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};

use anyhow::Context;
use tokio::sync::oneshot;

use crate::Error;

type Job = Box<dyn FnOnce() + Send>;

#[derive(Clone, Copy, PartialEq)]
pub enum Priority {
    Normal,
    Low,
}

/// The threads end when it is dropped.
pub struct Workers {
    jobs: mpsc::Sender<Job>,
}

/// Dropping it cancels a job that has not started.
pub struct Pending<T>(oneshot::Receiver<anyhow::Result<T>>);

impl Workers {
    pub fn start(name: &'static str, threads: usize, priority: Priority) -> Result<Self, Error> {
        let (jobs, queue) = mpsc::channel::<Job>();
        let queue = Arc::new(Mutex::new(queue));
        for _ in 0..threads {
            // candle spreads its work over the rayon pool that it is called in. A pool of one keeps the work here.
            let pool = rayon::ThreadPoolBuilder::new().num_threads(1).thread_name(|_| name.to_owned()).build();
            let pool = pool.map_err(|error| Error::Unavailable(format!("cannot start a thread: {error}")))?;
            let queue = Arc::clone(&queue);
            pool.spawn(move || {
                if priority == Priority::Low {
                    lower_thread_priority();
                }
                let next = || queue.lock().ok()?.recv().ok();
                while let Some(job) = next() {
                    // A panic drops the job's sender, which tells whoever waits.
                    let _ = catch_unwind(AssertUnwindSafe(job));
                }
            });
        }
        Ok(Self { jobs })
    }

    pub fn submit<T: Send + 'static>(&self, work: impl FnOnce() -> anyhow::Result<T> + Send + 'static) -> Pending<T> {
        let (sender, receiver) = oneshot::channel();
        let _ = self.jobs.send(Box::new(move || {
            if !sender.is_closed() {
                let _ = sender.send(work());
            }
        }));
        Pending(receiver)
    }
}

impl<T> Pending<T> {
    pub async fn finish(self) -> anyhow::Result<T> {
        self.0.await.ok().context("the model's thread panicked")?
    }
}

/// Only on Linux does this call apply to one thread.
#[cfg(target_os = "linux")]
fn lower_thread_priority() {
    if let Err(error) = rustix::process::setpriority_process(None, 19) {
        tracing::warn!("cannot lower the priority of embedding: {error}");
    }
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code, reason = "declares a function of the system that takes two integers")]
fn lower_thread_priority() {
    const QOS_CLASS_UTILITY: u32 = 0x11;
    unsafe extern "C" {
        safe fn pthread_set_qos_class_self_np(class: u32, relative_priority: i32) -> i32;
    }
    pthread_set_qos_class_self_np(QOS_CLASS_UTILITY, 0);
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn lower_thread_priority() {}
