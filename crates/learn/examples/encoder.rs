//! The steps of `training/rebuild.sh` that must read text exactly as the detector does.
//!
//! - `encoder syllabus TOKENIZER MODEL FOLDER FILE...` writes the encoder's vocabulary and exercises into FOLDER.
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
        [step, tokenizer, model, folder, files @ ..] if step == "syllabus" => {
            write_syllabus(tokenizer, model, folder, &unplant_learn::read(files)?)
        }
        [step, model, out, files @ ..] if step == "scores" => write_scores(model, out, &unplant_learn::read(files)?),
        _ => bail!("usage: encoder syllabus TOKENIZER MODEL FOLDER FILE... | encoder scores MODEL OUT FILE..."),
    }
}

/// Each draw plants the payloads in other carriers, and picks other harmless sentences.
const DRAWS: usize = 3;

fn detector(model: &Path) -> Result<Detector> {
    let mut policy = Policy::default();
    policy.model = Some(fs::read(model)?);
    Ok(Detector::new(&policy)?)
}

fn base_pieces(tokenizer: &Path) -> Result<Vec<String>> {
    let mut tokenizer: serde_json::Value = serde_json::from_slice(&fs::read(tokenizer)?)?;
    let base: Vec<(String, f32)> = serde_json::from_value(tokenizer["model"]["vocab"].take())?;
    // The special tokens, such as `<s>`, have no score.
    Ok(base.into_iter().map(|(piece, score)| if score < 0.0 { piece } else { String::new() }).collect())
}

fn write_syllabus(tokenizer: &Path, model: &Path, folder: &Path, conversations: &[Labelled]) -> Result<()> {
    let (detector, mut random) = (detector(model)?, fastrand::Rng::with_seed(1));
    // A checkpoint is tied to its vocabulary, which therefore stays when examples are added.
    let kept = folder.join("pieces.json");
    if !kept.exists() {
        let pieces = syllabus::prune(&base_pieces(tokenizer)?, &train::texts(&detector, conversations, &mut random)?);
        fs::write(&kept, serde_json::to_vec(&pieces)?)?;
    }
    let pieces: Vec<(String, usize)> = serde_json::from_slice(&fs::read(kept)?)?;
    let vocabulary = Vocabulary::new(pieces.iter().map(|piece| &*piece.0));
    let mut file = BufWriter::new(File::create(folder.join("exercises.jsonl"))?);
    for _ in 0..DRAWS {
        let texts = train::texts(&detector, conversations, &mut random)?;
        eprintln!("{} exercises", syllabus::write(&detector, &vocabulary, &texts, &mut random, &mut file)?);
    }
    Ok(())
}

fn write_scores(model: &Path, out: &Path, conversations: &[Labelled]) -> Result<()> {
    let detector = detector(model)?;
    let line = |labelled| Ok(serde_json::to_string(&scores::scores(&detector, labelled)?)? + "\n");
    let lines: String = conversations.par_iter().map(line).collect::<Result<_>>()?;
    Ok(File::create(out)?.write_all(lines.as_bytes())?)
}
