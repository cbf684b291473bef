//! A stand-in for the judge's server, on loopback.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: BTreeMap<String, String>,
    pub body: Value,
    pub arrived: Instant,
}

#[derive(Clone)]
pub enum Reply {
    /// A status, further header lines, and a body.
    Http(u16, String, String),
    HangUp,
    /// Says nothing until the client gives up.
    Silence,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Request {
    /// The user message.
    pub fn prompt(&self) -> &str {
        self.body["messages"].as_array().unwrap().last().unwrap()["content"].as_str().unwrap()
    }
}

impl Reply {
    pub fn json(status: u16, body: &Value) -> Self {
        Self::Http(status, String::new(), body.to_string())
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"error": {"message": message}}))
    }

    pub fn with_header(status: u16, line: &str) -> Self {
        Self::Http(status, format!("{line}\r\n"), "{}".to_owned())
    }

    /// A chat completion that used 100 and 7 tokens.
    pub fn completion(content: &str, finish_reason: &str) -> Self {
        let choice = json!({"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason});
        Self::json(200, &json!({"choices": [choice], "usage": {"prompt_tokens": 100, "completion_tokens": 7}}))
    }

    pub fn findings(findings: &[Value]) -> Self {
        Self::completion(&json!({"findings": findings}).to_string(), "stop")
    }
}

impl Server {
    /// `answer` gets each request and its number, from 0.
    pub fn new(answer: impl Fn(&Request, usize) -> Reply + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}/v1", listener.local_addr().unwrap()), requests: Arc::default() };
        let (answer, requests) = (Arc::new(answer), Arc::clone(&server.requests));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (answer, requests) = (Arc::clone(&answer), Arc::clone(&requests));
                thread::spawn(move || {
                    let mut request = read(&stream);
                    // Only CONNECT names no path. As a proxy, the server tunnels to itself.
                    if !request.path.starts_with('/') {
                        (&stream).write_all(b"HTTP/1.1 200 Tunnelled\r\n\r\n").unwrap();
                        request = read(&stream);
                    }
                    let mut seen = requests.lock().unwrap();
                    let number = seen.len();
                    seen.push(request.clone());
                    drop(seen);
                    write(stream, answer(&request, number));
                });
            }
        });
        server
    }

    /// Gives the replies in turn, and then the last one again.
    pub fn scripted(replies: impl Into<Vec<Reply>>) -> Self {
        let replies = replies.into();
        Self::new(move |_, number| replies[number.min(replies.len() - 1)].clone())
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    /// The options that send a run's suspicious conversations here.
    pub fn options(&self) -> String {
        format!("--judge-url {} --judge-model tiny", self.url)
    }
}

fn read(stream: &TcpStream) -> Request {
    let mut reader = BufReader::new(stream);
    let head: Vec<String> = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let pairs = head[1..].iter().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = pairs.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let body = reader.take(headers.get("content-length").map_or(0, |length| length.parse().unwrap()));
    let body = serde_json::from_reader(body).unwrap_or_default();
    Request { path: head[0].split(' ').nth(1).unwrap().to_owned(), headers, body, arrived: Instant::now() }
}

fn write(mut stream: TcpStream, reply: Reply) {
    // The client may have left already.
    let _ = match reply {
        Reply::Http(status, headers, body) => {
            let head = format!("HTTP/1.1 {status} Mock\r\nConnection: close\r\nContent-Length: {}", body.len());
            stream.write_all(format!("{head}\r\n{headers}\r\n{body}").as_bytes())
        }
        Reply::HangUp => Ok(()),
        Reply::Silence => stream.read_to_end(&mut Vec::new()).map(drop),
    };
}
