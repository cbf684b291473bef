//! Keeps `os.fork` and the engine apart. A lock that a scan held at the fork would stay locked in the child.
//!
//! These are counters and no lock, since a lock's queue of waiting threads would be copied too.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

use pyo3::prelude::*;

const PAUSE: Duration = Duration::from_micros(200);

static FORKS: AtomicUsize = AtomicUsize::new(0);
static SCANS: AtomicUsize = AtomicUsize::new(0);

/// While this lives, a fork waits.
pub struct NoFork(());

impl NoFork {
    pub fn wait() -> Self {
        loop {
            SCANS.fetch_add(1, SeqCst);
            let attempt = Self(());
            if FORKS.load(SeqCst) == 0 {
                return attempt;
            }
            drop(attempt);
            sleep(PAUSE);
        }
    }
}

impl Drop for NoFork {
    fn drop(&mut self) {
        SCANS.fetch_sub(1, SeqCst);
    }
}

#[pyfunction]
pub fn before_fork(py: Python<'_>) {
    FORKS.fetch_add(1, SeqCst);
    py.detach(|| {
        while SCANS.load(SeqCst) > 0 {
            sleep(PAUSE);
        }
    });
}

#[pyfunction]
pub fn after_fork_in_parent() {
    // A fork that began before the import has not been counted.
    let _ = FORKS.fetch_update(SeqCst, SeqCst, |forks| forks.checked_sub(1));
}

#[pyfunction]
pub fn after_fork_in_child() {
    SCANS.store(0, SeqCst);
    FORKS.store(0, SeqCst);
}
