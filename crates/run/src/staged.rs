//! Files that appear whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock};

use tempfile::NamedTempFile;

use crate::lock;
use crate::plan::parent;

const PREFIX: &str = ".unplant-";
const SUFFIX: &str = ".partial";
const BUFFER: usize = 256 << 10;

static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Shared while a file is created and listed, and exclusive while the process exits.
static EXIT: RwLock<()> = RwLock::new(());

/// A file under a temporary name. Dropping it leaves nothing behind.
pub struct Staged {
    target: PathBuf,
    buffer: Vec<u8>,
    /// Created on first need, so that an input that turns out to be skipped touches no folder.
    file: Option<(NamedTempFile, Listed)>,
}

struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        lock(&UNFINISHED).remove(&self.0);
    }
}

impl Staged {
    pub fn new(target: PathBuf) -> Self {
        Self { target, buffer: Vec::new(), file: None }
    }

    /// Gives the file its final name. Without `permissions` it stays private to its owner.
    pub fn commit(mut self, permissions: Option<Permissions>) -> io::Result<()> {
        self.flush()?;
        let Some((file, _listed)) = self.file.take() else { return Ok(()) };
        if let Some(permissions) = permissions {
            // Some file systems have no permissions to set, and the file is then no more open than before.
            let _ = file.as_file().set_permissions(permissions);
        }
        file.persist(&self.target).map(drop).map_err(|error| self.explain(&error.error))
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (file, _) = match &mut self.file {
            Some(file) => file,
            empty => empty.insert(create(parent(&self.target))?),
        };
        file.as_file_mut().write_all(&self.buffer)?;
        self.buffer.clear();
        file.as_file_mut().write_all(bytes)
    }

    fn explain(&self, error: &io::Error) -> io::Error {
        // The temporary name means nothing to the user.
        let cause = error.to_string();
        let cause = cause.split(" at path ").next().unwrap_or_default();
        io::Error::new(error.kind(), format!("cannot write {}: {cause}", self.target.display()))
    }
}

impl Write for Staged {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.buffer.len() + bytes.len() > BUFFER {
            self.append(bytes).map_err(|error| self.explain(&error))?;
        } else {
            self.buffer.extend_from_slice(bytes);
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.append(&[]).map_err(|error| self.explain(&error))
    }
}

fn create(folder: &Path) -> io::Result<(NamedTempFile, Listed)> {
    let _running = EXIT.read();
    let folder = Path::new(".").join(folder);
    let open = || tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(&folder);
    let file = match open() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => fs::create_dir_all(&folder).and_then(|()| open()),
        opened => opened,
    }?;
    // The lock only tells `remove_abandoned` that this process is alive.
    let _ = file.as_file().try_lock();
    let listed = Listed(file.path().to_owned());
    lock(&UNFINISHED).insert(listed.0.clone());
    Ok((file, listed))
}

/// The permissions for what is made from a file: its own, without set-id and sticky bits.
pub fn permissions_of(input: &fs::Metadata) -> Permissions {
    #[cfg(unix)]
    return std::os::unix::fs::PermissionsExt::from_mode(std::os::unix::fs::MetadataExt::mode(input) & 0o777);
    #[cfg(not(unix))]
    input.permissions()
}

/// Removes every unfinished file and ends the process.
pub fn exit(code: u8) -> ! {
    let _exiting = EXIT.write();
    for path in lock(&UNFINISHED).iter() {
        let _ = fs::remove_file(path);
    }
    std::process::exit(code.into())
}

/// SIGHUP is left alone, so that `nohup` keeps its meaning.
pub(crate) fn clean_up_on_interrupt() -> io::Result<()> {
    #[cfg(unix)]
    {
        use signal_hook::consts::{SIGINT, SIGTERM};
        let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
        std::thread::Builder::new().spawn(move || signals.forever().next().map(|signal| exit(128 + signal as u8)))?;
    }
    Ok(())
}

/// Removes the unfinished files that a killed run left in `folder`.
pub(crate) fn remove_abandoned(folder: &Path) {
    for entry in fs::read_dir(Path::new(".").join(folder)).into_iter().flatten().flatten() {
        let is_ours = entry.file_name().to_str().is_some_and(|name| name.starts_with(PREFIX) && name.ends_with(SUFFIX))
            && entry.file_type().is_ok_and(|kind| kind.is_file());
        if is_ours && File::open(entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
