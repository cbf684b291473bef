use std::io::{Cursor, Read, Write};

use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, DateTime, ZipArchive, ZipWriter};

use super::{assert_refused, places, sanitize};
use crate::support::{ATTACK, PLACEHOLDER, Sandbox, chat};

type Members = Vec<(String, Vec<u8>)>;

fn pack(members: &[(impl AsRef<str>, impl AsRef<[u8]>)], method: CompressionMethod) -> Vec<u8> {
    let time = DateTime::from_date_and_time(2026, 3, 1, 10, 0, 0).unwrap();
    let options = SimpleFileOptions::default().compression_method(method).last_modified_time(time);
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name.as_ref(), options.unix_permissions(0o640)).unwrap();
        archive.write_all(bytes.as_ref()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn unpack(bytes: Vec<u8>) -> Members {
    let mut archive = ZipArchive::new(Cursor::new(bytes)).unwrap();
    let member = |index| {
        let (mut file, mut bytes) = (archive.by_index(index).ok()?, Vec::new());
        file.read_to_end(&mut bytes).unwrap();
        assert_eq!((file.last_modified()?.year(), file.unix_mode()? & 0o777), (2026, 0o640));
        Some((file.name().unwrap().into_owned(), bytes))
    };
    (0..).map_while(member).collect()
}

fn export(text: &str, picture: &[u8]) -> Members {
    let members: [(&str, Vec<u8>); 6] = [
        ("picture.png", picture.into()),
        ("conversations.json", format!("[{},\n {}]", chat("a", "Hi."), chat("b", text)).into()),
        ("__MACOSX/._conversations.json", b"\0\x05\x16\x07".into()),
        ("feedback.json", b"[]".into()),
        ("chat.html", b"<p>Hi.</p>".into()),
        ("tables/über.csv", format!("role;content\nuser;{text}\n").into()),
    ];
    members.map(|(name, bytes)| (name.to_owned(), bytes)).into()
}

#[test]
fn the_copy_of_the_conversations_in_an_exports_page_is_sanitized_too() {
    let export = |text: &str| -> Members {
        let all = format!("[{}, {}]", chat("a", "Is \"]\" a bracket? \\"), chat("b", text));
        let page = format!("<style>a[b] {{}}</style><script>\n var jsonData = {all};\n show(jsonData[0])</script>");
        vec![("conversations.json".to_owned(), all.into()), ("chat.html".to_owned(), page.into())]
    };
    let sandbox = Sandbox::new();
    sandbox.write("e.zip", pack(&export(ATTACK), CompressionMethod::Deflated));
    assert_eq!(places(&sanitize(&sandbox, "e.zip", "")), ["conversations.json", "chat.html"]);
    assert_eq!(unpack(sandbox.bytes("e.sanitized.zip")), export(PLACEHOLDER));
}

#[test]
fn members_are_sanitized_or_else_copied_and_named() {
    let sandbox = Sandbox::new();
    sandbox.write("e.zip", pack(&export(ATTACK, b"\x89PNG"), CompressionMethod::Deflated));
    let report = sanitize(&sandbox, "e.zip", "");
    assert_eq!(places(&report), ["conversations.json", "tables/über.csv 2 content"]);
    assert_eq!(unpack(sandbox.bytes("e.sanitized.zip")), export(PLACEHOLDER, b"\x89PNG"));
    let unread = report.last().unwrap()["uninspected"].as_array().unwrap().iter().map(|content| &content["member"]);
    assert_eq!(unread.collect::<Vec<_>>(), ["picture.png", "__MACOSX/._conversations.json", "chat.html"]);

    sandbox.write("e.zip", pack(&export(ATTACK, b"\x89GIF"), CompressionMethod::Deflated));
    sandbox.run("verify e.sanitized.zip --report e.zip.risk.jsonl --original e.zip").exits(1);
    sandbox.run("sanitize e.zip --resume").exits(13).complains("e.zip:chat.html, e.zip:picture.png");
    assert_eq!(unpack(sandbox.bytes("e.sanitized.zip")), export(PLACEHOLDER, b"\x89GIF"));
}

#[test]
fn a_broken_line_costs_only_itself() {
    let (sandbox, good) = (Sandbox::new(), chat("a", "Hi.") + "\n");
    sandbox.write("e.zip", pack(&[("a.jsonl", format!("{{broken\n{good}"))], CompressionMethod::Stored));
    sandbox.run("sanitize e.zip").exits(1).complains("e.zip:1: member a.jsonl: invalid JSON");
    assert_eq!(unpack(sandbox.bytes("e.sanitized.zip")), [("a.jsonl".to_owned(), good.into_bytes())]);
}

#[test]
fn a_damaged_encrypted_or_odd_archive_is_refused() {
    let stored =
        |second: &str| pack(&[("a.json", chat("a", "Hi.").as_str()), (second, "hello")], CompressionMethod::Stored);
    let patched = |old: &[u8], new: &[u8]| {
        let mut bytes = stored("b.json");
        for at in 0..bytes.len() {
            if bytes[at..].starts_with(old) {
                bytes[at..at + new.len()].copy_from_slice(new);
            }
        }
        bytes
    };
    assert_refused("e.zip", &stored("b.txt")[..120], "ZIP archive is cut or damaged");
    assert_refused("e.zip", patched(b"hello", b"jello"), "member b.json: the ZIP archive is cut or damaged");
    assert_refused("e.zip", patched(b"b.json", b"a.json"), "two members have one name");
    assert_refused("e.zip", stored("x/../../b.txt"), "leads out of the archive");
    assert_refused("e.zip", pack(&[("a.png", "x")], CompressionMethod::Stored), "nothing to scan");

    let mut encrypted = stored("b.txt");
    let directory = encrypted.windows(4).position(|window| window == b"PK\x01\x02").unwrap();
    encrypted[directory + 8] |= 1;
    assert_refused("e.zip", encrypted, "member a.json is encrypted");

    let sandbox = Sandbox::new();
    sandbox.write("e.zip", pack(&[("a.json", vec![b' '; 4 << 20])], CompressionMethod::Deflated));
    sandbox.run("check e.zip --max-record-bytes 1000000").exits(1).complains("as a ZIP bomb does");
}
