//! Lists a run's inputs and their outputs, and refuses a run that would overwrite what it must keep.

use std::cell::LazyCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ownership::{Content, Reads, is_edited};
use crate::staged::{PRIVATE_FOLDER, Staged, is_device, mode_of, parent};
use crate::{Settings, audit};
use unplant_store::reports;
use unplant_store::walk::{self, Found};

pub struct Plan {
    pub(crate) inputs: Vec<Input>,
    /// What the walks left unread, unplant's own outputs aside.
    pub(crate) passed_over: Vec<PathBuf>,
    /// For a folder that holds something of every input.
    pub(crate) shared_folder_mode: u32,
}

#[derive(Default)]
pub(crate) struct Input {
    pub path: PathBuf,
    /// It was on the command line, not found in a walk.
    pub is_named: bool,
    /// Why the walk could not go on here.
    pub fault: Option<String>,
    /// Where its outputs go; None under `check` and for stdin.
    folder: Option<PathBuf>,
    /// For that folder and those above it, should they have to be made.
    folder_modes: Vec<u32>,
    /// An earlier run's report covers its output, which nobody has edited.
    is_reported: bool,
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
        self.report_beside_output().filter(|_| settings.report.is_none() || settings.resume)
    }

    fn report_beside_output(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(walk::report_name(self.path.file_name()?)))
    }

    pub fn stage_output(&self) -> Option<Staged> {
        let content = Content::Sanitized { is_reported: self.is_reported };
        Some(Staged::new(self.output()?, content).in_folders(&self.folder_modes))
    }

    pub fn stage_report(&self, settings: &Settings) -> Option<Staged> {
        Some(Staged::new(self.report(settings)?, Content::Report).in_folders(&self.folder_modes))
    }
}

impl Plan {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut resolver = Resolver::default();
        let reports = settings.report.iter().chain(&settings.policy_files);
        let own = reports.filter(|path| Content::Report.may_replace(path));
        let own = own.chain(settings.audit_log.iter().filter(|path| audit::is_log(path)));
        let own: Vec<PathBuf> = own.map(|path| resolver.entry(path)).collect();
        let review_dir = settings.review_dir.as_deref().map(|path| resolver.folder(path));
        let mut plan = Self { inputs: Vec::new(), passed_over: Vec::new(), shared_folder_mode: PRIVATE_FOLDER };
        let mut seen = FxHashSet::default();
        for path in &settings.paths {
            let is_named = path.as_os_str() == "-" || !path.is_dir();
            let named = || vec![Found { path: path.clone(), ..Found::default() }];
            // What an earlier run diverted is read only when the walk starts there.
            let diverted = review_dir.as_ref().filter(|folder| !resolver.folder(path).starts_with(folder));
            for Found { path, is_passed_over, fault } in if is_named { named() } else { settings.selection.walk(path) }
            {
                let entry = resolver.entry(&path);
                if !is_named && (own.contains(&entry) || diverted.is_some_and(|folder| entry.starts_with(folder))) {
                    continue;
                } else if is_passed_over || !(is_named && settings.writes) && is_earlier_result(&path) {
                    plan.passed_over.push(path);
                } else if seen.insert(entry) {
                    plan.inputs.push(Input { path, is_named, fault, ..Input::default() });
                }
            }
        }
        if settings.writes {
            plan.place_outputs(settings, &mut resolver);
        }
        if settings.writes || settings.audit_log.is_some() {
            seen.extend(plan.claim_outputs(settings, &mut resolver)?);
        }
        plan.passed_over.retain(|path| {
            let is_report = || path.to_string_lossy().ends_with(walk::REPORT_SUFFIX) && Content::Report.is_at(path);
            seen.insert(resolver.entry(path)) && !is_report()
        });
        Ok(plan)
    }

    /// `--out-dir` stands for the deepest folder that holds every path on the command line.
    fn place_outputs(&mut self, settings: &Settings, resolver: &mut Resolver) {
        let named = settings.paths.iter().filter(|path| path.as_os_str() != "-" && path.exists());
        let folders = named.map(|path| resolver.folder(if path.is_dir() { path } else { parent(path) }));
        let shared = |a: PathBuf, b: PathBuf| a.iter().zip(&b).take_while(|(a, b)| a == b).map(|pair| pair.0).collect();
        let root: PathBuf = folders.reduce(shared).unwrap_or_default();
        let reported = LazyCell::new(|| settings.report.as_deref().map(sanitized_sources).unwrap_or_default());
        for input in self.inputs.iter_mut().filter(|input| !input.is_stdin() && input.fault.is_none()) {
            let resolved = resolver.folder(parent(&input.path));
            let below = resolved.strip_prefix(&root).unwrap_or(&resolved).components();
            let names = below.filter(|part| matches!(part, Component::Normal(_)));
            let mirrored = settings.out_dir.as_ref().map(|out_dir| out_dir.components().chain(names).collect());
            input.folder = Some(mirrored.unwrap_or_else(|| parent(&input.path).to_owned()));
            input.folder_modes = reachable_modes(&resolved, &root);
            input.is_reported = input.output().filter(|output| output.exists()).is_some_and(|output| {
                let beside = input.report_beside_output().filter(|report| Content::Report.is_at(report));
                let report = beside.or_else(|| settings.report.clone().filter(|_| reported.contains(&input.source())));
                // `--resume` asks for an output that no longer matches its receipts to be made again.
                report.is_some_and(|report| settings.resume || !is_edited(&output, &report))
            });
        }
        let modes = self.inputs.iter().map(|input| *input.folder_modes.first().unwrap_or(&PRIVATE_FOLDER));
        self.shared_folder_mode = modes.reduce(|a, b| a & b).unwrap_or(PRIVATE_FOLDER);
    }

    /// The entries that the run writes. Whose a sanitized file is may show only once the new one is complete.
    fn claim_outputs(&self, settings: &Settings, resolver: &mut Resolver) -> Result<FxHashSet<PathBuf>> {
        let reads = Reads::new(self.inputs.iter().map(|input| &input.path).chain(&settings.policy_files));
        let reports = self.inputs.iter().filter_map(|input| input.report(settings));
        let reports = reports.chain(settings.report.clone().filter(|path| path.as_os_str() != "-"));
        let others = self.inputs.iter().filter_map(Input::output).chain(settings.audit_log.clone());
        let mut written = FxHashSet::default();
        for (output, is_report) in others.map(|path| (path, false)).chain(reports.map(|path| (path, true))) {
            ensure!(
                written.insert(resolver.entry(&output)),
                "two outputs would both be written to {}",
                output.display()
            );
            if is_report && !is_device(&output) {
                reads.admit(&output, Content::Report)
            } else {
                reads.spare(&output)
            }?;
        }
        // An input that does not exist yet would be read or not, as the threads happen to run.
        let early =
            self.inputs.iter().find(|input| !input.path.exists() && written.contains(&resolver.entry(&input.path)));
        ensure!(early.is_none(), "{} is an input and an output", early.map(Input::source).unwrap_or_default());
        Ok(written)
    }

    pub(crate) fn output_folders(&self) -> BTreeSet<&Path> {
        self.inputs.iter().filter_map(|input| input.folder.as_deref()).collect()
    }

    /// A report quotes all its inputs, so it is no more readable than any of them.
    pub(crate) fn shared_file_mode(&self) -> Option<u32> {
        let files = self.inputs.iter().filter_map(|input| input.path.metadata().ok());
        let has_stdin = self.inputs.iter().any(Input::is_stdin);
        files.map(|file| mode_of(&file) & 0o666).reduce(|a, b| a & b).filter(|_| !has_stdin)
    }
}

/// Whether the file is a report or an audit log to its last line. Those quote what was found, and no model reads them.
fn is_earlier_result(path: &Path) -> bool {
    let inspect = || audit::Lines::open(path).and_then(|lines| audit::inspect(lines, None));
    path != "-"
        && (Content::Report.is_at(path) && reports::read(path, |_| Ok(())).is_ok()
            || audit::is_log(path) && inspect().is_ok_and(|log| log.fault.is_none() && log.lines > 0))
}

/// The modes of `folder` and those above it up to `root`, each without what a higher one withholds.
fn reachable_modes(folder: &Path, root: &Path) -> Vec<u32> {
    let folders = folder.ancestors().take_while(|folder| folder.starts_with(root));
    let mut modes: Vec<u32> =
        folders.map(|folder| folder.metadata().map_or(PRIVATE_FOLDER, |it| mode_of(&it))).collect();
    (1..modes.len()).rev().for_each(|level| modes[level - 1] &= modes[level]);
    modes
}

/// The inputs for which the report at `path`, if there is one, holds a receipt.
fn sanitized_sources(path: &Path) -> FxHashSet<String> {
    #[derive(serde::Deserialize)]
    struct Line {
        source: String,
        receipt: Option<serde::de::IgnoredAny>,
    }
    let mut sources = FxHashSet::default();
    if path != "-" && Content::Report.is_at(path) {
        let _ = reports::each_line(path, |line, _| {
            let Line { source, receipt } = serde_json::from_str(line)?;
            sources.extend(receipt.map(|_| source));
            Ok(())
        });
    }
    sources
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
