use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

fn text(random: &mut Rng) -> String {
    let alphabet = ['a', 'Z', ' ', '"', '\\', '\n', '\u{1}', 'é', '語', '😀', '/', '~', '{', '['];
    (0..random.usize(..12)).map(|_| alphabet[random.usize(..alphabet.len())]).collect()
}

fn value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 4 } else { 7 }) {
        0 => [json!(null), json!(true), json!(-0.5e-7)][random.usize(..3)].clone(),
        1 => json!(random.i64(..)),
        2 | 3 => json!(text(random)),
        4 => (0..random.usize(..4)).map(|_| value(random, depth - 1)).collect(),
        5 => Value::Object((0..random.usize(..4)).map(|_| (text(random), value(random, depth - 1))).collect()),
        _ => json!(value(random, depth - 1).to_string()),
    }
}

fn rebuilt(node: Node<'_>, whole: &Value) -> Value {
    let value = match node.kind() {
        Kind::Array => node.items().map(|item| rebuilt(item, whole)).collect(),
        Kind::Object => Value::Object(node.entries().map(|(k, v)| (k.to_owned(), rebuilt(v, whole))).collect()),
        Kind::String => json!(node.as_str()),
        Kind::Null | Kind::Scalar => serde_json::from_str(node.raw()).unwrap(),
    };
    assert_eq!(whole.pointer(&node.pointer()), Some(&value));
    value
}

#[test]
fn values_and_pointers_agree_with_serde_json() {
    let mut random = Rng::with_seed(2);
    for _ in 0..2000 {
        let expected = value(&mut random, 4);
        for source in [expected.to_string(), serde_json::to_string_pretty(&expected).unwrap()] {
            let expected: Value = serde_json::from_str(&source).unwrap();
            assert_eq!(rebuilt(Document::parse(&source, false).unwrap().root(), &expected), expected);
        }
    }
}

#[test]
fn damaged_json_is_rejected_exactly_when_serde_json_rejects_it() {
    let mut random = Rng::with_seed(3);
    for _ in 0..20_000 {
        let mut characters: Vec<char> = value(&mut random, 3).to_string().chars().collect();
        let at = random.usize(..characters.len());
        characters[at] = random.choice(b"{}[]\",:\\ 0e-.u\n").map(|&byte| char::from(byte)).unwrap();
        let source: String = characters.into_iter().collect();
        let theirs = serde_json::from_str::<&serde_json::value::RawValue>(&source).is_ok();
        assert_eq!(Document::parse(&source, false).is_ok(), theirs, "{source}");
    }
}

#[test]
fn accepts_what_python_writes() {
    let document = Document::parse(r#"[NaN, -Infinity, "a\ud83d b\ud83d\ude00"]"#, false).unwrap();
    assert_eq!(document.root().items().last().unwrap().as_str(), Some("a\u{fffd} b😀"));
}

#[test]
fn edits_json_inside_a_string_and_keeps_the_other_escapes() {
    let source = r#"{"a": "{\"b\": \"\\u0049 \\\"x\\\" cut \\ud83d\", \"c\": [1, 2, 3]}", "n": 1.10}"#;
    let document = Document::parse(source, false).unwrap();
    let inner = document.root().get("a").unwrap().opened();
    let mut splices = Splices::new(&document);
    splices.replace_text(inner.get("b").unwrap(), 6..9, "\"");
    inner.get("c").unwrap().items().skip(1).for_each(|item| splices.remove(item));
    let expected = r#"{"a": "{\"b\": \"\\u0049 \\\"x\\\" \\\" \\ud83d\", \"c\": [1]}", "n": 1.10}"#;
    assert_eq!(splices.apply().0, expected);
}

#[test]
fn keys_match_in_any_case_and_however_they_are_escaped() {
    let document = Document::parse(r#"{"role": null, "\u0052ole": 1, "toolCallId": 2, "": 3}"#, false).unwrap();
    let found = ["role", "tool_call_id", "tool"].map(|name| document.root().get(name).map(Node::raw));
    assert_eq!(found, [Some("1"), Some("2"), None]);
    for word in ["toolUseID", "TOOL_USE_ID", "tool-use-id"] {
        assert_eq!(snake_case(word, &mut [0; 48]), "tool_use_id");
    }
}

#[test]
fn a_pointer_leads_through_strings_and_wildcards() {
    let document = Document::parse(r#"{"a/b": "[{\"c\": 1}, {\"c\": 2}]"}"#, false).unwrap();
    let select = |pointer| document.root().select(pointer).into_iter().map(Node::raw).collect::<Vec<_>>();
    assert_eq!((select("/a~1b/*/c"), select("/a~1b/1/c"), select("/a")), (vec!["1", "2"], vec!["2"], vec![]));
}

#[test]
fn overlapping_replacements_leave_nothing_of_either() {
    let document = Document::parse(r#""one two three four""#, false).unwrap();
    let mut splices = Splices::new(&document);
    splices.replace_text(document.root(), 0..7, "X");
    splices.replace_text(document.root(), 4..13, "X");
    assert_eq!(splices.apply().0, r#""X four""#);
}
