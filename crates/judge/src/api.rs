//! The request and the reply of each protocol.

use serde_json::{Value, json};

use crate::{Api, INSTRUCTIONS, Settings, answer};

/// From this version on, Anthropic's API has no temperature.
const ANTHROPIC_WITHOUT_TEMPERATURE: &str = "2026-10-21";

#[derive(Clone, Copy)]
pub(crate) struct Question<'a> {
    pub prompt: &'a str,
    /// The first answer was malformed.
    pub is_retry: bool,
}

/// Parameters that this server has turned out to reject.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Quirks {
    pub no_temperature: bool,
    pub no_max_completion_tokens: bool,
}

pub(crate) struct Reply {
    /// The model's complete answer, or why there is none.
    pub answer: Result<String, String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Quirks {
    /// What to do without, now that a server has refused `request` with this `complaint`.
    pub fn after(self, request: &Value, complaint: &str) -> Self {
        let rejects = |name: &str| request.get(name).is_some() && complaint.contains(name);
        Self {
            no_temperature: self.no_temperature || rejects("temperature"),
            no_max_completion_tokens: self.no_max_completion_tokens || rejects("max_completion_tokens"),
        }
    }
}

pub(crate) fn endpoint(settings: &Settings) -> String {
    match settings.api {
        Api::Openai => format!("{}/chat/completions", settings.url),
        Api::Anthropic => format!("{}/messages", settings.url),
    }
}

pub(crate) fn request(settings: &Settings, question: Question<'_>, quirks: Quirks) -> Value {
    let (user, schema) = (json!({"role": "user", "content": question.prompt}), answer::schema());
    let limit = if quirks.no_max_completion_tokens { "max_tokens" } else { "max_completion_tokens" };
    let mut body = match settings.api {
        Api::Openai => json!({
            "model": settings.model,
            "messages": [{"role": "system", "content": INSTRUCTIONS}, user],
            limit: settings.max_tokens,
            "response_format": {
                "type": "json_schema",
                "json_schema": {"name": "findings", "strict": true, "schema": schema},
            },
        }),
        Api::Anthropic => json!({
            "model": settings.model,
            "system": INSTRUCTIONS,
            "messages": [user],
            "max_tokens": settings.max_tokens,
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
            (body["stop_reason"].as_str(), text, tokens("input_tokens"), tokens("output_tokens"))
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
    Reply { answer: answer.map_err(str::to_owned), input_tokens, output_tokens }
}
