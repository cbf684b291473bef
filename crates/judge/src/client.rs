//! One exchange with the judge's server, with its retries. Only this file sees the key.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;
use ureq::Agent;
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE};
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Response};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use crate::api::{self, Question, Quirks, Reply};
use crate::traffic::Traffic;
use crate::{Api, Settings, proxy};
use unplant_core::schema::evidence;

const KEY_VARIABLE: &str = "UNPLANT_JUDGE_KEY";
const MAX_REPLY_BYTES: u64 = 4 << 20;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const MAX_BACKOFF: Duration = Duration::from_secs(8);
/// A server that asks for a longer pause gets no further request.
const MAX_PAUSE: Duration = Duration::from_secs(300);

pub(crate) struct Client {
    pub traffic: Traffic,
    agent: Agent,
    headers: HeaderMap,
    key: Option<String>,
    quirks: Mutex<Quirks>,
    /// A server's complaint may repeat the conversation.
    quotes_server: bool,
}

enum Setback {
    /// Worth another try.
    Passing(String),
    /// Final for this request.
    Rejected(String),
    /// Every request would meet it.
    Lasting(String),
}

impl Client {
    pub fn new(settings: &Settings, quotes_server: bool) -> Result<Self, String> {
        let key = key(settings.connection.key_variable.as_deref())?;
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds with no more than cc")]
        let provider = rustls::crypto::ring::default_provider();
        let config = Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would take the conversation, and perhaps the key, to a host that nobody named.
            .max_redirects(0)
            .proxy(proxy::for_url(&settings.url.parse().unwrap_or_default(), |name| env::var(name).ok())?)
            .tls_config(
                TlsConfig::builder()
                    .unversioned_rustls_crypto_provider(provider.into())
                    .root_certs(root_certificates(&settings.url)?)
                    .build(),
            )
            .timeout_global(Some(settings.connection.timeout))
            .max_idle_connections_per_host(settings.connection.concurrency)
            .user_agent(concat!("unplant/", env!("CARGO_PKG_VERSION")));
        Ok(Self {
            traffic: Traffic::new(&settings.connection),
            agent: config.build().new_agent(),
            headers: headers(settings, key.as_deref())?,
            key,
            quirks: Mutex::default(),
            quotes_server,
        })
    }

    /// The error says why the server gave no reply.
    pub fn exchange(&self, settings: &Settings, question: Question<'_>) -> Result<Reply, String> {
        let known_quirks = || self.quirks.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut retries, mut backoff) = (settings.connection.retries, FIRST_BACKOFF);
        loop {
            let slot = self.traffic.admit()?;
            let quirks = *known_quirks();
            let request = api::request(settings, question, quirks);
            let setback = match self.post(settings, &request) {
                Ok(response) if response.status().is_success() => {
                    let reply = api::reply(settings.api, response.body());
                    self.traffic.note_reply(reply.input_tokens, reply.output_tokens);
                    return Ok(reply);
                }
                Ok(response)
                    if matches!(response.status().as_u16(), 400 | 422)
                        && quirks.after(&request, response.body()) != quirks =>
                {
                    let mut known = known_quirks();
                    *known = known.after(&request, response.body());
                    continue;
                }
                Ok(response) => self.refused(&response),
                Err(error) => unanswered(&error, settings),
            };
            match setback {
                Setback::Passing(_) if retries > 0 => drop(slot),
                Setback::Passing(cause) => {
                    self.traffic.note_outage(&cause);
                    return Err(cause);
                }
                Setback::Rejected(cause) => return Err(cause),
                Setback::Lasting(cause) => {
                    self.traffic.halt(&cause);
                    return Err(cause);
                }
            }
            thread::sleep(backoff.mul_f64(1.0 - fastrand::f64() / 4.0));
            (retries, backoff) = (retries - 1, MAX_BACKOFF.min(backoff * 2));
        }
    }

    fn post(&self, settings: &Settings, body: &Value) -> Result<Response<String>, ureq::Error> {
        let request = self.agent.post(api::endpoint(settings));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        let (head, body) = request.send(body.to_string())?.into_parts();
        let body = body.into_with_config().limit(MAX_REPLY_BYTES).lossy_utf8(true).read_to_string()?;
        Ok(Response::from_parts(head, body))
    }

    fn refused(&self, response: &Response<String>) -> Setback {
        let (status, body) = (response.status().as_u16(), response.body());
        let said = format!("the server answered {status}");
        let cause = format!("{said}{}", self.complaint(body).map(|text| format!(": {text}")).unwrap_or_default());
        let is_passing = match response.headers().get("x-should-retry").map(HeaderValue::as_bytes) {
            Some(b"true") => true,
            Some(b"false") => false,
            _ => matches!(status, 408 | 409 | 429 | 500..),
        };
        match (status, retry_after(response.headers())) {
            (300..400, _) => Setback::Lasting(format!("{said}, and no redirect is followed; check --judge-url")),
            // These replies tend to repeat part of the key.
            (401 | 403, _) if self.key.is_some() => Setback::Lasting(format!("{said}; check the key")),
            (401 | 403, _) => Setback::Lasting(format!("{said}; put a key in {KEY_VARIABLE}")),
            (402, _) => Setback::Lasting(format!("{said}: the account has no credit")),
            (404, _) => Setback::Lasting(format!("{cause}; check --judge-url, --judge-model and --judge-api")),
            (429, _) if body.contains("insufficient_quota") => Setback::Lasting(format!("{said}: the quota is spent")),
            (400 | 413, _) if status == 413 || body.contains("context") || body.contains("too long") => {
                Setback::Rejected(format!("{cause}; try a smaller --judge-window"))
            }
            _ if !is_passing => Setback::Rejected(cause),
            (_, Some(pause)) if pause > MAX_PAUSE => {
                Setback::Lasting(format!("{said} and asked for a pause of {} seconds", pause.as_secs()))
            }
            (_, pause) => {
                self.traffic.pause(pause.unwrap_or_default());
                Setback::Passing(cause)
            }
        }
    }

    fn complaint(&self, body: &str) -> Option<String> {
        let body: Value = serde_json::from_str(body).ok().filter(|_| self.quotes_server)?;
        let text = [&body["error"]["message"], &body["error"], &body["message"]].into_iter().find_map(Value::as_str)?;
        Some(evidence(&self.key.as_ref().map_or_else(|| text.to_owned(), |key| text.replace(key, "[key]"))))
    }
}

fn unanswered(error: &ureq::Error, settings: &Settings) -> Setback {
    match error {
        ureq::Error::Timeout(_) => {
            let seconds = settings.connection.timeout.as_secs_f64();
            Setback::Passing(format!("no reply came within {seconds} s (--judge-timeout)"))
        }
        ureq::Error::BodyExceedsLimit(limit) => Setback::Rejected(format!("the reply is larger than {limit} bytes")),
        _ => Setback::Passing(format!("the request to {} failed: {error}", settings.url)),
    }
}

/// A variable that the operator names must be set. The usual one may be absent.
fn key(variable: Option<&str>) -> Result<Option<String>, String> {
    let value = env::var_os(variable.unwrap_or(KEY_VARIABLE)).unwrap_or_default();
    match value.to_string_lossy().trim() {
        // The name is not repeated, in case it is the key itself.
        "" if variable.is_some() => Err("the variable that --judge-key-env names is not set".to_owned()),
        "" => Ok(None),
        key => Ok(Some(key.to_owned())),
    }
}

fn headers(settings: &Settings, key: Option<&str>) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
    if settings.api == Api::Anthropic {
        let version = settings.api_version.parse().map_err(|_| "--judge-api-version is not fit for a header")?;
        headers.insert("anthropic-version", version);
    }
    if let Some(key) = key {
        let (name, value) = match &settings.connection.key_header {
            Some(name) => (name.parse::<HeaderName>().map_err(|_| "--judge-key-header is no header name")?, key.into()),
            None => (AUTHORIZATION, format!("Bearer {key}")),
        };
        let value = HeaderValue::from_str(&value).ok().filter(|_| key.is_ascii());
        let mut value = value.ok_or("the judge's key holds a character that no header can carry")?;
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    Ok(headers)
}

/// Those of `SSL_CERT_FILE`, for a private authority, or else Mozilla's.
fn root_certificates(url: &str) -> Result<RootCerts, String> {
    let path = env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty() && url.starts_with("https"));
    let Some(path) = path else { return Ok(RootCerts::WebPki) };
    let pem = fs::read(&path).map_err(|error| format!("cannot read SSL_CERT_FILE, {}: {error}", path.display()))?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    Ok(certificates.into())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name: &str| Duration::try_from_secs_f64(text(name)?.parse().ok()?).ok();
    let until_date = || {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text("retry-after")?).ok()?;
        date.duration_since(jiff::Timestamp::now()).try_into().ok()
    };
    seconds("retry-after-ms").map(|pause| pause / 1000).or_else(|| seconds("retry-after")).or_else(until_date)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(pairs: &[(&'static str, &str)]) -> Option<Duration> {
        retry_after(
            &pairs.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect(),
        )
    }

    #[test]
    fn retry_after_is_read_in_every_form() {
        assert_eq!(pause(&[("retry-after", "1.5")]), Some(Duration::from_millis(1500)));
        assert_eq!(pause(&[("retry-after", "9"), ("retry-after-ms", "20")]), Some(Duration::from_millis(20)));
        assert!(pause(&[("retry-after", "Fri, 01 Jan 2100 00:00:00 GMT")]).unwrap() > MAX_PAUSE);
        for useless in ["Thu, 01 Jan 1970 00:00:00 GMT", "-1", "NaN", "soon"] {
            assert_eq!(pause(&[("retry-after", useless)]), None);
        }
    }
}
