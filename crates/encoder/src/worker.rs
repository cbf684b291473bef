//! Keeps the kernels on one thread.
//!
//! They spread over whichever rayon pool they find themselves in, and would take up the caller's other jobs while they
//! wait. In a pool of one, which works only while its owner sleeps, they do neither.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::mpsc;
use std::{mem, process};

use rayon::{ThreadPool, ThreadPoolBuilder};

struct Worker {
    process: u32,
    pool: Option<ThreadPool>,
}

impl Worker {
    /// A fork copies the pool without its thread, which can then be neither used nor stopped.
    fn forget_if_forked(&mut self) {
        if mem::replace(&mut self.process, process::id()) != self.process {
            mem::forget(self.pool.take());
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.forget_if_forked();
    }
}

thread_local! {
    static WORKER: RefCell<Worker> = const { RefCell::new(Worker { process: 0, pool: None }) };
}

pub fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = mpsc::sync_channel(1);
    WORKER.with_borrow_mut(|worker| {
        worker.forget_if_forked();
        let start = || ThreadPoolBuilder::new().num_threads(1).build().expect("a thread can be started");
        // A panic that reached rayon would abort the process.
        worker.pool.get_or_insert_with(start).spawn(move || _ = sender.send(catch_unwind(AssertUnwindSafe(work))));
    });
    receiver.recv().expect("the worker answers").unwrap_or_else(|panic| resume_unwind(panic))
}
