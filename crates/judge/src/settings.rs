//! What the operator chooses about the judge.

use std::time::Duration;

use serde::Serialize;
use unplant_core::error::Error;
use ureq::http::Uri;

/// What is serialized here enters the policy's hash.
#[derive(Debug, Clone, Serialize)]
pub struct Settings {
    /// The base, without a final slash.
    pub url: String,
    /// Empty, or what followed the base from `?` on. It may hold a secret, so no message shows it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub query: String,
    pub model: String,
    pub api: Api,
    pub api_version: String,
    pub scope: Scope,
    pub window_bytes: usize,
    pub max_tokens: u32,
    /// No verdict depends on it, so a run can resume with a higher cap or another key.
    #[serde(skip)]
    pub connection: Connection,
}

#[derive(Debug, Clone)]
pub struct Connection {
    /// The environment variable that holds the key, when it is not the usual one.
    pub key_variable: Option<String>,
    /// The header that carries the bare key, in place of `Authorization: Bearer`.
    pub key_header: Option<String>,
    pub timeout: Duration,
    pub retries: u8,
    pub concurrency: usize,
    pub max_requests: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    Openai,
    Anthropic,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Suspicious,
    All,
}

impl Settings {
    /// The command line's defaults, for the `model` at a base `url` that ends in `/v1`.
    pub fn new(url: &str, model: &str) -> Result<Self, Error> {
        let (url, query) = base_url(url).map_err(|cause| Error::Policy(format!("invalid judge URL: {cause}")))?;
        Ok(Self {
            url,
            query,
            model: model.to_owned(),
            api: Api::Openai,
            api_version: "2026-10-21".to_owned(),
            scope: Scope::Suspicious,
            window_bytes: 8 << 10,
            max_tokens: 4096,
            connection: Connection {
                key_variable: None,
                key_header: None,
                timeout: Duration::from_secs(120),
                retries: 3,
                concurrency: 4,
                max_requests: 1000,
            },
        })
    }
}

/// Checks a base URL and splits off its query. The errors do not repeat it, since it may hold a secret.
pub fn base_url(text: &str) -> Result<(String, String), &'static str> {
    const EXAMPLE: &str = "expected a base URL such as http://localhost:8080/v1";
    let uri: Uri = text.parse().map_err(|_| EXAMPLE)?;
    let (Some("http" | "https"), Some(authority)) = (uri.scheme_str(), uri.authority()) else { return Err(EXAMPLE) };
    if authority.as_str().contains('@') || text.contains('#') {
        return Err("it may hold no password or fragment; a key goes in UNPLANT_JUDGE_KEY");
    }
    let (base, query) = text.split_at(text.find('?').unwrap_or(text.len()));
    let base = base.trim_end_matches('/');
    if base.ends_with("/chat/completions") || base.ends_with("/messages") {
        return Err("expected the base, which ends in /v1, and not the endpoint");
    }
    Ok((base.to_owned(), query.to_owned()))
}
