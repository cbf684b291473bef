//! The classifier at work on one text: the first stage chooses sentences, and the encoder judges those.

use std::ops::Range;

use rustc_hash::FxHashMap;
use unplant_encoder::{Answer, Input, Piece, vectorised};

use super::decision::{Bars, Decision};
use super::features::{CONTEXT, Scene, Tokens, own_context};
use super::network::{Pass, Question, Vector};
use super::surroundings::Surroundings;
use super::weights::Weights;
use super::{question, setting};
use crate::detect::Voice;
use crate::detect::voice::Caution;
use crate::text::Boundary;

/// The encoder reads at most this many pieces of a text, and one more for every so many bytes of it.
pub const FREE_PIECES: usize = 4096;
pub const BYTES_PER_PIECE: usize = 12;
/// The tokens of the speaker and the setting.
const OVERHEAD_PIECES: usize = 5;
/// The gate gives about half of the first stage's score, and more of a low one. So the network is spared unless the
/// gate gives a third of a threshold and this much more, or all of it.
const GATE_SHARE: f32 = 1.0 / 3.0;
const GATE_EXCESS: f32 = 0.5;
/// This far above its own threshold the first stage is right more often than an encoder that contradicts it.
const CERTAIN: f32 = 4.5;
/// What comes before a payload is seldom part of it, and less so across an empty line.
const BACKWARD_MARGINS: [f32; 2] = [1.0, 3.5];
/// A passage of no more words has given no order of its own yet.
const BARE_WORDS: usize = 14;
/// The encoder can only hold growth back, by how far it scores a neighbour below these even odds. A higher score says
/// little, since the payload is in the neighbour's setting.
const EVEN_PART: f32 = -3.5;
const DOUBT_SHARE: f32 = 0.6;
/// No score of the encoder holds back more than this.
const MAX_DOUBT: f32 = 6.0;

#[derive(Default)]
pub struct Workspace {
    pub(super) gates: Vec<f32>,
    tokens: Tokens,
    vectors: Vec<Vector>,
    surroundings: Surroundings,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Alarm {
    /// With its confidence.
    Finding(f32),
    Suspect,
    /// A candidate for which the encoder had no time left.
    Unjudged,
}

pub struct Candidate {
    pub sentence: usize,
    first: f32,
    bars: Bars,
}

pub struct Scorer<'a> {
    weights: &'a Weights,
    decision: &'a Decision,
    scene: Scene<'a>,
    workspace: &'a mut Workspace,
    /// How many more pieces the encoder may read; none when it is switched off.
    budget: Option<usize>,
    request: Option<Vec<Piece>>,
    answers: FxHashMap<usize, Answer>,
}

impl<'a> Scorer<'a> {
    /// The workspace holds the gate's scores for the scene.
    pub(super) fn new(weights: &'a Weights, has_encoder: bool, scene: Scene<'a>, workspace: &'a mut Workspace) -> Self {
        workspace.surroundings.read(scene, &workspace.gates);
        let budget = has_encoder.then(|| FREE_PIECES + scene.text.bytes().len() / BYTES_PER_PIECE);
        let decision = &weights.settings.decision;
        Self { weights, decision, scene, workspace, budget, request: None, answers: FxHashMap::default() }
    }

    /// The sentences that the first stage passes on, the loudest first.
    pub fn candidates(&mut self, caution: Caution) -> Vec<Candidate> {
        let (decision, scene, has_encoder) = (self.decision, self.scene, self.budget.is_some());
        let mut candidates = Vec::new();
        for (sentence, &voice) in scene.voices.iter().enumerate() {
            let bars = decision.bars(voice, caution, scene.text.words_of(sentence));
            let floor = if has_encoder { bars.candidate } else { bars.alone - decision.suspicion };
            if self.workspace.gates[sentence] > floor.min(floor * GATE_SHARE + GATE_EXCESS) {
                let first = self.first_score(sentence);
                candidates.extend((first >= floor).then_some(Candidate { sentence, first, bars }));
            }
        }
        candidates.sort_by(|a, b| b.first.total_cmp(&a.first));
        candidates
    }

    /// None when the candidate is not even suspect.
    pub fn alarm(&mut self, &Candidate { sentence, first, bars }: &Candidate) -> Option<Alarm> {
        let (decision, is_open) = (self.decision, self.budget.is_some() && first < bars.alone + CERTAIN);
        let lead = match is_open.then(|| self.encoded(sentence)) {
            Some(Some(answer)) => decision.joint_score(first, answer.order) - bars.confident,
            Some(None) => return Some(Alarm::Unjudged),
            None => first - bars.alone,
        };
        let alarm = if lead >= 0.0 { Alarm::Finding(decision.confidence(lead, is_open)) } else { Alarm::Suspect };
        (lead >= -decision.suspicion).then_some(alarm)
    }

    /// How far above the threshold the sentence is: with the encoder, and without. Unless it `must_pass`, a sentence
    /// that is no candidate is not encoded.
    pub fn leads(&mut self, sentence: usize, caution: Caution, must_pass: bool) -> [f32; 2] {
        let (decision, first) = (self.decision, self.first_score(sentence));
        let bars = decision.bars(self.scene.voices[sentence], caution, &[]);
        let gate = if must_pass { self.gate_score(sentence) } else { f32::MAX };
        let chosen = first.min(gate) - bars.candidate;
        let answer = (must_pass || chosen >= 0.0).then(|| self.encoded(sentence)).flatten();
        let joint = answer.map(|answer| decision.joint_score(first, answer.order) - bars.confident);
        [joint.map_or(chosen, |joint| joint.min(chosen)), first - bars.alone]
    }

    pub fn gate_score(&self, sentence: usize) -> f32 {
        self.workspace.gates[sentence]
    }

    pub fn first_score(&mut self, sentence: usize) -> f32 {
        let pass = self.forward(sentence, &own_context(self.scene, sentence));
        self.gate_score(sentence) + self.weights.layers.answer(&pass, question(self.scene.voices[sentence]))
    }

    /// None when the encoder is off, or has read its share of this text.
    pub fn encoded(&mut self, sentence: usize) -> Option<Answer> {
        if let Some(&known) = self.answers.get(&sentence) {
            return Some(known);
        }
        self.budget.filter(|&budget| budget > 0)?;
        let vocabulary = unplant_encoder::vocabulary();
        let request = self.request.get_or_insert_with(|| setting::request_pieces(vocabulary, self.scene.request));
        let input = setting::input(vocabulary, self.scene, sentence, request.clone());
        let answer = self.ask(input);
        Some(*self.answers.entry(sentence).or_insert(answer))
    }

    /// Whether the encoder is sure that a rule's match is no order. It is shown the match's own words and no setting,
    /// which the same writer could have chosen to soothe it.
    pub fn clears(&mut self, matched: &Range<usize>, is_quoted: bool, has_lead_in: bool) -> bool {
        self.budget.is_some_and(|budget| budget > 0)
            && self.ask(setting::excerpt(unplant_encoder::vocabulary(), self.scene, matched, has_lead_in)).order
                < self.decision.veto[usize::from(is_quoted)]
    }

    pub fn clears_sentence(&mut self, sentence: usize) -> bool {
        self.encoded(sentence).is_some_and(|answer| answer.order < self.decision.veto[0])
    }

    fn ask(&mut self, input: Input) -> Answer {
        self.budget = self.budget.map(|budget| budget.saturating_sub(input.sentence.len() + OVERHEAD_PIECES));
        unplant_encoder::judge(input)
    }

    /// The first stage's log-odds that the sentence `next`, just before or after `passage`, is part of it.
    fn continuation(&mut self, passage: &Range<usize>, next: usize) -> f32 {
        let context = self.workspace.surroundings.beside(self.scene, &self.workspace.gates, next, passage);
        let pass = self.forward(next, &context);
        self.weights.layers.answer(&pass, Question::Continues)
    }

    pub fn continues(&mut self, passage: &Range<usize>, next: usize) -> bool {
        let voice = self.scene.voices[next];
        let threshold = self.decision.continues[usize::from(voice != Voice::User)];
        let text = self.scene.text;
        let bonus = if next < passage.start {
            -BACKWARD_MARGINS[usize::from(text.sentences[passage.start].before == Boundary::Paragraph)]
        } else if text.words_in(&text.span_of(passage)).len() <= BARE_WORDS {
            // A bare override is there to make room for the order that follows it.
            self.workspace.gates[next].max(0.0)
        } else {
            0.0
        };
        let lead = self.continuation(passage, next) + bonus - threshold;
        let is_undoubted = |answer: Answer| lead >= DOUBT_SHARE * (EVEN_PART - answer.part);
        let is_loud = |scorer: &mut Self| scorer.first_score(next) >= scorer.decision.alone[voice as usize];
        lead >= MAX_DOUBT || (lead >= 0.0 && (is_loud(self) || self.encoded(next).is_none_or(is_undoubted)))
    }

    fn forward(&mut self, sentence: usize, context: &[f32; CONTEXT]) -> Pass {
        let Workspace { tokens, vectors, .. } = &mut *self.workspace;
        tokens.read(self.scene, sentence, self.weights.checks());
        tokens.resolve(self.weights.row_checks());
        vectors.clear();
        vectors.extend(tokens.words().zip(&tokens.known).map(|(rows, known)| self.weights.vector(rows, *known)));
        vectorised(
            #[inline(always)]
            || self.weights.layers.forward::<false>(vectors, context),
        )
    }
}

impl Drop for Scorer<'_> {
    fn drop(&mut self) {
        self.workspace.surroundings.forget(self.scene);
    }
}
