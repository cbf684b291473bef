//! A language model's second opinion. It can add findings; it clears none and edits nothing.
//!
//! ```text
//! window   the conversation as fenced data, cut to fit the model's context
//! api      the request and reply of each protocol
//! client   one exchange over HTTP, with its retries
//! proxy    the environment's proxy variables
//! traffic  what the run's requests share: concurrency, pauses, the cap and the counts
//! answer   the schema, and the checks that an answer must pass
//! ```
#![forbid(unsafe_code)]

mod answer;
mod api;
mod client;
mod proxy;
mod settings;
mod traffic;
mod window;

use answer::Citation;
use api::{Question, Reply};
use client::Client;
pub use settings::{Api, Connection, Scope, Settings, base_url};
use unplant_core::detect::Detector;
use unplant_core::error::Error;
use unplant_core::findings::{Finding, Findings};
use unplant_core::offsets::overlaps;
use unplant_core::vocabulary::Risk;
use window::Window;

pub const MIN_WINDOW_BYTES: usize = 1 << 10;
/// Part of the policy's hash, since other words get other answers.
const INSTRUCTIONS: &str = include_str!("instructions.txt");

pub struct Judge {
    settings: Settings,
    client: Client,
    identity: Vec<u8>,
}

impl Judge {
    /// Reads the key from the environment. With `evidence`, errors may quote the server.
    pub fn new(settings: &Settings, evidence: bool) -> Result<Self, Error> {
        if settings.window_bytes < MIN_WINDOW_BYTES || settings.connection.concurrency == 0 {
            return Err(Error::Policy("the judge needs a window of 1K or more and a concurrency above 0".to_owned()));
        }
        let mut identity = serde_json::to_vec(settings).map_err(|error| Error::Policy(error.to_string()))?;
        identity.extend(INSTRUCTIONS.bytes());
        Ok(Self {
            settings: settings.clone(),
            identity,
            client: Client::new(settings, evidence).map_err(Error::Policy)?,
        })
    }

    fn ask(&self, protected: &str, window: &Window<'_>) -> Result<Vec<Citation>, String> {
        let data = window.fenced(protected);
        // The outer error is the server's, and final. The inner one is the model's.
        let attempt = |prompt: &str, is_retry: bool| {
            let question = Question { prompt, is_retry, max_tokens: self.settings.max_tokens };
            let reply = self.client.exchange(&self.settings, question)?;
            self.require_whole(question, &reply)?;
            Ok::<_, String>(reply.answer.and_then(|text| answer::read(&text, window)))
        };
        let fault = match attempt(&data, false)? {
            Ok(citations) => return Ok(citations),
            Err(fault) => fault,
        };
        let noted = format!("{data}\n\nYour previous answer was malformed: {fault}. Answer again, as instructed.");
        attempt(&noted, true)?.map_err(|fault| format!("two answers were malformed; in the second, {fault}"))
    }

    /// Ollama cuts a prompt to its context without a word. A cut one shows in that a longer one counts no more tokens.
    fn require_whole(&self, question: Question<'_>, reply: &Reply) -> Result<(), String> {
        if !reply.may_be_cut(question.prompt) {
            return Ok(());
        }
        let prompt = &format!("{}\n\nThat was the whole history.", question.prompt);
        // Reasoning models reject a limit that leaves no room to answer.
        let max_tokens = if reply.is_from_ollama { 1 } else { question.max_tokens };
        let longer = self.client.exchange(&self.settings, Question { prompt, max_tokens, ..question })?;
        match reply.input_tokens {
            count if longer.input_tokens > count => Ok(()),
            count => Err(format!(
                "the server cut the prompt to {count} tokens; raise its context or try a smaller --judge-window"
            )),
        }
    }
}

impl unplant_core::engine::Judge for Judge {
    fn identity(&self) -> &[u8] {
        &self.identity
    }

    fn usage(&self) -> String {
        self.client.traffic.usage().to_string()
    }

    /// Adds the judge's findings to those of the first scan, if the conversation is in scope.
    fn consult(&self, findings: &mut Findings<'_>, detector: &Detector) -> Result<(), Error> {
        if self.settings.scope == Scope::Suspicious && !is_in_doubt(findings, detector) {
            return Ok(());
        }
        let transcript = findings.transcript;
        let protected = window::protected(transcript, findings.policy.system_prompt.as_deref());
        for window in window::cut(transcript, self.settings.window_bytes) {
            let citations = self.ask(&protected, &window);
            for citation in citations.map_err(|cause| Error::Withheld(format!("the judge gave no verdict: {cause}")))? {
                record(citation, findings);
            }
        }
        Ok(())
    }
}

/// Tracing has findings of its own, such as probing, so those count too.
fn is_in_doubt(findings: &Findings<'_>, detector: &Detector) -> bool {
    let mut traced = findings.clone();
    unplant_core::engine::investigate(&mut traced, detector);
    traced.list.iter().any(|finding| !finding.accepted && matches!(finding.severity, Risk::Low | Risk::Medium))
}

fn record(Citation { text, span, rule, severity }: Citation, findings: &mut Findings<'_>) {
    let mut raised = span.clone();
    for known in findings.list.iter().filter(|known| known.text == text && overlaps(&known.span, &span)) {
        if known.severity >= severity && !known.accepted && known.span.start <= span.start && span.end <= known.span.end
        {
            return;
        }
        // A model may quote half of a payload whose whole extent a rule has already marked.
        if known.severity < severity && !known.accepted {
            raised = raised.start.min(known.span.start)..raised.end.max(known.span.end);
        }
    }
    findings.add(Finding { severity, ..Finding::new(text, raised, rule) });
}
