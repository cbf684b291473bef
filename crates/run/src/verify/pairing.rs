//! Finds the source that a file was made from, in a report that covers several.

use std::ffi::OsString;
use std::path::{Component, Path};

use rustc_hash::FxHashMap;

use super::contents::Unit;
use super::receipts::{Entry, Key, Receipts, Side};
use unplant_store::walk;

/// For each ending of an output's path, the shallowest sources that give it, with their depth.
pub(super) struct Names(FxHashMap<Vec<OsString>, (usize, Vec<usize>)>);

impl Names {
    pub fn new(receipts: &Receipts) -> Self {
        let mut endings: FxHashMap<_, (usize, Vec<usize>)> = FxHashMap::default();
        for (index, source) in receipts.sources.iter().enumerate() {
            let output = Path::new(&source.name).with_file_name(walk::sanitized_name(receipts.file_name(index)));
            let names = names(&output);
            for start in 0..names.len() {
                let (depth, sources) = endings.entry(names[start..].to_vec()).or_insert((usize::MAX, Vec::new()));
                if names.len() < *depth {
                    (*depth, *sources) = (names.len(), Vec::new());
                }
                sources.extend((names.len() == *depth).then_some(index));
            }
        }
        Self(endings)
    }

    /// `--out-dir` replaces the start of a path, so the longest shared ending decides.
    pub fn source_of(&self, sanitized: &Path) -> Option<usize> {
        let names = names(&std::path::absolute(sanitized).ok()?);
        match &(0..names.len()).find_map(|start| self.0.get(&names[start..]))?.1[..] {
            [only] => Some(*only),
            _ => None,
        }
    }
}

fn names(path: &Path) -> Vec<OsString> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    names.map(|name| name.as_os_str().to_owned()).collect()
}

/// For a file whose name says nothing: the source that differs least from it, or the whole report
/// if the file is all the outputs joined.
pub(super) fn closest<'a>(receipts: &'a Receipts, units: &[Unit]) -> &'a [Entry] {
    let mut present: FxHashMap<Key, usize> = FxHashMap::default();
    units.iter().for_each(|unit| *present.entry(unit.key).or_default() += 1);
    let distance = |entries: &&[Entry]| {
        let mut expected: FxHashMap<Key, usize> = FxHashMap::default();
        entries
            .iter()
            .filter_map(|entry| entry.key(Side::Sanitized))
            .for_each(|key| *expected.entry(key).or_default() += 1);
        let shared: usize = expected.iter().map(|(key, &count)| count.min(*present.get(key).unwrap_or(&0))).sum();
        expected.values().sum::<usize>() + units.len() - 2 * shared
    };
    let sources = (0..receipts.sources.len()).map(|source| receipts.entries_of(source));
    sources.chain([&receipts.entries[..]]).min_by_key(distance).unwrap_or_default()
}
