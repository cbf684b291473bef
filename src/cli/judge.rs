//! The options that switch on the judge, for `sanitize` and `check`.

use std::num::{NonZeroU8, NonZeroU32, NonZeroU64};
use std::time::Duration;

use anyhow::{Result, anyhow};

use super::{byte_count, usage};
use unplant_core::engine::Sanitizer;
use unplant_judge::{self as judge, Api, Connection, MIN_WINDOW_BYTES, Scope, Settings};

#[derive(clap::Args)]
#[command(next_help_heading = "Judge", about = None, long_about = None)]
pub(super) struct JudgeOptions {
    /// Send conversations to the language model at this base URL, which usually ends in /v1, for a second opinion
    #[arg(long, value_name = "URL", requires = "judge_model")]
    judge_url: Option<String>,

    /// The model to ask; its key, if it needs one, is read from UNPLANT_JUDGE_KEY
    #[arg(long, value_name = "NAME", requires = "judge_url")]
    judge_model: Option<String>,

    /// The protocol that the server speaks
    #[arg(long, value_name = "API", default_value = "openai", requires = "judge_url")]
    judge_api: Api,

    /// Which conversations it sees: those with a low or medium finding, or all
    #[arg(long, value_name = "SCOPE", default_value = "suspicious", requires = "judge_url")]
    judge_scope: Scope,

    /// The most bytes of history in one request; a longer conversation takes several
    #[arg(long, value_name = "N", default_value = "8K", value_parser = window, hide_short_help = true)]
    judge_window: usize,

    /// The most tokens in one answer, reasoning included
    #[arg(long, value_name = "N", default_value = "4096", hide_short_help = true)]
    judge_max_tokens: NonZeroU32,

    /// The most requests in the run, retries included; conversations past it are withheld
    #[arg(long, value_name = "N", default_value = "1000")]
    judge_max_requests: NonZeroU64,

    /// The most requests at one time
    #[arg(long, value_name = "N", default_value = "4", hide_short_help = true)]
    judge_concurrency: NonZeroU8,

    /// How long one request may take
    #[arg(long, value_name = "SECONDS", default_value = "120", value_parser = seconds, hide_short_help = true)]
    judge_timeout: Duration,

    /// How often a request is repeated after a timeout, a rate limit or a server error
    #[arg(long, value_name = "N", default_value = "3", hide_short_help = true)]
    judge_retries: u8,

    /// Read the key from this environment variable instead
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    judge_key_env: Option<String>,

    /// Send the key in this header, such as x-api-key, instead of Authorization
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    judge_key_header: Option<String>,

    /// The anthropic-version header; older gateways need 2023-06-01
    #[arg(long, value_name = "DATE", default_value = "2026-10-21", hide_short_help = true)]
    judge_api_version: String,
}

impl JudgeOptions {
    pub fn is_on(&self) -> bool {
        self.judge_url.is_some()
    }

    /// Each request that may be under way needs a thread to wait for it.
    pub fn threads(&self) -> usize {
        if self.is_on() { self.judge_concurrency.get().into() } else { 0 }
    }

    /// The sanitizer with the judge, if that is switched on. Every error here is one of usage.
    pub fn join(&self, sanitizer: Sanitizer) -> Result<Sanitizer> {
        let (Some(url), Some(model)) = (&self.judge_url, &self.judge_model) else { return Ok(sanitizer) };
        // Not a value parser: clap would print the rejected URL, password and all.
        let (url, query) = judge::base_url(url).map_err(|cause| usage(anyhow!("invalid --judge-url: {cause}")))?;
        let settings = Settings {
            url,
            query,
            model: model.clone(),
            api: self.judge_api,
            api_version: self.judge_api_version.clone(),
            scope: self.judge_scope,
            window_bytes: self.judge_window,
            max_tokens: self.judge_max_tokens.get(),
            connection: Connection {
                key_variable: self.judge_key_env.clone(),
                key_header: self.judge_key_header.clone(),
                timeout: self.judge_timeout,
                retries: self.judge_retries,
                concurrency: self.judge_concurrency.get().into(),
                max_requests: self.judge_max_requests.get(),
            },
        };
        let judge = judge::Judge::new(&settings, sanitizer.policy.evidence).map_err(usage)?;
        Ok(sanitizer.with_judge(Box::new(judge)))
    }
}

fn window(text: &str) -> Result<usize, String> {
    Some(byte_count(text)?).filter(|&bytes| bytes >= MIN_WINDOW_BYTES).ok_or_else(|| "the least is 1K".to_owned())
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=86_400.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("expected a number of seconds above 0 and up to 86400")
}
