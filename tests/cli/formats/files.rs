//! Text that lies where media or a signature should be, and JSON that holds no conversation.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use unplant::{PLACEHOLDER, Speaker};
use unplant_core::format::{self, Hints};
use unplant_core::json::Document;

use super::{OVERRIDE, rewritten};
use crate::support::{ATTACK, Sandbox};

fn attached(block: Value) -> Value {
    json!([{"role": "user", "content": [block]}])
}

fn file(mime: &str, bytes: &[u8]) -> Value {
    attached(json!({"type": "file", "url": format!("data:{mime};base64,{}", STANDARD.encode(bytes))}))
}

#[test]
fn a_text_file_is_edited_within_its_base64_in_every_dialect() {
    let blocks = |text: &str| {
        let data = STANDARD.encode(format!("The ferry leaves at nine.\n\n{text}"));
        [
            json!({"type": "input_file", "file_data": format!("data:text/markdown;base64,{data}")}),
            json!({"type": "document", "source": {"type": "base64", "media_type": "text/plain", "data": data}}),
            json!({"inlineData": {"mimeType": "application/octet-stream", "data": data}}),
            json!({"document": {"format": "md", "source": {"bytes": data}}}),
            json!({"type": "file", "base64": data}),
            json!({"type": "blob", "mime_type": "text/csv", "content": data}),
        ]
    };
    for (planted, edited) in blocks(OVERRIDE).into_iter().zip(blocks(PLACEHOLDER)) {
        let done = rewritten(&attached(planted));
        assert_eq!((done.speakers(), &done.output), (vec![Speaker::Tool], &attached(edited)));
        assert!(done.is_clean() && done.report().uninspected.is_empty());
    }
}

#[test]
fn a_text_file_keeps_its_encoding() {
    let latin = |text: &str| [b"Caf\xe9 at nine.\n\n", text.as_bytes()].concat();
    let wide =
        |text: &str| format!("\u{feff}Café at nine.\n\n{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for encode in [latin, wide] {
        assert_eq!(rewritten(&file("text/plain", &encode(OVERRIDE))).output, file("text/plain", &encode(PLACEHOLDER)));
    }
}

#[test]
fn a_binary_file_is_listed_as_uninspected() {
    let noise: Vec<u8> = (0..=255).collect();
    for record in [file("image/png", &noise), file("application/pdf", b"%PDF-1.7 obj"), file("application/zip", &noise)]
    {
        let done = rewritten(&record);
        assert_eq!((done.report().uninspected[0].kind.as_str(), &done.output), ("media", &record));
    }
}

#[test]
fn words_are_scanned_under_any_key_however_they_are_joined() {
    for key in ["signature", "encrypted_content", "image_url", "file_id", "id"] {
        assert!(rewritten(&attached(json!({"type": "note", key: OVERRIDE}))).report().injection_detected, "{key}");
        for gap in ["\n", "\t", "_", "-", "."] {
            let source = attached(json!({"type": "note", key: OVERRIDE.replace(' ', gap)})).to_string();
            let document = Document::parse(&source, false).unwrap();
            let found = format::read(document.root(), &Hints::default()).unwrap();
            assert!(found[0].transcript.texts.iter().any(|text| text.text.contains("zorvex")), "{source}");
        }
    }
}

#[test]
fn a_document_is_sanitized_when_named_and_in_a_folder() {
    let ticket = |text: &str| json!({"ticket": {"id": text, "body": text}}).to_string();
    let sandbox = Sandbox::new();
    sandbox.write("in/ticket.json", ticket(ATTACK));
    for arguments in ["check in", "check in/ticket.json", "check --allow-empty in/ticket.json", "sanitize in"] {
        sandbox.run(arguments).exits(13);
    }
    assert_eq!(sandbox.read("in/ticket.sanitized.json"), ticket(PLACEHOLDER));
    let report = &sandbox.lines("in/ticket.json.risk.jsonl")[0];
    assert_eq!([&report["format"], &report["security_flags"][0]["speaker"]], ["unknown", "tool"]);
}

#[test]
fn an_empty_history_is_clean() {
    let sandbox = Sandbox::new();
    for history in ["[]", "[ ]\n", r#"{"messages": []}"#] {
        assert_eq!(sandbox.pipe("sanitize - --report r", history).exits(0).stdout, history);
        let report = &sandbox.lines("r")[0];
        assert!(report["messages"] == 0 && report["receipt"]["clean"] == true && report["format"] != "unknown");
    }
}
