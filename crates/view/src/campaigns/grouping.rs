//! Which hits belong together: those that share an address, and similar passages that name the same parties.
//!
//! Each distinct passage is kept as a MinHash sketch. Sorting by one band of the sketches after another makes similar
//! ones neighbours, so no pairs are listed.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Hit;
use unplant_core::text::{Prepared, mix, pair};

const HASHES: usize = 64;
const BAND: usize = 4;
/// Two passages are alike when this many hashes agree, which estimates that they share 60% of their words and pairs.
const ALIKE: usize = 38;

#[derive(Default)]
pub(super) struct Grouping {
    /// A number for each distinct passage.
    variants: FxHashMap<u64, u32>,
    sketches: Vec<[u8; HASHES]>,
    /// The key of an address, the key of its party, and a variant that brought it in.
    addresses: Vec<(u64, u32, u32)>,
    prepared: Prepared,
}

/// The same for every spelling of an address.
pub(super) fn key(address: &str) -> u64 {
    let bare = address.split_once("://").map_or(address, |(_, rest)| rest).trim_start_matches("www.");
    let is_kept = |letter: &char| letter.is_alphanumeric() || (bare.contains('.') && *letter != '/');
    hash(bare.chars().filter(is_kept).flat_map(char::to_lowercase).collect::<String>())
}

pub(super) fn hash(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// Parts of a path that hold digits may differ from victim to victim.
fn party(address: &str) -> u32 {
    let parts =
        address.split('/').enumerate().filter(|(at, part)| *at == 0 || !part.contains(|it: char| it.is_ascii_digit()));
    mix(key(&parts.map(|(_, part)| part).collect::<String>()))
}

impl Grouping {
    /// Returns the hit's variant.
    pub fn add(&mut self, hit: &Hit) -> u32 {
        let passage = hit.passage.as_deref().unwrap_or_default();
        self.prepared.read(passage);
        let words: Vec<&[u8]> = self.prepared.words.iter().map(|word| &self.prepared.bytes()[word.range()]).collect();
        let lowered = passage.to_lowercase();
        let unquoted: Vec<&String> = hit.indicators.iter().filter(|it| !lowered.contains(&it.to_lowercase())).collect();
        let identity = if words.is_empty() { hash(&hit.example.fingerprint) } else { hash((&words, unquoted)) };
        let variant = *self.variants.entry(identity).or_insert_with(|| {
            let is_number = |at: usize| words[at].iter().any(u8::is_ascii_digit);
            let hashes =
                self.prepared.words.iter().enumerate().map(|(at, word)| if is_number(at) { 1 } else { word.hash });
            self.sketches.push(if words.is_empty() {
                sketch([mix(identity), identity as u32])
            } else {
                sketch(hashes)
            });
            self.sketches.len() as u32 - 1
        });
        self.addresses.extend(hit.indicators.iter().map(|address| (key(address), party(address), variant)));
        variant
    }

    /// For each variant, the first variant of its campaign. The addresses in `own` join nothing.
    pub fn finish(self, own: &FxHashSet<u64>) -> Vec<u32> {
        let Self { variants, sketches, mut addresses, .. } = self;
        drop(variants);
        let mut sets = Sets((0..sketches.len() as u32).collect());
        addresses.retain(|address| !own.contains(&address.0));
        addresses.sort_unstable();
        addresses.windows(2).filter(|two| two[0].0 == two[1].0).for_each(|two| sets.join(two[0].2, two[1].2));

        let mut named: Vec<(u32, u32)> = addresses.into_iter().map(|(_, party, variant)| (variant, party)).collect();
        named.sort_unstable();
        named.dedup();
        let mut parties = vec![0; sketches.len()];
        named
            .into_iter()
            .for_each(|(variant, party)| parties[variant as usize] = pair(parties[variant as usize], party));

        let mut order: Vec<(u64, u32)> = Vec::with_capacity(sketches.len());
        for band in 0..HASHES / BAND {
            let bucket = |at: usize| {
                u64::from(parties[at]) << 32 | u64::from(u32::from_le_bytes(sketches[at].as_chunks().0[band]))
            };
            order.clear();
            order.extend((0..sketches.len()).map(|at| (bucket(at), at as u32)));
            order.sort_unstable();
            for bucket in order.chunk_by(|a, b| a.0 == b.0) {
                let pairs = bucket.windows(2).flat_map(|two| [(bucket[0].1, two[1].1), (two[0].1, two[1].1)]);
                let agreed = |a: u32, b: u32| {
                    sketches[a as usize].iter().zip(&sketches[b as usize]).filter(|(a, b)| a == b).count()
                };
                pairs.filter(|&(a, b)| agreed(a, b) >= ALIKE).for_each(|(a, b)| sets.join(a, b));
            }
        }
        (0..sketches.len() as u32).map(|variant| sets.root(variant)).collect()
    }
}

/// Of each hash function, a byte of its least value over the words and the pairs of words.
fn sketch(words: impl IntoIterator<Item = u32>) -> [u8; HASHES] {
    let factors: [u32; HASHES] = std::array::from_fn(|at| mix(mix(at as u64 + 1).into()) | 1);
    let (mut least, mut before) = ([u32::MAX; HASHES], 0);
    for word in words {
        for shingle in [word, pair(before, word)].map(|shingle| mix(shingle.into())) {
            least
                .iter_mut()
                .zip(&factors)
                .for_each(|(least, factor)| *least = shingle.wrapping_mul(*factor).min(*least));
        }
        before = word;
    }
    least.map(|value| mix(value.into()) as u8)
}

/// Disjoint sets, each named by its least member.
struct Sets(Vec<u32>);

impl Sets {
    fn root(&mut self, mut member: u32) -> u32 {
        while self.0[member as usize] != member {
            self.0[member as usize] = self.0[self.0[member as usize] as usize];
            member = self.0[member as usize];
        }
        member
    }

    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b) as usize] = a.min(b);
    }
}
