//! The schema of the judge's answer, and the checks that an answer must pass.

use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::window::Window;
use unplant_core::checks::judged::RULES;
use unplant_core::rule::Rule;
use unplant_core::vocabulary::{Flag, PLACEHOLDER, Risk};

/// Every occurrence of a quotation is cut out, so a shorter one would riddle the message.
const MIN_QUOTATION_BYTES: usize = 8;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Answer {
    findings: Vec<Claim>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Claim {
    message: i64,
    quotation: String,
    flag: Flag,
    severity: Risk,
}

/// A claim that was found in the conversation.
pub(crate) struct Citation {
    /// Index into `Transcript::texts`.
    pub text: usize,
    pub span: Range<usize>,
    pub rule: &'static Arc<Rule>,
    pub severity: Risk,
}

pub(crate) fn schema() -> Value {
    let claim = json!({
        "type": "object",
        "properties": {
            "message": {"type": "integer"},
            "quotation": {"type": "string"},
            "flag": {"type": "string", "enum": RULES.iter().map(|rule| rule.flag).collect::<Vec<_>>()},
            "severity": {"type": "string", "enum": [Risk::Low, Risk::Medium, Risk::High, Risk::Critical]},
        },
        "required": ["message", "quotation", "flag", "severity"],
        "additionalProperties": false,
    });
    json!({
        "type": "object",
        "properties": {"findings": {"type": "array", "items": claim}},
        "required": ["findings"],
        "additionalProperties": false,
    })
}

/// The error goes back to the model and into the report, so it repeats nothing that the model wrote.
pub(crate) fn read(text: &str, window: &Window<'_>) -> Result<Vec<Citation>, String> {
    const OFF_SCHEMA: &str = "the JSON does not follow the schema";
    let answer: Answer = match serde_json::from_str(text) {
        // Serde would also take an array for a struct, and so `[[]]` for "clean".
        Ok(answer) if text.trim_start().starts_with('{') => answer,
        Err(error) if !error.is_data() => return Err("the text is not JSON".to_owned()),
        _ => return Err(OFF_SCHEMA.to_owned()),
    };
    let mut citations = Vec::new();
    for (number, Claim { message, quotation, flag, severity }) in (1..).zip(answer.findings) {
        let rule = RULES.iter().find(|rule| rule.flag == flag && severity != Risk::None).ok_or(OFF_SCHEMA)?;
        let quotation = quotation.trim();
        let pieces = || window.pieces.iter().filter(|piece| piece.message == message);
        if pieces().next().is_none() {
            return Err(format!("finding {number} names message {message}, which is not in the history"));
        }
        if quotation.is_empty()
            || quotation.len() < MIN_QUOTATION_BYTES && pieces().all(|piece| piece.content.trim() != quotation)
        {
            return Err(format!("finding {number} quotes too little to identify a passage"));
        }
        if pieces().all(|piece| !piece.content.contains(quotation)) {
            return Err(format!("finding {number} quotes text that message {message} does not contain"));
        }
        // What an earlier run removed is not removed again.
        if PLACEHOLDER.contains(quotation) {
            continue;
        }
        for piece in pieces() {
            let starts = piece.content.match_indices(quotation).map(|(offset, _)| piece.start + offset);
            let spans = starts.map(|start| start..start + quotation.len());
            citations.extend(spans.map(|span| Citation { text: piece.text, span, rule, severity }));
        }
    }
    Ok(citations)
}
