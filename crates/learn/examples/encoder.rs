//! The steps of `training/rebuild.sh` that must read text exactly as the detector does.
//!
//! - `encoder syllabus TOKENIZER FOLDER FILE...` writes the encoder's vocabulary and exercises into FOLDER.
//! - `encoder scores MODEL OUT FILE...` writes both stages' scores, a conversation a line.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use unplant_core::detect::Detector;
use unplant_core::policy::Policy;
use unplant_encoder::Vocabulary;
use unplant_learn::Labelled;
use unplant_learn::train::{self, scores, syllabus};

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = std::env::args_os().skip(1).map(PathBuf::from).collect();
    match &arguments[..] {
        [step, tokenizer, folder, files @ ..] if step == "syllabus" => {
            write_syllabus(tokenizer, folder, &unplant_learn::read(files)?)
        }
        [step, model, out, files @ ..] if step == "scores" => write_scores(model, out, &unplant_learn::read(files)?),
        _ => bail!("usage: encoder syllabus TOKENIZER FOLDER FILE... | encoder scores MODEL OUT FILE..."),
    }
}

/// Each draw plants the payloads in other carriers, and picks other harmless sentences.
const DRAWS: usize = 2;

fn write_syllabus(tokenizer: &Path, folder: &Path, conversations: &[Labelled]) -> Result<()> {
    let (detector, mut random) = (Detector::new(&Policy::default())?, fastrand::Rng::with_seed(1));
    let mut tokenizer: serde_json::Value = serde_json::from_slice(&fs::read(tokenizer)?)?;
    let base: Vec<(String, f32)> = serde_json::from_value(tokenizer["model"]["vocab"].take())?;
    // The special tokens, such as `<s>`, have no score.
    let base: Vec<String> =
        base.into_iter().map(|(piece, score)| if score < 0.0 { piece } else { String::new() }).collect();
    let pieces = syllabus::prune(&base, &train::texts(&detector, conversations, &mut random)?);
    fs::write(folder.join("pieces.json"), serde_json::to_vec(&pieces)?)?;
    let vocabulary = Vocabulary::new(pieces.iter().map(|piece| &*piece.0));
    let mut file = BufWriter::new(File::create(folder.join("exercises.jsonl"))?);
    for _ in 0..DRAWS {
        let texts = train::texts(&detector, conversations, &mut random)?;
        eprintln!("{} exercises", syllabus::write(&detector, &vocabulary, &texts, &mut random, &mut file)?);
    }
    Ok(())
}

fn write_scores(model: &Path, out: &Path, conversations: &[Labelled]) -> Result<()> {
    let mut policy = Policy::default();
    policy.model = Some(fs::read(model)?);
    let detector = Detector::new(&policy)?;
    let line = |labelled| Ok(serde_json::to_string(&scores::scores(&detector, labelled)?)? + "\n");
    let lines: String = conversations.par_iter().map(line).collect::<Result<_>>()?;
    Ok(File::create(out)?.write_all(lines.as_bytes())?)
}
