//! What a run says as a whole: its listing and its errors, in the order of the inputs.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use anyhow::Context;
use tempfile::{SpooledData, SpooledTempFile};

use crate::progress::Progress;
use crate::staged::{self, Staged, is_device};
use crate::tally::name_passed_over;
use crate::{Content, Listing, Plan, Settings, Tally, lock};
use unplant_core::engine::Sanitizer;
use unplant_core::schema::Failure;
use unplant_view::sarif;
use unplant_view::text::{self, Painter};

/// How far the run may get ahead of its oldest unfinished input.
const INPUTS_AHEAD: usize = 4096;
const BYTES_AHEAD: usize = 16 << 20;
/// Further errors of one input are only counted on stderr. The report has them all.
const ERRORS_SHOWN: usize = 100;

/// Holds bytes in memory, or in a nameless temporary file once they are many.
pub(crate) fn spool() -> SpooledTempFile {
    SpooledTempFile::new(4 << 20)
}

/// What one input has to say, until its turn comes.
pub(crate) struct Results {
    pub listing: SpooledTempFile,
    pub tally: Tally,
    errors: Vec<String>,
}

impl Default for Results {
    fn default() -> Self {
        Self { listing: spool(), tally: Tally::default(), errors: Vec::new() }
    }
}

impl Results {
    pub fn fail(&mut self, Failure { source, line, error, .. }: Failure) {
        self.tally.failures += 1;
        match line {
            None => self.errors.push(format!("{source}: {error}")),
            Some(line) if self.tally.failures <= ERRORS_SHOWN => self.errors.push(format!("{source}:{line}: {error}")),
            Some(_) if self.tally.failures == ERRORS_SHOWN + 1 => {
                self.errors.push(format!("{source}: further records fail too; the JSON report lists them all"));
            }
            Some(_) => {}
        }
    }

    /// Forgets the results so far, but not the errors.
    pub fn withdraw(&mut self) {
        (self.listing, self.tally) = (spool(), Tally::default());
    }

    fn weight(&mut self) -> usize {
        self.listing.stream_position().unwrap_or(0) as usize + self.errors.iter().map(String::len).sum::<usize>()
    }
}

enum Destination {
    Stdout,
    File(Staged),
    Device(File),
    /// Until the run ends, when it is wrapped up for stdout.
    Sarif(SpooledTempFile),
}

pub(crate) struct Console<'a> {
    pub text: Painter,
    settings: &'a Settings,
    progress: &'a Progress,
    state: Mutex<State>,
    /// The input whose turn it is. These two change only under the lock, and are read without it.
    head: AtomicUsize,
    waiting_bytes: AtomicUsize,
}

struct State {
    destination: Destination,
    waiting: BTreeMap<usize, Results>,
    tally: Tally,
}

impl<'a> Console<'a> {
    pub fn new(settings: &'a Settings, plan: &Plan, progress: &'a Progress) -> anyhow::Result<Self> {
        let destination = match settings.report.as_ref().filter(|path| path.as_os_str() != "-") {
            None if settings.listing == Listing::Sarif => Destination::Sarif(spool()),
            None => Destination::Stdout,
            Some(path) if is_device(path) => Destination::Device(
                File::options().append(true).open(path).with_context(|| format!("cannot write {}", path.display()))?,
            ),
            Some(path) => {
                let mut file = Staged::new(path.clone(), Content::Report).in_folders(&[plan.shared_folder_mode]);
                // Fail now, not after the work is done.
                file.flush()?;
                Destination::File(file)
            }
        };
        let state = Mutex::new(State { destination, waiting: BTreeMap::new(), tally: Tally::default() });
        let (head, waiting_bytes) = Default::default();
        Ok(Self { text: Painter::for_stdout(), settings, progress, state, head, waiting_bytes })
    }

    pub fn has_room_for(&self, index: usize) -> bool {
        index < self.head.load(SeqCst) + INPUTS_AHEAD && self.waiting_bytes.load(SeqCst) < BYTES_AHEAD
    }

    /// Shows what an unfinished input has so far, if it is its turn.
    pub fn offer(&self, index: usize, results: &mut Results) {
        if self.head.load(SeqCst) == index {
            self.show(&mut lock(&self.state).destination, results);
        }
    }

    pub fn conclude(&self, index: usize, mut results: Results) {
        let state = &mut *lock(&self.state);
        self.waiting_bytes.fetch_add(results.weight(), SeqCst);
        state.waiting.insert(index, results);
        while let Some(mut results) = state.waiting.remove(&self.head.load(SeqCst)) {
            self.waiting_bytes.fetch_sub(results.weight(), SeqCst);
            self.show(&mut state.destination, &mut results);
            state.tally.add(results.tally);
            self.head.fetch_add(1, SeqCst);
        }
    }

    fn show(&self, destination: &mut Destination, results: &mut Results) {
        if results.weight() == 0 {
            return;
        }
        let listing = std::mem::replace(&mut results.listing, spool());
        let copy = |to: &mut dyn Write| match listing.into_inner() {
            SpooledData::InMemory(bytes) => to.write_all(bytes.get_ref()),
            SpooledData::OnDisk(mut file) => file.rewind().and_then(|()| io::copy(&mut file, to)).map(drop),
        };
        if !results.errors.is_empty() {
            self.progress.suspend(|| results.errors.drain(..).for_each(print_error));
        }
        match destination {
            Destination::Stdout => self.progress.suspend(|| to_stdout(copy)),
            Destination::File(file) => copy(file).unwrap_or_else(|error| give_up(error)),
            Destination::Sarif(held) => copy(held).unwrap_or_else(|error| give_up(error)),
            Destination::Device(file) => {
                copy(file).unwrap_or_else(|error| give_up(format_args!("cannot write the report: {error}")));
            }
        }
    }

    /// Ends a run whose inputs have all concluded.
    pub fn close(self, plan: &Plan, sanitizer: &Sanitizer) -> anyhow::Result<Tally> {
        let State { destination, mut tally, .. } = self.state.into_inner().unwrap_or_else(|poison| poison.into_inner());
        tally.passed_over = name_passed_over(&plan.passed_over);
        if !self.settings.allow_empty {
            let but = if tally.failures > 0 { " that could be processed" } else { "" };
            let missing = self.settings.ids.iter().filter(|id| !tally.ids.contains(*id));
            let mut errors: Vec<String> = missing.map(|id| format!("no conversation{but} has the id {id:?}")).collect();
            if errors.is_empty() && tally.records() + tally.failures == 0 {
                errors.push("found nothing to scan; pass --allow-empty if that is expected".to_owned());
            }
            tally.failures += errors.len();
            errors.into_iter().for_each(print_error);
        }
        match destination {
            Destination::File(file) => file.commit(plan.shared_file_mode())?,
            Destination::Sarif(mut listing) => {
                listing.rewind()?;
                to_stdout(|stdout| sarif::write_log(listing, sanitizer, tally.failures == 0, stdout));
            }
            Destination::Stdout | Destination::Device(_) => {}
        }
        Ok(tally)
    }
}

/// Writes and flushes, or ends the run: quietly, if the reader has merely gone away.
pub(crate) fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) {
    let mut stdout = io::stdout().lock();
    match write(&mut stdout).and_then(|()| stdout.flush()) {
        Ok(()) => {}
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => staged::exit(1),
        Err(error) => give_up(format_args!("cannot write to stdout: {error}")),
    }
}

fn give_up(error: impl Display) -> ! {
    print_error(error);
    staged::exit(1)
}

/// Prints one line on stderr. File names and causes may hold anything, so it is escaped.
pub fn print_error(error: impl Display) {
    print_labelled("error", text::ERROR, &error.to_string());
}

pub fn print_warning(warning: String) {
    print_labelled("warning", text::WARNING, &warning);
}

fn print_labelled(label: &str, style: anstyle::Style, message: &str) {
    let line = format!("{style}{label}{style:#}: {}\n", unplant_core::wording::escape(message));
    let _ = anstream::stderr().write_all(line.as_bytes());
}
