//! The progress bar: on a terminal only, and only once a run has proved long.

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::Plan;

const DELAY: Duration = Duration::from_millis(500);
const WITH_TOTAL: &str = "{wide_bar} {bytes}/{total_bytes}, {bytes_per_sec}, {eta} left";
const WITHOUT_TOTAL: &str = "{spinner} {bytes}, {bytes_per_sec}, {elapsed}";

/// Counts bytes as they lie on disk, so that compressed files have a known total.
#[derive(Clone)]
pub(crate) struct Progress(Option<ProgressBar>);

impl Progress {
    pub fn new(plan: &Plan, quiet: bool) -> Self {
        let has_stdin = plan.inputs.iter().any(|input| input.is_stdin());
        // A bar would scribble over data that is typed or shown on the same terminal.
        let is_shared = has_stdin && (io::stdin().is_terminal() || io::stdout().is_terminal());
        if quiet || is_shared || !io::stderr().is_terminal() {
            return Self(None);
        }
        let sizes = plan.inputs.iter().filter_map(|input| input.path.metadata().ok()).map(|file| file.len());
        let total = (!has_stdin).then(|| sizes.sum());
        let style = ProgressStyle::with_template(if has_stdin { WITHOUT_TOTAL } else { WITH_TOTAL });
        let bar = ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden());
        Self(Some(bar.with_style(style.expect("the templates are valid"))))
    }

    pub fn advance(&self, bytes: u64) {
        if let Some(bar) = &self.0 {
            if bar.is_hidden() && bar.elapsed() > DELAY {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.inc(bytes);
        }
    }

    pub fn watch<R: Read>(&self, reader: R) -> Watched<R> {
        Watched { reader, progress: self.clone() }
    }

    /// Runs `print` with the bar out of the way.
    pub fn suspend(&self, print: impl FnOnce()) {
        match &self.0 {
            Some(bar) => bar.suspend(print),
            None => print(),
        }
    }

    pub fn finish(&self) {
        self.0.iter().for_each(ProgressBar::finish_and_clear);
    }
}

pub(crate) struct Watched<R> {
    reader: R,
    progress: Progress,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer).inspect(|&count| self.progress.advance(count as u64))
    }
}
