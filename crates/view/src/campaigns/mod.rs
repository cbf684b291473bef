//! From the chains of many conversations to the few attacks behind them.
//!
//! ```text
//! hit       a chain, taken from its report
//! grouping  which hits belong together
//! campaign  their totals
//! list      their addresses and passages, for `--indicators`
//! ```
//!
//! Hits wait in a temporary file until the groups are known, so memory holds a few numbers for each and no text.

mod campaign;
mod grouping;
mod hit;
mod list;

use std::cmp::Reverse;
use std::io::{self, BufRead, BufReader, BufWriter, Seek, Write};

use rustc_hash::FxHashSet;
use tempfile::SpooledTempFile;

pub use campaign::Campaign;
use grouping::{Grouping, key};
pub use hit::{Example, Hit};
use unplant_core::schema::Report;
use unplant_core::text::addresses;
use unplant_core::vocabulary::Risk;

/// Hits stay in memory up to this size.
const SPOOL_BYTES: usize = 16 << 20;

pub struct Collector {
    trusted_hosts: Vec<String>,
    grouping: Grouping,
    spool: BufWriter<SpooledTempFile>,
    /// One for each hit.
    notes: Vec<Note>,
    /// The keys of the addresses that any conversation shows to be the victim's.
    own: FxHashSet<u64>,
    records: u32,
}

struct Note {
    variant: u32,
    record: u32,
    severity: Risk,
    obeyed: bool,
}

pub struct Campaigns {
    pub count: usize,
    spool: SpooledTempFile,
    /// For each hit, its campaign's place, worst first.
    places: Vec<u32>,
    own: FxHashSet<u64>,
}

impl Collector {
    pub fn new(trusted_hosts: Vec<String>) -> Self {
        let (grouping, notes, own, records) = Default::default();
        Self { trusted_hosts, spool: BufWriter::new(SpooledTempFile::new(SPOOL_BYTES)), grouping, notes, own, records }
    }

    pub fn add(&mut self, report: &Report) -> io::Result<()> {
        for chain in &report.persistence.chains {
            let is_trusted = |text: &&String| {
                self.trusted_hosts.iter().any(|host| addresses(text).iter().any(|found| found.is_within(text, host)))
            };
            self.own.extend(chain.indicators.iter().filter(is_trusted).chain(&chain.own_addresses).map(|it| key(it)));
        }
        for hit in Hit::all(report, self.records as usize) {
            let (variant, severity, obeyed) = (self.grouping.add(&hit), hit.severity, hit.example.obeyed);
            self.notes.push(Note { variant, record: self.records, severity, obeyed });
            serde_json::to_writer(&mut self.spool, &hit)?;
            self.spool.write_all(b"\n")?;
        }
        self.records += 1;
        Ok(())
    }

    pub fn finish(self) -> io::Result<Campaigns> {
        let roots = self.grouping.finish(&self.own);
        let root = |note: &Note| roots[note.variant as usize] as usize;
        // Severity, and in how many conversations it was obeyed and seen.
        let mut weights = vec![(Risk::None, 0u32, 0u32); roots.len()];
        for notes in self.notes.chunk_by(|a, b| a.record == b.record) {
            let mut own: Vec<_> = notes.iter().map(|note| (root(note), note.obeyed, note.severity)).collect();
            own.sort_unstable();
            for alike in own.chunk_by(|a, b| a.0 == b.0) {
                let (severity, obeyed, seen) = &mut weights[alike[0].0];
                *severity = alike.iter().map(|it| it.2).fold(*severity, Risk::max);
                (*obeyed, *seen) = (*obeyed + u32::from(alike[alike.len() - 1].1), *seen + 1);
            }
        }
        let mut order: Vec<u32> = (0..roots.len() as u32).filter(|&at| roots[at as usize] == at).collect();
        order.sort_by_key(|&root| Reverse(weights[root as usize]));
        let mut place_of = vec![0; roots.len()];
        (0..).zip(&order).for_each(|(place, &root)| place_of[root as usize] = place);
        let places = self.notes.iter().map(|note| place_of[root(note)]).collect();
        Ok(Campaigns { count: order.len(), spool: self.spool.into_inner()?, places, own: self.own })
    }
}

impl Campaigns {
    /// Gives `take` each hit of the worst `most` campaigns with its campaign's place, in the order of the reports.
    pub fn each_hit(&mut self, most: usize, mut take: impl FnMut(usize, Hit) -> io::Result<()>) -> io::Result<()> {
        self.spool.rewind()?;
        for (line, &place) in BufReader::new(&mut self.spool).lines().zip(&self.places) {
            let line = line?;
            if (place as usize) < most {
                let mut hit: Hit = serde_json::from_str(&line)?;
                hit.indicators.retain(|address| !self.own.contains(&key(address)));
                take(place as usize, hit)?;
            }
        }
        Ok(())
    }

    pub fn worst(&mut self, most: usize) -> io::Result<Vec<Campaign>> {
        let mut campaigns: Vec<_> = (0..most.min(self.count)).map(|_| Campaign::default()).collect();
        self.each_hit(most, |place, hit| {
            campaigns[place].add(hit);
            Ok(())
        })?;
        Ok(campaigns)
    }
}
