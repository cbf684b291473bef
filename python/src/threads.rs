//! Runs the engine without the GIL, on threads that end with the call, so that a forked child misses none.
//!
//! Even one input gets a thread, since the caller's stack may be too small for deeply nested JSON.

use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, Builder, ScopedJoinHandle};
use std::time::{Duration, Instant};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::fork::NoFork;
use unplant::cli::embedded::STACK_BYTES;

/// How often a waiting caller looks for Ctrl-C.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(100);

pub fn run<Output: Send>(py: Python<'_>, work: impl FnOnce() -> Output + Send) -> PyResult<Output> {
    py.detach(|| {
        let _no_fork = NoFork::wait();
        thread::scope(|scope| join(builder().spawn_scoped(scope, work)?))
    })
}

/// The result for each input, in order, from at most `jobs` threads or one for each core.
pub fn map<Input: Sync, Output: Send>(
    py: Python<'_>,
    inputs: &[Input],
    jobs: Option<NonZeroUsize>,
    work: impl Fn(&Input) -> Output + Sync,
) -> PyResult<Vec<Output>> {
    let jobs = jobs.or_else(|| thread::available_parallelism().ok()).map_or(1, usize::from).min(inputs.len());
    let next = AtomicUsize::new(0);
    let take = || {
        let index = next.fetch_add(1, Relaxed);
        let input = inputs.get(index)?;
        let _no_fork = NoFork::wait();
        Some((index, work(input)))
    };
    let mut outputs = py.detach(|| {
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let spawn = |sender: mpsc::Sender<_>| {
                builder().spawn_scoped(scope, move || std::iter::from_fn(take).for_each(|done| _ = sender.send(done)))
            };
            let workers: Result<Vec<_>, _> = std::iter::repeat_n(sender, jobs).map(spawn).collect();
            let outputs = workers.map_err(PyErr::from).and_then(|workers| {
                let outputs = receive(&receiver)?;
                workers.into_iter().try_for_each(join).map(|()| outputs)
            });
            // After an error the workers take no further input.
            next.store(inputs.len(), Relaxed);
            outputs
        })
    })?;
    outputs.sort_unstable_by_key(|&(index, _)| index);
    Ok(outputs.into_iter().map(|(_, output)| output).collect())
}

fn receive<Output>(receiver: &mpsc::Receiver<Output>) -> PyResult<Vec<Output>> {
    let (mut outputs, mut checked) = (Vec::new(), Instant::now());
    loop {
        match receiver.recv_timeout(SIGNAL_INTERVAL) {
            Ok(output) => outputs.push(output),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return Ok(outputs),
        }
        if checked.elapsed() >= SIGNAL_INTERVAL {
            // An interpreter that is shutting down has no signal to give.
            Python::try_attach(|py| py.check_signals()).unwrap_or(Ok(()))?;
            checked = Instant::now();
        }
    }
}

fn builder() -> Builder {
    Builder::new().name("unplant".to_owned()).stack_size(STACK_BYTES)
}

fn join<Output>(worker: ScopedJoinHandle<'_, Output>) -> PyResult<Output> {
    worker.join().map_err(|_| PyRuntimeError::new_err("an internal error stopped unplant; please report it"))
}
