//! Lists a run's inputs and their outputs, and refuses a run that would overwrite one with another.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Settings;
use crate::audit;
use unplant_store::walk;

pub struct Plan {
    pub(crate) inputs: Vec<Input>,
}

pub(crate) struct Input {
    pub path: PathBuf,
    /// It was on the command line, not found in a walk.
    pub is_named: bool,
    /// Why the walk could not go on here.
    pub fault: Option<String>,
    /// Where its outputs go; None under `check` and for stdin.
    folder: Option<PathBuf>,
}

impl Input {
    pub fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    /// Its name in reports.
    pub fn source(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    pub fn output(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(walk::sanitized_name(self.path.file_name()?)))
    }

    /// Its own report. One for the whole run takes its place, except that `--resume` needs both.
    pub fn report(&self, settings: &Settings) -> Option<PathBuf> {
        let folder = self.folder.as_ref().filter(|_| settings.report.is_none() || settings.resume)?;
        Some(folder.join(walk::report_name(self.path.file_name()?)))
    }
}

impl Plan {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut resolver = Resolver::default();
        let own_report = settings.report.as_deref().filter(|path| is_report(path)).map(|path| resolver.entry(path));
        let own_log = settings.audit_log.as_deref().map(|path| resolver.entry(path));
        let review_dir = settings.review_dir.as_deref().map(|path| resolver.folder(path));
        let (mut inputs, mut entries, mut targets) = (Vec::new(), FxHashSet::default(), Vec::new());
        for path in &settings.paths {
            let is_named = path.as_os_str() == "-" || !path.is_dir();
            let found: Vec<walk::Found> = match is_named {
                true => vec![walk::Found { path: path.clone(), is_link: true, fault: None }],
                false => walk::files(path, !settings.writes).collect(),
            };
            // What an earlier run diverted is read only when the walk starts there.
            let set_aside =
                review_dir.as_ref().filter(|folder| !is_named && !resolver.folder(path).starts_with(folder));
            for walk::Found { path, is_link, fault } in found {
                let input = Input { path, is_named, fault, folder: None };
                let location = if input.is_stdin() { Path::new("/dev/stdin") } else { &input.path };
                let entry = resolver.entry(location);
                let is_own = own_report.as_ref() == Some(&entry)
                    || own_log.as_ref().is_some_and(|log| *log == entry && audit::is_log(log))
                    || set_aside.is_some_and(|folder| entry.starts_with(folder));
                if (is_named || !is_own) && entries.insert(entry) {
                    targets.extend(is_link.then(|| fs::canonicalize(location).ok()).flatten());
                    inputs.push(input);
                }
            }
        }
        let mut plan = Self { inputs };
        if settings.writes {
            plan.place_outputs(settings, &mut resolver);
        }
        if settings.writes || own_log.is_some() {
            entries.extend(targets);
            plan.refuse_collisions(settings, &entries, &mut resolver)?;
        }
        Ok(plan)
    }

    /// `--out-dir` stands for the deepest folder that holds every path on the command line.
    fn place_outputs(&mut self, settings: &Settings, resolver: &mut Resolver) {
        let named = settings.paths.iter().filter(|path| path.as_os_str() != "-" && path.exists());
        let folders = named.map(|path| resolver.folder(if path.is_dir() { path } else { parent(path) }));
        let shared = |a: PathBuf, b: PathBuf| a.iter().zip(&b).take_while(|(a, b)| a == b).map(|pair| pair.0).collect();
        let root: PathBuf = folders.reduce(shared).unwrap_or_default();
        for input in self.inputs.iter_mut().filter(|input| !input.is_stdin() && input.fault.is_none()) {
            let folder = parent(&input.path);
            input.folder = match &settings.out_dir {
                None => Some(folder.to_owned()),
                Some(out_dir) => {
                    let resolved = resolver.folder(folder);
                    let below = resolved.strip_prefix(&root).unwrap_or(&resolved).components();
                    let names = below.filter(|part| matches!(part, std::path::Component::Normal(_)));
                    Some(out_dir.components().chain(names).collect())
                }
            };
        }
    }

    fn refuse_collisions(&self, settings: &Settings, read: &FxHashSet<PathBuf>, resolver: &mut Resolver) -> Result<()> {
        let own = self.inputs.iter().flat_map(|input| [input.output(), input.report(settings)]);
        let report = settings.report.clone().filter(|path| path.as_os_str() != "-");
        let mut written = FxHashSet::default();
        for output in own.chain([report, settings.audit_log.clone()]).flatten() {
            let entry = resolver.entry(&output);
            if read.contains(&entry) {
                bail!("{} is an input and would be overwritten; leave it out or write elsewhere", output.display());
            }
            if !written.insert(entry) {
                bail!("two outputs would both be written to {}", output.display());
            }
        }
        Ok(())
    }

    pub(crate) fn output_folders(&self) -> BTreeSet<&Path> {
        self.inputs.iter().filter_map(|input| input.folder.as_deref()).collect()
    }
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}

/// Whether the file is empty or an earlier report, so that a walk need not take it for an input.
fn is_report(path: &Path) -> bool {
    const START: &[u8] = b"{\"schema\":";
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(START.len() as u64).read_to_end(&mut start)).is_ok()
        && START.starts_with(&start)
}

/// Gives each directory entry one spelling, whether or not it exists yet.
#[derive(Default)]
struct Resolver {
    folders: FxHashMap<PathBuf, PathBuf>,
}

impl Resolver {
    fn entry(&mut self, path: &Path) -> PathBuf {
        let mut entry = self.folder(parent(path));
        match path.file_name() {
            Some(name) => entry.push(name),
            None => drop(entry.pop()),
        }
        entry
    }

    fn folder(&mut self, folder: &Path) -> PathBuf {
        if let Some(resolved) = self.folders.get(folder) {
            return resolved.clone();
        }
        let resolved = match fs::canonicalize(Path::new(".").join(folder)) {
            Ok(resolved) => resolved,
            Err(_) if folder.parent().is_some() => self.entry(folder),
            Err(_) => folder.to_owned(),
        };
        self.folders.insert(folder.to_owned(), resolved.clone());
        resolved
    }
}
