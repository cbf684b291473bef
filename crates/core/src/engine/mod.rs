//! Runs the stages on one record: read, detect, trace, edit, and again on the result until it is stable.

pub mod examples;
mod rescan;

use sha2::{Digest, Sha256};

use crate::detect::{Detector, RETIRED_RULES};
use crate::edit::{self, Edits};
use crate::error::Error;
use crate::findings::Findings;
use crate::format::{self, Conversation};
use crate::history::History;
use crate::json::{Document, Splices};
use crate::policy::Policy;
use crate::report;
use crate::schema::{AppliedPolicy, Edit, Persistence, Receipt, Report};
use crate::vocabulary::Treatment;
use crate::{checks, effect, trace};

/// A record whose output still changes after this many edits is withheld.
const MAX_ROUNDS: usize = 8;

/// Finds and removes planted instructions under one policy.
pub struct Sanitizer {
    pub policy: Policy,
    pub detector: Detector,
    pub policy_sha256: String,
    pub judge: Option<Box<dyn Judge>>,
}

/// A second opinion on each conversation, which may add findings and clears none.
pub trait Judge: Send + Sync {
    /// What decides its answers, for the policy's hash.
    fn identity(&self) -> &[u8];

    /// Adds its findings to those of the first scan.
    fn consult(&self, findings: &mut Findings<'_>, detector: &Detector) -> Result<(), Error>;

    /// What it has cost so far, in words.
    fn usage(&self) -> String;
}

/// A sanitized record.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Outcome {
    /// The record, with every byte kept that did not have to change.
    pub output: String,
    /// One for each conversation in the record.
    pub reports: Vec<Report>,
}

/// How to read a record, and what is wanted besides its reports.
#[derive(Debug, Clone, Copy, Default)]
pub struct Request<'a> {
    /// The record is several lines that form one conversation.
    pub sequence: bool,
    pub receipts: bool,
    /// Fill in `SecurityFlag::excerpt`.
    pub excerpts: bool,
    /// The output is an envelope for each conversation, joined by line feeds.
    pub envelope: bool,
    /// When not empty, other conversations are neither scanned nor reported.
    pub ids: &'a [String],
}

pub struct Processed {
    /// None when it equals the input.
    pub output: Option<String>,
    pub conversations: Vec<Assessed>,
    /// How many conversations the record holds, selected or not.
    pub count: usize,
}

pub struct Assessed {
    /// Its `conversation` is the position within the record.
    pub report: Report,
    /// The receipt's verdict, also when no receipt was asked for.
    pub clean: bool,
    /// Findings of rules that are switched off.
    pub suppressed: usize,
}

/// One conversation on its way through the rounds.
struct Case<'d> {
    position: usize,
    conversation: &'d Conversation<'d>,
    /// What scans found, before tracing adds the effects.
    detected: Findings<'d>,
}

/// What one round made of a case.
struct Treated<'d> {
    findings: Findings<'d>,
    persistence: Persistence,
    edits: Edits,
    /// The same edits, as the report gives them.
    listed: Vec<Edit>,
    /// A scan of the output still finds something that the policy or the format leaves in place.
    has_residue: bool,
}

/// Adds to what the scan found: first the attacks that take several turns, then the effects of all that is blocked.
pub fn investigate(findings: &mut Findings<'_>, detector: &Detector) -> Persistence {
    let history = History::new(findings, detector);
    let leads = checks::run(findings, &history);
    trace::follow(findings, &history, &leads)
}

impl Sanitizer {
    /// Compiles the policy's rules and loads the classifier.
    pub fn new(policy: Policy) -> Result<Self, Error> {
        let coded = checks::rules().chain(effect::rules()).chain([trace::exposure::EXPOSED.clone()]);
        let detector = Detector::with_rules(&policy, coded.collect())?;
        let is_rule = |id: &str| detector.rules().iter().any(|rule| rule.id == id) || RETIRED_RULES.contains(&id);
        policy.validate(is_rule).map_err(Error::Policy)?;
        let settings = serde_json::to_vec(&policy).map_err(|error| Error::Policy(error.to_string()))?;
        let digest = Sha256::new_with_prefix(settings).chain_update(policy.model.as_deref().unwrap_or_default());
        Ok(Self { policy_sha256: hex::encode(digest.finalize()), policy, detector, judge: None })
    }

    /// Adds the judge, whose settings and instructions become part of the policy's hash.
    pub fn with_judge(self, judge: Box<dyn Judge>) -> Self {
        let digest = Sha256::new_with_prefix(&self.policy_sha256).chain_update(judge.identity());
        Self { policy_sha256: hex::encode(digest.finalize()), judge: Some(judge), ..self }
    }

    /// Sanitizes one JSON value: a message list, a request body, or any other supported format.
    pub fn sanitize(&self, record: &str) -> Result<Outcome, Error> {
        self.outcome(record, Request { receipts: true, ..Request::default() })
    }

    pub fn outcome(&self, record: &str, request: Request<'_>) -> Result<Outcome, Error> {
        let Processed { output, conversations, .. } = self.process(record, request)?;
        let reports = conversations.into_iter().map(|assessed| assessed.report).collect();
        Ok(Outcome { output: output.unwrap_or_else(|| record.to_owned()), reports })
    }

    /// Every round edits the original record, so that spans and indices always refer to the input.
    pub fn process(&self, record: &str, request: Request<'_>) -> Result<Processed, Error> {
        let document = Document::parse(record, request.sequence)?;
        let conversations = format::read(document.root(), &self.policy.hints)?;
        let is_selected =
            |id: &Option<String>| request.ids.is_empty() || id.as_ref().is_some_and(|id| request.ids.contains(id));
        let selected = conversations.iter().enumerate().filter(|(_, conversation)| is_selected(&conversation.id));
        let mut cases: Vec<Case<'_>> = selected
            .map(|(position, conversation)| Case { position, conversation, detected: self.scan(conversation) })
            .collect();
        if let Some(judge) = &self.judge {
            // Other JSON in a scanned folder, such as credentials, must not be sent anywhere.
            let mut judged = cases.iter_mut().filter(|case| case.conversation.format != format::UNKNOWN);
            judged.try_for_each(|case| judge.consult(&mut case.detected, &self.detector))?;
        }

        for round in 0..MAX_ROUNDS {
            let mut splices = Splices::new(&document);
            let mut treated: Vec<Treated<'_>> = cases.iter().map(|case| self.treat(case, &mut splices)).collect();
            if splices.is_empty() {
                return Ok(self.conclude(&cases, treated, (record, None), &conversations, request));
            }
            let (output, origins) = splices.apply();
            let invalid = |error: Error| Error::Withheld(format!("the edited record could not be read back: {error}"));
            let edited = Document::parse(&output, request.sequence).map_err(|error| invalid(error.into()))?;
            let sanitized = format::read(edited.root(), &self.policy.hints).map_err(invalid)?;
            if sanitized.len() != conversations.len() {
                return Err(Error::Withheld("the edit would change the number of conversations".to_owned()));
            }
            let mut is_stable = true;
            for (case, treated) in cases.iter_mut().zip(&mut treated) {
                let after = &sanitized[case.position];
                let mut remaining = self.scan(after);
                investigate(&mut remaining, &self.detector);
                let carried = rescan::carry_back(&remaining, &after.layout, &origins, case, round >= MAX_ROUNDS / 2);
                treated.has_residue = carried.has_residue;
                is_stable &= !carried.needs_edit;
            }
            if is_stable {
                let processed = self.conclude(&cases, treated, (record, Some(&output)), &sanitized, request);
                drop(sanitized);
                drop(edited);
                return Ok(Processed { output: processed.output.or(Some(output)), ..processed });
            }
        }
        Err(Error::Withheld(format!("new injections still formed after {MAX_ROUNDS} rounds of removal")))
    }

    fn scan<'d>(&'d self, conversation: &'d Conversation<'d>) -> Findings<'d> {
        let mut findings = Findings::new(&conversation.transcript, &self.policy);
        self.detector.scan(&mut findings);
        findings
    }

    fn treat<'d>(&self, case: &Case<'d>, splices: &mut Splices<'d>) -> Treated<'d> {
        let mut findings = case.detected.clone();
        let persistence = investigate(&mut findings, &self.detector);
        let edits = edit::apply(&findings, &case.conversation.layout, splices);
        let listed = report::edits(case.conversation, &edits, splices);
        Treated { findings, persistence, edits, listed, has_residue: false }
    }

    /// Gives an `output` only when it is envelopes, so that a large record is not copied.
    fn conclude(
        &self,
        cases: &[Case<'_>],
        treated: Vec<Treated<'_>>,
        (record, output): (&str, Option<&str>),
        sanitized: &[Conversation<'_>],
        request: Request<'_>,
    ) -> Processed {
        let mut envelopes = Vec::new();
        let is_shared = request.receipts && sanitized.len() > 1;
        let whole_read = is_shared.then(|| sha256(record));
        let whole_written = (is_shared && !request.envelope).then(|| sha256(output.unwrap_or(record)));
        let assess = |(case, treated): (&Case<'_>, Treated<'_>)| {
            let Treated { findings, persistence, edits, listed, has_residue } = treated;
            let is_left = |treatment: &Treatment| matches!(treatment, Treatment::Flagged | Treatment::Uneditable);
            let clean = !has_residue && !edits.treatments.iter().any(is_left);
            let mut report =
                report::assemble(case.conversation, &findings, persistence, (&edits, listed), clean, request.excerpts);
            report.conversation = case.position;
            report.policy = (!findings.list.is_empty()).then(|| self.applied_policy());
            let after = &sanitized[case.position];
            let (read, written) = match sanitized.len() {
                1 => (record.into(), output.unwrap_or(record).into()),
                _ => (case.conversation.layout.own_text(), after.layout.own_text()),
            };
            let mut written = &*written;
            if request.envelope {
                envelopes.push(report::envelope::write(after, &report, &edits.dropped_turns));
                written = &envelopes[envelopes.len() - 1];
            }
            report.receipt = request.receipts.then(|| {
                let original_sha256 = sha256(&read);
                Receipt {
                    sanitized_sha256: if read == written { original_sha256.clone() } else { sha256(written) },
                    original_sha256,
                    policy_sha256: self.policy_sha256.clone(),
                    detector: self.detector.version().to_owned(),
                    clean,
                    original_record_sha256: whole_read.clone(),
                    sanitized_record_sha256: whole_written.clone(),
                    partial: false,
                }
            });
            Assessed { report, clean, suppressed: findings.suppressed }
        };
        let conversations = cases.iter().zip(treated).map(assess).collect();
        Processed { output: request.envelope.then(|| envelopes.join("\n")), conversations, count: sanitized.len() }
    }

    fn applied_policy(&self) -> AppliedPolicy {
        let Policy { action, ref level_actions, threshold, .. } = self.policy;
        AppliedPolicy { action, level_actions: level_actions.clone(), threshold, sha256: self.policy_sha256.clone() }
    }
}

/// As receipts give it.
pub fn sha256(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}
