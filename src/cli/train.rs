//! `unplant train`.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;

use super::options::read_text;
use super::usage;
use unplant_core::detect::Detector;
use unplant_core::policy::Policy;
use unplant_learn::train::{self, Vectors};
use unplant_run::{Content, Reads, Staged};

const EXAMPLES: &str = "\
The lines are those of `unplant eval`. It starts from the built-in weights, and changes only
how the wording of the examples is judged. The same files, order and seed give the same bytes.

Examples:
  unplant train our-traffic.jsonl --out team.bin
  unplant check chats/ --model team.bin";

/// Adapt the classifier to labelled conversations
#[derive(clap::Args)]
#[command(after_long_help = EXAMPLES)]
pub(super) struct Args {
    /// Labelled JSON Lines, or folders of them
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,

    /// Where to write the weights, for --model
    #[arg(long, short, value_name = "FILE", visible_alias = "output")]
    out: PathBuf,

    /// Fit a new first stage instead, which takes tens of thousands of examples
    #[arg(long)]
    afresh: bool,

    /// Fit afresh from these pretrained word vectors, a word and its numbers per line
    #[arg(long, value_name = "FILE")]
    vectors: Option<PathBuf>,

    /// Decides the order of the examples and the first weights
    #[arg(long, default_value_t = 1)]
    seed: u64,

    /// Show no progress
    #[arg(long, short)]
    quiet: bool,
}

impl Args {
    pub fn run(self) -> anyhow::Result<u8> {
        Reads::new(self.paths.iter().chain(&self.vectors)).admit(&self.out, Content::Weights).map_err(usage)?;
        let mut file = Staged::new(self.out.clone(), Content::Weights);
        // Fail now, not after the work is done.
        file.flush()?;
        let say = |stage: String| {
            if !self.quiet {
                let _ = writeln!(io::stderr(), "{stage}");
            }
        };
        let detector = Detector::new(&Policy::default())?;
        let parse = |path: &PathBuf| Vectors::parse(&read_text(path)?).with_context(|| path.display().to_string());
        let vectors = self.vectors.as_ref().map(parse).transpose()?;
        let conversations = unplant_learn::read(&self.paths)?;
        let weights = match vectors.or_else(|| self.afresh.then(|| Vectors::of_model(&detector.classifier.weights))) {
            Some(vectors) => train::afresh(&detector, &conversations, &vectors, self.seed, say)?,
            None => train::adapt(&detector, &conversations, self.seed)?,
        };
        file.write_all(&weights).and_then(|()| file.commit(None)).with_context(|| self.out.display().to_string())?;
        Ok(0)
    }
}
