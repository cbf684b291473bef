//! The model file: a header, then 32-bit floats, then the two tables of signed bytes.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

use super::features::{GATE_BITS, ROW_BITS};
use super::network::{HIDDEN, INPUTS, Layers, WIDTH};
use crate::error::Error;

const MAGIC: &[u8; 12] = b"unplant-mdl\n";
const VERSION: u32 = 1;
const ID_START: usize = MAGIC.len() + 4;
const FLOATS_START: usize = ID_START + 32;
const SETTINGS: usize = 12;
const GATE_START: usize = FLOATS_START + 4 * (SETTINGS + (INPUTS + 1 + 3) * HIDDEN);
const ROWS_START: usize = GATE_START + (2 << GATE_BITS);
const LENGTH: usize = ROWS_START + (WIDTH << ROW_BITS);

/// Thresholds are log-odds.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Settings {
    pub gate_scale: f32,
    /// For a user's words and for others', shifted so that a sentence passes above 0.
    pub gate_bias: [f32; 2],
    pub row_scale: f32,
    /// From here a sentence is a finding, for each voice.
    pub confident: [f32; 5],
    /// How much lower that is in a user's turn when the system prompt sets limits.
    pub restricted_margin: f32,
    /// From here a sentence is remembered, in case a later turn obeys it.
    pub weak: f32,
    pub continues: f32,
}

pub(crate) struct Weights {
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
            restricted_margin: next(),
            weak: next(),
            continues: next(),
        };
        let mut row = || std::array::from_fn(|_| next());
        let layers = Layers { hidden: (0..=INPUTS).map(|_| row()).collect(), output: std::array::from_fn(|_| row()) };
        Ok(Self { settings, layers, bytes })
    }

    /// `gate` holds the user's column and then the other.
    pub fn write(settings: Settings, layers: &Layers, gate: &[i8], rows: &[i8]) -> Vec<u8> {
        let Settings { gate_scale, gate_bias, row_scale, confident, restricted_margin, weak, continues } = settings;
        let settings =
            [&[gate_scale][..], &gate_bias, &[row_scale], &confident, &[restricted_margin, weak, continues]].concat();
        let floats = settings.iter().chain(layers.hidden.iter().chain(&layers.output).flatten());
        let tables = gate.iter().chain(rows).map(|weight| weight.cast_unsigned());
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

    #[inline]
    pub fn rows(&self) -> &[[u8; WIDTH]] {
        &self.bytes[ROWS_START..].as_chunks().0[..1 << ROW_BITS]
    }
}
