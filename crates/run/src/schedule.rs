//! Shares the inputs among equal workers.
//!
//! A worker opens the next input and works through it batch by batch. When none is left to open,
//! or the run is too far ahead of its oldest input, it joins an input that is already open.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::ordered::Ordered;
use crate::output::Form;
use crate::plan::Input;
use crate::sink::Sink;
use crate::work::Piece;
use crate::{Run, lock, staged};
use unplant_store::container::{Container, Frames};
use unplant_store::input::{Compression, Frame, Reader, Source, Stop};

const BATCH_BYTES: usize = 64 << 10;
/// One record at a time, so that the workers wait for the judge side by side.
const JUDGED_BATCH_BYTES: usize = 1;
/// What a record weighs besides its bytes, so that tiny records make no huge batch.
const RECORD_OVERHEAD: usize = 256;
/// The engine recurses through nested JSON, and again through JSON in its strings.
pub const STACK_BYTES: usize = 16 << 20;

/// Consecutive frames or pieces of one input.
struct Batch<Item> {
    items: Vec<Item>,
    /// How the input ended, on its last batch.
    end: Option<Result<(), String>>,
}

/// An open input.
struct Job<'r> {
    source: String,
    /// None once its last batch is taken.
    reader: Mutex<Option<Frames<'r>>>,
    /// It may pause, and what came before a pause must not wait for what comes after.
    is_stream: bool,
    /// Its file is not read from start to end, so progress goes by its records.
    is_container: bool,
    /// Its output cannot be written, so reading on is useless.
    is_abandoned: AtomicBool,
    sink: Ordered<Batch<Piece>, Sink<'r>>,
}

#[derive(Default)]
struct Queue<'r> {
    next: usize,
    /// How many inputs are taken and not yet in `open`.
    opening: usize,
    open: BTreeMap<usize, Arc<Job<'r>>>,
}

struct Workers<'r> {
    run: &'r Run<'r>,
    queue: Mutex<Queue<'r>>,
    changed: Condvar,
}

/// Threads with the stack that the engine needs.
pub fn thread_pool(jobs: usize) -> anyhow::Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new().num_threads(jobs).stack_size(STACK_BYTES).build()?)
}

pub(crate) fn work_through<'r>(run: &'r Run<'r>) -> anyhow::Result<()> {
    let workers = Workers { run, queue: Mutex::default(), changed: Condvar::new() };
    // The other workers would wait for ever for a batch that a panic took with it.
    let work = || catch_unwind(AssertUnwindSafe(|| workers.work())).unwrap_or_else(|_| staged::exit(1));
    let is_tiny = |input: &Input| input.path.metadata().is_ok_and(|file| file.is_file() && file.len() < 16 << 10);
    if run.settings.jobs == 1
        || matches!(&run.plan.inputs[..], [only] if is_tiny(only) && run.sanitizer.judge.is_none())
    {
        work();
    } else {
        thread_pool(run.settings.jobs)?.broadcast(|_| work());
    }
    Ok(())
}

impl<'r> Workers<'r> {
    fn work(&self) {
        while let Some((index, job)) = self.assign() {
            while job.step(self.run) {}
            lock(&self.queue).open.remove(&index);
            self.changed.notify_all();
        }
    }

    fn assign(&self) -> Option<(usize, Arc<Job<'r>>)> {
        let mut queue = lock(&self.queue);
        loop {
            let index = queue.next;
            let is_left = index < self.run.plan.inputs.len();
            if is_left && self.run.console.has_room_for(index) {
                queue.next += 1;
                queue.opening += 1;
                drop(queue);
                let job = Job::open(self.run, index).map(Arc::new);
                queue = lock(&self.queue);
                queue.opening -= 1;
                self.changed.notify_all();
                if let Some(job) = job {
                    queue.open.insert(index, Arc::clone(&job));
                    return Some((index, job));
                }
            } else if let Some((&index, job)) = queue.open.iter().min_by_key(|(_, job)| Arc::strong_count(job)) {
                return Some((index, Arc::clone(job)));
            } else if is_left || queue.opening > 0 {
                queue = self.changed.wait(queue).unwrap_or_else(PoisonError::into_inner);
            } else {
                return None;
            }
        }
    }
}

impl<'r> Job<'r> {
    /// None when the input is already dealt with: it failed, or an earlier run's outputs stand.
    fn open(run: &'r Run<'r>, index: usize) -> Option<Self> {
        let input = &run.plan.inputs[index];
        if run.settings.resume
            && let Some(earlier) = run.resume(input)
        {
            run.console.conclude(index, earlier);
            return None;
        }
        let mut sink = Sink::new(run, index);
        let opened =
            input.fault.clone().map_or_else(|| open(run, input).map_err(|error| format!("cannot read: {error}")), Err);
        let started = opened.and_then(|(frames, form, metadata)| {
            let is_stream = metadata.is_none() && matches!(form, Form::Stream(Compression::None));
            let is_container = matches!(form, Form::Container(_));
            sink.start(form, metadata).map(|()| (frames, is_stream, is_container))
        });
        match started {
            Err(fault) => {
                sink.conclude(Err(fault));
                None
            }
            Ok((frames, is_stream, is_container)) => Some(Self {
                source: input.source(),
                reader: Mutex::new(Some(frames)),
                is_stream,
                is_container,
                is_abandoned: AtomicBool::new(false),
                sink: Ordered::new(sink, 4 * run.settings.jobs + 8),
            }),
        }
    }

    /// Takes one batch from reading to the sink. Returns false when there was none left.
    fn step(&self, run: &Run<'_>) -> bool {
        let mut slot = lock(&self.reader);
        let Some(reader) = slot.as_mut() else { return false };
        self.sink.wait_for_room();
        let (Batch { items, end }, bytes) =
            self.read(reader, if run.sanitizer.judge.is_some() { JUDGED_BATCH_BYTES } else { BATCH_BYTES });
        let ticket = self.sink.ticket(bytes);
        slot.take_if(|_| end.is_some());
        drop(slot);
        run.progress.advance(if self.is_container { bytes as u64 } else { 0 });

        let items = items.into_iter().map(|frame| run.finish(frame, &self.source)).collect();
        self.sink.deliver(ticket, Batch { items, end }, |mut sink, batch| {
            if !sink.accept(batch.items) {
                self.is_abandoned.store(true, Relaxed);
            }
            let Some(end) = batch.end else { return Some(sink) };
            sink.conclude(end);
            None
        });
        true
    }

    fn read(&self, reader: &mut Frames<'_>, limit: usize) -> (Batch<Frame>, usize) {
        let mut batch = Batch { items: Vec::new(), end: self.is_abandoned.load(Relaxed).then_some(Ok(())) };
        let mut bytes = 0;
        while bytes < limit && batch.end.is_none() {
            match reader.next(!self.is_stream || batch.items.is_empty()) {
                Ok(Some(frame)) => {
                    bytes += RECORD_OVERHEAD + frame.size();
                    batch.items.push(frame);
                }
                Ok(None) => batch.end = Some(Ok(())),
                Err(Stop::Fault(fault)) => batch.end = Some(Err(fault)),
                Err(Stop::Pause) => break,
            }
        }
        (batch, bytes)
    }
}

/// The input's frames, its form and, if it is a regular file, its state before reading.
fn open<'r>(run: &Run<'r>, input: &Input) -> io::Result<(Frames<'r>, Form, Option<Metadata>)> {
    let (limit, hints) = (run.settings.max_record_bytes, &run.sanitizer.policy.hints);
    let stream = |source: Source<'r>, metadata| {
        let form = Form::Stream(source.compression);
        (Reader::new(source, limit, hints).into(), form, metadata)
    };
    if input.is_stdin() {
        return Ok(stream(Source::new(run.progress.watch(io::stdin()))?, None));
    }
    let file = File::open(&input.path)?;
    let metadata = Some(file.metadata()?).filter(Metadata::is_file);
    Ok(match Container::open(&input.path, limit, hints)? {
        Some(container) => (container.frames()?, Form::Container(container), metadata),
        None => stream(Source::new(run.progress.watch(file))?, metadata),
    })
}
