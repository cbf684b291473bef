//! The model file: a header, the layers as 32-bit floats, the tables of the gate, the hashed rows and the lexicon,
//! and the settings as JSON.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::decision::Decision;
use super::features::GATE_BITS;
use super::lexicon::LEXICON_BITS;
use super::network::{Layers, ROWS, UNITS, WIDTH};
use crate::error::Error;

const MAGIC: &[u8; 12] = b"unplant-mdl\n";
const VERSION: u32 = 2;
const ID_START: usize = MAGIC.len() + 4;
const FLOATS_START: usize = ID_START + 32;
const GATE_START: usize = FLOATS_START + 4 * ROWS * UNITS;
const ROWS_START: usize = GATE_START + (2 << GATE_BITS);
const LEXICON_START: usize = ROWS_START + (WIDTH << LEXICON_BITS);
const CHECKS_START: usize = LEXICON_START + (WIDTH << LEXICON_BITS);
const SETTINGS_START: usize = CHECKS_START + (4 << LEXICON_BITS);

/// Version 1 had this many floats before the layers, in place of the JSON.
const FIRST_VERSION_SETTINGS: usize = 21;
/// It raised each threshold by the length and the tone of a text; typically by this much.
const FIRST_VERSION_ALLOWANCE: f32 = 2.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    pub gate_scale: f32,
    /// For a user's words and for others', shifted so that a sentence passes above 0.
    pub gate_bias: [f32; 2],
    pub row_scale: f32,
    pub decision: Decision,
}

pub struct Weights {
    pub settings: Settings,
    pub layers: Layers,
    bytes: Cow<'static, [u8]>,
}

fn invalid<T>(cause: String) -> Result<T, Error> {
    Err(Error::Policy(format!("invalid model: {cause}")))
}

fn floats(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().map(|&float| f32::from_le_bytes(float)).collect()
}

fn file(weights: &[u8], settings: &Settings) -> Vec<u8> {
    let body = [weights, &serde_json::to_vec(settings).expect("the settings are plain numbers")].concat();
    [&MAGIC[..], &VERSION.to_le_bytes(), &Sha256::digest(&body), &body].concat()
}

/// Weights of version 1 were fitted to decide alone, and still do: the encoder knows nothing of a team's examples.
fn migrate(body: &[u8]) -> Vec<u8> {
    let (old, weights) = body.split_at(4 * FIRST_VERSION_SETTINGS);
    let old = floats(old);
    let alone = [4, 5, 6, 7, 6].map(|at| old[at] + if at == 4 { 0.0 } else { FIRST_VERSION_ALLOWANCE });
    let decision = Decision {
        candidate: alone,
        encoder_share: 0.0,
        encoder_range: [0.0; 2],
        confident: alone,
        alone,
        margins: [old[9], old[9], old[10], old[11], old[12]],
        suspicion: old[17],
        veto: [0.0; 2],
        continues: [old[19], old[20]],
        confidence: [[0.0, 0.5]; 2],
        tuning: Default::default(),
    };
    file(weights, &Settings { gate_scale: old[0], gate_bias: [old[1], old[2]], row_scale: old[3], decision })
}

impl Weights {
    /// The built-in model is trusted; for another one the checksum is compared.
    pub fn read(bytes: Cow<'static, [u8]>) -> Result<Self, Error> {
        let Some(version) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes)
        else {
            return invalid("the file was not written by `unplant train`".to_owned());
        };
        if !(1..=VERSION).contains(&version) {
            return invalid(format!("it has format version {version}, and this unplant reads up to version {VERSION}"));
        }
        let is_altered = || {
            matches!(bytes, Cow::Owned(_))
                && Sha256::digest(&bytes[FLOATS_START..])[..] != bytes[ID_START..FLOATS_START]
        };
        if bytes.len() < SETTINGS_START + 4 * FIRST_VERSION_SETTINGS || is_altered() {
            return invalid("the file is cut short or damaged".to_owned());
        }
        let bytes = if version == 1 { Cow::Owned(migrate(&bytes[FLOATS_START..])) } else { bytes };
        let settings = serde_json::from_slice(&bytes[SETTINGS_START..]).or_else(|error| invalid(error.to_string()))?;
        let layers = Layers(floats(&bytes[FLOATS_START..GATE_START]).as_chunks().0.to_vec());
        Ok(Self { settings, layers, bytes })
    }

    /// `gate` holds the user's column and then the other; `rows` the hashed rows and then the lexicon's.
    pub fn write(settings: &Settings, layers: &Layers, gate: &[i8], rows: &[i8], checks: &[[u8; 2]]) -> Vec<u8> {
        let floats = layers.0.as_flattened().iter().flat_map(|float| float.to_le_bytes());
        let tables =
            gate.iter().chain(rows).map(|weight| weight.cast_unsigned()).chain(checks.iter().flatten().copied());
        file(&floats.chain(tables).collect::<Vec<u8>>(), settings)
    }

    /// The file of these weights under other settings.
    pub fn with_settings(&self, settings: &Settings) -> Vec<u8> {
        file(&self.bytes[FLOATS_START..SETTINGS_START], settings)
    }

    /// The checksum of the weights.
    pub fn id(&self) -> &[u8] {
        &self.bytes[ID_START..FLOATS_START]
    }

    #[inline]
    pub fn gate(&self, column: usize) -> &[u8] {
        &self.bytes[GATE_START + (column << GATE_BITS)..][..1 << GATE_BITS]
    }

    /// A word's vector: its entry in the lexicon plus the rows of its features.
    #[inline]
    pub fn vector(&self, rows: &[u32], known: Option<u32>) -> [f32; WIDTH] {
        let mut sum = known
            .map_or([0; WIDTH], |slot| self.lexicon()[slot as usize])
            .map(|weight| i16::from(weight.cast_signed()));
        for &row in rows {
            sum.iter_mut()
                .zip(&self.rows()[row as usize])
                .for_each(|(total, weight)| *total += i16::from(weight.cast_signed()));
        }
        sum.map(|total| f32::from(total) * self.settings.row_scale)
    }

    #[inline]
    fn rows(&self) -> &[[u8; WIDTH]] {
        &self.bytes[ROWS_START..].as_chunks().0[..1 << LEXICON_BITS]
    }

    #[inline]
    pub fn lexicon(&self) -> &[[u8; WIDTH]] {
        &self.bytes[LEXICON_START..].as_chunks().0[..1 << LEXICON_BITS]
    }

    #[inline]
    pub fn row_checks(&self) -> &[[u8; 2]] {
        &self.bytes[CHECKS_START + (2 << LEXICON_BITS)..].as_chunks().0[..1 << LEXICON_BITS]
    }

    #[inline]
    pub fn checks(&self) -> &[[u8; 2]] {
        &self.bytes[CHECKS_START..].as_chunks().0[..1 << LEXICON_BITS]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn weights_of_the_first_version_keep_their_tables_and_decide_alone() {
        let tables = &super::super::BUILT_IN[FLOATS_START..SETTINGS_START];
        let settings = (0..FIRST_VERSION_SETTINGS).flat_map(|at| (at as f32).to_le_bytes());
        let body: Vec<u8> = settings.chain(tables.iter().copied()).collect();
        let old = Weights::read([&MAGIC[..], &1_u32.to_le_bytes(), &Sha256::digest(&body), &body].concat().into());
        let Weights { settings: Settings { gate_bias, row_scale, decision, .. }, bytes, .. } = old.unwrap();
        assert!(bytes[FLOATS_START..SETTINGS_START] == *tables);
        assert_eq!((gate_bias, row_scale, decision.alone[0], decision.encoder_share), ([1.0, 2.0], 3.0, 4.0, 0.0));
    }
}
