//! Files that appear whole or not at all.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, RwLock};

use tempfile::NamedTempFile;

use crate::lock;
use crate::ownership::{Content, FOREIGN};

pub(crate) const PRIVATE_FOLDER: u32 = 0o700;
const PREFIX: &str = ".unplant-";
const SUFFIX: &str = ".partial";
const BUFFER: usize = 256 << 10;

static UNFINISHED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
/// Shared while a file is created and listed, and exclusive while the process exits.
static EXIT: RwLock<()> = RwLock::new(());

/// A file under a temporary name. Dropping it leaves nothing behind.
pub struct Staged {
    target: PathBuf,
    content: Content,
    folder_modes: Vec<u32>,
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
    pub fn new(target: PathBuf, content: Content) -> Self {
        Self { target, content, folder_modes: Vec::new(), buffer: Vec::new(), file: None }
    }

    /// The modes of the folders that it has to make, from its own upwards. The last serves for all above.
    pub(crate) fn in_folders(self, modes: &[u32]) -> Self {
        Self { folder_modes: modes.to_vec(), ..self }
    }

    /// Whether its name is taken by a file that is not known to be unplant's.
    pub(crate) fn is_obstructed(&self) -> bool {
        !self.content.may_replace(&self.target)
    }

    /// Has a library write the whole file by its path. `write` gets that, and the final one.
    pub(crate) fn fill(&mut self, write: impl FnOnce(&Path, &Path) -> io::Result<()>) -> io::Result<()> {
        self.flush()?;
        let (file, _) = self.file.as_ref().expect("a flush creates the file");
        write(file.path(), &self.target).map_err(|error| self.explain(&error))
    }

    /// Gives the file its final name, once its bytes are on disk. Without a `mode` it stays private to its owner.
    pub fn commit(mut self, mode: Option<u32>) -> io::Result<()> {
        self.flush()?;
        let Some((file, _listed)) = self.file.take() else { return Ok(()) };
        self.rename(file, mode).map_err(|error| self.explain(&error))
    }

    fn rename(&self, file: NamedTempFile, mode: Option<u32>) -> io::Result<()> {
        if self.is_obstructed() && !are_equal(file.path(), &self.target).unwrap_or(false) {
            return Err(io::Error::other(format!("it {FOREIGN}")));
        }
        self.content.mark(file.path());
        #[cfg(unix)]
        if let Some(mode) = mode {
            // Some file systems have no permissions to set, and the file is then no more open than before.
            let _ = file.as_file().set_permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
        }
        match file.as_file().sync_all() {
            Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {}
            synced => synced?,
        }
        file.persist(&self.target)?;
        // A report announces what came before it, so it must never be the only one to survive a power cut.
        if !matches!(self.content, Content::Report) {
            sync_name(&self.target);
        }
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let (file, _) = match &mut self.file {
            Some(file) => file,
            empty => empty.insert(create(parent(&self.target), &self.folder_modes)?),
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

fn create(folder: &Path, modes: &[u32]) -> io::Result<(NamedTempFile, Listed)> {
    let _running = EXIT.read();
    let folder = Path::new(".").join(folder);
    make_folder(&folder, modes)?;
    let file = tempfile::Builder::new().prefix(PREFIX).suffix(SUFFIX).tempfile_in(&folder)?;
    // The lock only tells `remove_abandoned` that this process is alive.
    let _ = file.as_file().try_lock();
    let listed = Listed(file.path().to_owned());
    lock(&UNFINISHED).insert(listed.0.clone());
    Ok((file, listed))
}

fn make_folder(folder: &Path, modes: &[u32]) -> io::Result<()> {
    let Some(above) = folder.parent().filter(|_| !folder.exists()) else { return Ok(()) };
    make_folder(above, if modes.len() > 1 { &modes[1..] } else { modes })?;
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, modes.first().unwrap_or(&0) | PRIVATE_FOLDER);
    // `recursive` also accepts that another thread was first.
    builder.recursive(true).create(folder).inspect(|()| sync_name(folder))
}

/// A new name survives a power cut only once its folder is synced. Not every file system can do that.
pub(crate) fn sync_name(path: &Path) {
    let _ = File::open(Path::new(".").join(parent(path))).and_then(|folder| folder.sync_all());
}

/// Whether `old` is a file with the bytes of `new`, so that replacing it loses nothing.
fn are_equal(new: &Path, old: &Path) -> io::Result<bool> {
    if !old.is_file() || old.metadata()?.len() != new.metadata()?.len() {
        return Ok(false);
    }
    let (mut new, mut old) = (BufReader::new(File::open(new)?), BufReader::new(File::open(old)?));
    loop {
        let count = new.fill_buf()?.len().min(old.fill_buf()?.len());
        if count == 0 || new.buffer()[..count] != old.buffer()[..count] {
            return Ok(count == 0);
        }
        new.consume(count);
        old.consume(count);
    }
}

/// A pipe or device, which cannot be replaced by a rename.
pub(crate) fn is_device(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder == "/dev" || folder.ends_with("fd") && folder.starts_with("/dev"))
        || path.metadata().is_ok_and(|file| !file.is_file())
}

/// The permissions for what is made from a file or folder: its own, without set-id and sticky bits.
pub(crate) fn mode_of(input: &fs::Metadata) -> u32 {
    cfg_select! {
        unix => std::os::unix::fs::MetadataExt::mode(input) & 0o777,
        _ => if input.is_dir() { 0o777 } else { 0o666 },
    }
}

/// Removes every unfinished file and ends the process.
pub(crate) fn exit(code: u8) -> ! {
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

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}
