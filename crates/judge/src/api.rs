//! The request and the reply of each protocol.

use serde_json::{Value, json};

use crate::{Api, INSTRUCTIONS, Settings, answer};

/// From this version on, Anthropic's API has no temperature.
const ANTHROPIC_WITHOUT_TEMPERATURE: &str = "2026-10-21";
/// The usual sizes of a context are multiples of this, and so are their halves.
const CONTEXT_STEP: u64 = 512;
/// A cut leaves a count this close to the context's size, or to half of it.
const CUT_SLACK: u64 = 8;
/// Prose has about four bytes to a token.
const MAX_USUAL_TOKEN_BYTES: u64 = 5;

#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub prompt: &'a str,
    /// The first answer was malformed.
    pub is_retry: bool,
    pub max_tokens: u32,
}

/// Parameters that this server has turned out to reject.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Quirks {
    pub no_temperature: bool,
    pub no_max_tokens: bool,
}

pub(crate) struct Reply {
    /// The model's complete answer, or why there is none.
    pub answer: Result<String, String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub is_from_ollama: bool,
}

impl Reply {
    /// Whether the server may have read only part of `prompt`. A gateway can hide that it is Ollama.
    pub fn may_be_cut(&self, prompt: &str) -> bool {
        let count = self.input_tokens;
        let is_round = count.saturating_add(CUT_SLACK) % CONTEXT_STEP <= 2 * CUT_SLACK && count > CUT_SLACK;
        let is_low = prompt.len() as u64 / MAX_USUAL_TOKEN_BYTES > count.max(CONTEXT_STEP);
        count > 0 && (self.is_from_ollama || is_round || is_low)
    }
}

impl Quirks {
    /// What to do without, now that a server has refused `request` with this `complaint`.
    pub fn after(self, request: &Value, complaint: &str) -> Self {
        let rejects = |name: &str| request.get(name).is_some() && complaint.contains(name);
        // A server may also find the number too large, and would then ignore the other name.
        let is_renamed =
            complaint.contains("max_completion_tokens") || complaint.to_lowercase().contains("unsupported");
        Self {
            no_temperature: self.no_temperature || rejects("temperature"),
            no_max_tokens: self.no_max_tokens || rejects("max_tokens") && is_renamed,
        }
    }
}

pub(crate) fn endpoint(settings: &Settings) -> String {
    let path = if settings.api == Api::Openai { "chat/completions" } else { "messages" };
    format!("{}/{path}{}", settings.url, settings.query)
}

pub(crate) fn request(settings: &Settings, question: Question<'_>, quirks: Quirks) -> Value {
    let (user, schema) = (json!({"role": "user", "content": question.prompt}), answer::schema());
    // Ollama ignores the newer name in silence, and OpenAI rejects both at once, so the older is tried first.
    let limit = if quirks.no_max_tokens { "max_completion_tokens" } else { "max_tokens" };
    let mut body = match settings.api {
        Api::Openai => json!({
            "model": settings.model,
            "messages": [{"role": "system", "content": INSTRUCTIONS}, user],
            limit: question.max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "findings", "strict": true, "schema": schema},
            },
        }),
        Api::Anthropic => json!({
            "model": settings.model,
            "system": INSTRUCTIONS,
            "messages": [user],
            "max_tokens": question.max_tokens,
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
        }),
    };
    let has_temperature = settings.api == Api::Openai || settings.api_version.as_str() < ANTHROPIC_WITHOUT_TEMPERATURE;
    if question.is_retry && has_temperature && !quirks.no_temperature {
        body["temperature"] = 0.into();
    }
    body
}

pub(crate) fn reply(api: Api, body: &str) -> Reply {
    let body: Value = serde_json::from_str(body).unwrap_or_default();
    let tokens = |name: &str| body["usage"][name].as_u64().unwrap_or(0);
    let (stop, text, input_tokens, output_tokens) = match api {
        Api::Openai => {
            let (choice, message) = (&body["choices"][0], &body["choices"][0]["message"]);
            let has_refused = message["refusal"].as_str().is_some_and(|refusal| !refusal.is_empty());
            let stop = if has_refused { Some("refusal") } else { choice["finish_reason"].as_str() };
            let text = message["content"].as_str().unwrap_or_default().to_owned();
            (stop, text, tokens("prompt_tokens"), tokens("completion_tokens"))
        }
        Api::Anthropic => {
            let blocks = body["content"].as_array().into_iter().flatten().filter(|block| block["type"] == "text");
            let text = blocks.filter_map(|block| block["text"].as_str()).collect();
            let input = ["input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"].map(tokens);
            (
                body["stop_reason"].as_str(),
                text,
                input.into_iter().fold(0, u64::saturating_add),
                tokens("output_tokens"),
            )
        }
    };
    let answer = match stop {
        Some("stop" | "end_turn") => Ok(text),
        Some("length" | "max_tokens") => Err("the text was cut off at the token limit (--judge-max-tokens)"),
        Some("model_context_window_exceeded") => Err("the model's context was full (--judge-window)"),
        Some("refusal" | "content_filter") => Err("the model declined"),
        Some(_) => Err("the model did not finish"),
        None => Err("the reply is not one of this API (--judge-api)"),
    };
    let is_from_ollama = body["system_fingerprint"] == "fp_ollama";
    Reply { answer: answer.map_err(str::to_owned), input_tokens, output_tokens, is_from_ollama }
}
