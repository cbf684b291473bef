//! The model file: a header, then 32-bit floats, then the tables of the gate, the hashed rows and the lexicon.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::features::GATE_BITS;
use super::lexicon::LEXICON_BITS;
use super::network::{Layers, ROWS, UNITS, WIDTH};
use crate::error::Error;

const MAGIC: &[u8; 12] = b"unplant-mdl\n";
const VERSION: u32 = 1;
const ID_START: usize = MAGIC.len() + 4;
const FLOATS_START: usize = ID_START + 32;
const SETTINGS: usize = 21;
const GATE_START: usize = FLOATS_START + 4 * (SETTINGS + ROWS * UNITS);
const ROWS_START: usize = GATE_START + (2 << GATE_BITS);
const LEXICON_START: usize = ROWS_START + (WIDTH << LEXICON_BITS);
const CHECKS_START: usize = LEXICON_START + (WIDTH << LEXICON_BITS);
const LENGTH: usize = CHECKS_START + (4 << LEXICON_BITS);

/// Thresholds are log-odds.
#[derive(Debug, Clone, Copy)]
pub struct Settings {
    pub gate_scale: f32,
    /// For a user's words and for others', shifted so that a sentence passes above 0.
    pub gate_bias: [f32; 2],
    pub row_scale: f32,
    /// From here the sum of both stages is a finding, for each voice.
    pub confident: [f32; 5],
    /// How much lower that is in a user's turn, for each kind of system prompt.
    pub margins: [f32; 4],
    /// The share of the threshold that the gate must reach before the network is asked.
    pub gate_floor: f32,
    /// The most that a text full of instructions, or about attacks, takes off a score.
    pub density_weight: f32,
    pub security_weight: f32,
    /// The same for a long text, whose many sentences are many chances of a false alarm.
    pub length_weight: f32,
    /// This far below the threshold a sentence is remembered, in case a later turn obeys it.
    pub suspicion: f32,
    /// From here a request that does not fit its document is a finding.
    pub stray_request: f32,
    /// From here a neighbour joins a passage: in a user's words, and in others'.
    pub continues: [f32; 2],
}

pub struct Weights {
    pub settings: Settings,
    pub layers: Layers,
    bytes: Cow<'static, [u8]>,
}

impl Weights {
    /// The built-in model is trusted; for another one the checksum is compared.
    pub fn read(bytes: Cow<'static, [u8]>) -> Result<Self, Error> {
        let invalid = |cause: String| Err(Error::Policy(format!("invalid model: {cause}")));
        let Some(version) = bytes.strip_prefix(MAGIC).and_then(<[u8]>::first_chunk).copied().map(u32::from_le_bytes)
        else {
            return invalid("the file was not written by `unplant train`".to_owned());
        };
        if version != VERSION {
            return invalid(format!("it has format version {version}, and this unplant reads version {VERSION}"));
        }
        let is_altered = || {
            matches!(bytes, Cow::Owned(_))
                && Sha256::digest(&bytes[FLOATS_START..])[..] != bytes[ID_START..FLOATS_START]
        };
        if bytes.len() != LENGTH || is_altered() {
            return invalid("the file is cut short or damaged".to_owned());
        }
        let mut floats = bytes[FLOATS_START..GATE_START].as_chunks().0.iter().map(|&float| f32::from_le_bytes(float));
        let mut next = || floats.next().unwrap_or_default();
        let settings = Settings {
            gate_scale: next(),
            gate_bias: std::array::from_fn(|_| next()),
            row_scale: next(),
            confident: std::array::from_fn(|_| next()),
            margins: std::array::from_fn(|_| next()),
            gate_floor: next(),
            density_weight: next(),
            security_weight: next(),
            length_weight: next(),
            suspicion: next(),
            stray_request: next(),
            continues: std::array::from_fn(|_| next()),
        };
        let layers = Layers((0..ROWS).map(|_| std::array::from_fn(|_| next())).collect());
        Ok(Self { settings, layers, bytes })
    }

    /// `gate` holds the user's column and then the other; `rows` the hashed rows and then the lexicon's.
    pub fn write(settings: Settings, layers: &Layers, gate: &[i8], rows: &[i8], checks: &[[u8; 2]]) -> Vec<u8> {
        let Settings { gate_floor, density_weight, security_weight, length_weight, suspicion, stray_request, .. } =
            settings;
        let settings = [
            &[settings.gate_scale][..],
            &settings.gate_bias,
            &[settings.row_scale],
            &settings.confident,
            &settings.margins,
            &[gate_floor, density_weight, security_weight, length_weight, suspicion, stray_request],
            &settings.continues,
        ]
        .concat();
        let floats = settings.iter().chain(layers.0.as_flattened());
        let tables =
            gate.iter().chain(rows).map(|weight| weight.cast_unsigned()).chain(checks.iter().flatten().copied());
        let body: Vec<u8> = floats.flat_map(|float| float.to_le_bytes()).chain(tables).collect();
        [&MAGIC[..], &VERSION.to_le_bytes(), &Sha256::digest(&body), &body].concat()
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
