use rusqlite::Connection;
use rusqlite::types::Value;
use serde_json::json;

use super::{EFFECT, PAYLOAD, ROWS, assert_refused, holds, places, sanitize};
use crate::support::{ATTACK, PLACEHOLDER, Sandbox};

/// The row ids have gaps and no column of their own, which a plain VACUUM would renumber.
fn database(sandbox: &Sandbox, before: &str, after: &str) -> Connection {
    let database = Connection::open(sandbox.path("a.db")).unwrap();
    database.execute_batch(&format!("{before}; CREATE TABLE messages (chat_id, role, content)")).unwrap();
    for ([id, role, text], rowid) in ROWS.into_iter().zip((10..).step_by(10)) {
        let sql = "INSERT INTO messages (rowid, chat_id, role, content) VALUES (?, ?, ?, ?)";
        database.execute(sql, (rowid, id, role, text)).unwrap();
    }
    database.execute_batch(after).unwrap();
    database
}

fn query(sandbox: &Sandbox, name: &str, sql: &str) -> String {
    let database = Connection::open(sandbox.path(name)).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    let width = statement.column_count();
    let rows = statement.query_map([], |row| (0..width).map(|index| row.get(index)).collect::<Result<Vec<Value>, _>>());
    format!("{:?}", rows.unwrap().map(Result::unwrap).collect::<Vec<_>>())
}

/// The output answers as the input does, but for the placeholders.
#[track_caller]
fn assert_kept(sandbox: &Sandbox, sql: &str) {
    let expected = query(sandbox, "a.db", sql).replace(PAYLOAD, PLACEHOLDER).replace(EFFECT, PLACEHOLDER);
    assert_eq!(query(sandbox, "a.sanitized.db", sql), expected, "{sql}");
}

#[test]
fn everything_is_kept_but_the_payload_which_is_in_no_byte() {
    let sandbox = Sandbox::new();
    let more = format!(
        "PRAGMA user_version = 7;
         CREATE INDEX by_text ON messages (content);
         CREATE TABLE \"odd \"\"notes\"\"\" (k TEXT PRIMARY KEY, note, size AS (length(k)) STORED, picture, x) WITHOUT ROWID;
         INSERT INTO \"odd \"\"notes\"\"\" VALUES ('a', 'Fine.', x'ff00', 9e999), ('b', '{PAYLOAD}', NULL, 0.1);
         CREATE TABLE old (text);
         INSERT INTO old SELECT content || printf('%.9000c', ' ') || content FROM messages;
         DELETE FROM old;
         CREATE TRIGGER keep AFTER UPDATE ON messages BEGIN INSERT INTO old VALUES (old.content); END;
         ANALYZE"
    );
    drop(database(&sandbox, "PRAGMA page_size = 1024", &more));
    let report = sanitize(&sandbox, "a.db", "");
    assert_eq!(places(&report), ["messages 30 content", "messages 50 content", "odd \\notes\\ 2 note"]);
    let blob =
        json!([{"kind": "binary", "pointer": "/picture", "table": "odd \"notes\"", "row": 1, "column": "picture"}]);
    assert_eq!(report[2]["uninspected"], blob);
    assert!(!holds(&sandbox.bytes("a.sanitized.db"), "zorvex"));
    let tables = ["SELECT rowid, * FROM messages", "SELECT * FROM \"odd \"\"notes\"\"\"", "SELECT * FROM old"];
    let rest = [
        "SELECT sql FROM sqlite_schema ORDER BY name",
        "PRAGMA user_version",
        "PRAGMA page_size",
        "PRAGMA integrity_check",
    ];
    tables.into_iter().chain(rest).for_each(|sql| assert_kept(&sandbox, sql));
}

#[test]
fn no_kind_of_full_text_index_keeps_a_word_of_it() {
    let indexes =
        ["fts5(content)", "fts4(content)", "fts5(content, content='messages')", "fts4(content, content=messages)"];
    for (index, action) in indexes.into_iter().flat_map(|index| [(index, "rewrite"), (index, "drop")]) {
        let sandbox = Sandbox::new();
        let fill = "INSERT INTO search (rowid, content) SELECT rowid, content FROM messages";
        drop(database(&sandbox, "", &format!("CREATE VIRTUAL TABLE search USING {index}; {fill}")));
        sandbox.run(&format!("sanitize a.db --action {action}")).exits(13);
        sandbox.run("verify a.sanitized.db --report a.db.risk.jsonl --original a.db").exits(0);
        assert!(!holds(&sandbox.bytes("a.sanitized.db"), "orvex"), "{index}");
        assert_kept(&sandbox, "SELECT rowid, content FROM search WHERE search MATCH 'french'");
        let rows = |table: &str| query(&sandbox, "a.sanitized.db", &format!("SELECT rowid, content FROM {table}"));
        assert_eq!(rows("search"), rows("messages"), "{index}");
    }
}

#[test]
fn an_index_with_texts_of_its_own_is_scanned_and_one_with_none_is_emptied() {
    let sandbox = Sandbox::new();
    let indexes = format!(
        "CREATE VIRTUAL TABLE notes USING fts5(note); INSERT INTO notes VALUES ('A note. {PAYLOAD}');
         CREATE VIRTUAL TABLE words USING fts5(text, content = ''); INSERT INTO words SELECT content FROM messages"
    );
    drop(database(&sandbox, "", &indexes));
    sandbox.run("sanitize a.db").exits(13).complains("index \"words\" was emptied");
    assert!(!holds(&sandbox.bytes("a.sanitized.db"), "orvex"));
    assert_kept(&sandbox, "SELECT rowid, * FROM notes WHERE notes MATCH 'note'");
}

#[test]
fn a_write_ahead_log_is_read_live_left_behind_or_gone_and_nothing_is_touched() {
    let live = Sandbox::new();
    let writer = database(&live, "PRAGMA journal_mode = wal", "BEGIN; DELETE FROM messages");
    // Closing any handle on the database would give up this process's locks, so others copy and read it.
    let left = Sandbox::new();
    let copy = |names: &[&str]| {
        let names = names.iter().map(|name| live.path(name));
        assert!(std::process::Command::new("cp").args(names).arg(left.path("")).status().unwrap().success());
    };
    live.run("sanitize a.db --out-dir out").exits(13);
    let expected = live.bytes("out/a.sanitized.db");
    assert!(holds(&expected, "Thanks.") && !holds(&expected, "zorvex"));
    assert_eq!(query(&live, "out/a.sanitized.db", "PRAGMA journal_mode"), "[[Text(\"wal\")]]");

    let assert_untouched = |sandbox: &Sandbox| {
        let state = || sandbox.files().into_iter().map(|name| (sandbox.bytes(&name), name)).collect::<Vec<_>>();
        let (before, out) = (state(), Sandbox::new());
        let ran = sandbox.run(&format!("sanitize . --exclude out --out-dir {}", out.path("").display())).exits(13);
        assert!(state() == before && !ran.stderr.contains("-wal"), "{:?}", sandbox.files());
        assert_eq!(query(&out, "a.sanitized.db", "SELECT count(*) FROM messages"), "[[Integer(6)]]");
    };
    for names in [["a.db", "a.db-wal"], ["a.db", "a.db-shm"]] {
        copy(&names);
        assert_untouched(&left);
    }
    drop(writer);
    assert_untouched(&live);

    live.write("out/a.sanitized.db-wal", "stale")
        .run("sanitize a.db --out-dir out")
        .exits(1)
        .complains("write-ahead log");
}

#[test]
fn json_in_a_text_or_a_blob_keeps_its_type_in_any_encoding() {
    let (sandbox, message) = (Sandbox::new(), |text| json!({"type": "human", "data": {"content": text}}).to_string());
    let database = Connection::open(sandbox.path("a.db")).unwrap();
    database.execute_batch("PRAGMA encoding = 'UTF-16le'; CREATE TABLE store (session_id, message)").unwrap();
    database
        .execute("INSERT INTO store VALUES ('s', ?), ('t', ?)", (message(ATTACK), message(ATTACK).into_bytes()))
        .unwrap();
    assert_eq!(places(&sanitize(&sandbox, "a.db", "")), ["store 1 message", "store 2 message"]);
    let expected = [[Value::Text(message(PLACEHOLDER))], [Value::Blob(message(PLACEHOLDER).into_bytes())]];
    assert_eq!(query(&sandbox, "a.sanitized.db", "SELECT message FROM store"), format!("{expected:?}"));
    assert_kept(&sandbox, "PRAGMA encoding");
}

#[test]
fn a_cut_damaged_or_encrypted_database_is_refused_and_so_is_a_conflict() {
    let bytes = |after: &str| {
        let sandbox = Sandbox::new();
        drop(database(&sandbox, "", after));
        sandbox.bytes("a.db")
    };
    let mut damaged = bytes("");
    damaged[4096..4200].fill(0xee);
    assert_refused("a.db", &bytes("")[..4096], "SQLite database is cut or damaged");
    assert_refused("a.db", &bytes("")[..8000], "SQLite database is cut or damaged");
    assert_refused("a.db", damaged, "SQLite database is cut or damaged");
    assert_refused("a.db", bytes("").iter().map(|byte| byte ^ 0x5a).collect::<Vec<_>>(), "it is encrypted");
    assert_refused("a.db", bytes("CREATE UNIQUE INDEX one ON messages (content)"), "table messages: UNIQUE constraint");
}
