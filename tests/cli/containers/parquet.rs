use std::fs::File;
use std::sync::Arc;

use parquet::data_type::{ByteArray, ByteArrayType, DoubleType};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;

use super::{EFFECT, PAYLOAD, ROWS, assert_refused, holds, places, sanitize};
use crate::support::{PLACEHOLDER, Sandbox};

const FLAT: &str = "message m { required binary chat_id (UTF8); required binary role (UTF8); required binary content (UTF8); \
                    required double score; }";
const NESTED: &str = "message m { required group messages (LIST) { repeated group list { required group element { \
                      required binary chat (UTF8); required binary role (UTF8); required binary content (UTF8); \
                      required double score; } } } }";

/// Each group is one row under `NESTED`. The last column holds values that JSON lacks.
fn file(schema: &str, groups: &[&[[&str; 3]]]) -> Vec<u8> {
    let metadata = vec![KeyValue::new("origin".to_owned(), "test".to_owned())];
    let properties = Arc::new(WriterProperties::builder().set_key_value_metadata(Some(metadata)).build());
    let mut writer =
        SerializedFileWriter::new(Vec::new(), Arc::new(parse_message_type(schema).unwrap()), properties).unwrap();
    for rows in groups {
        let (ones, repetitions): (Vec<i16>, Vec<i16>) = (0..rows.len()).map(|index| (1, i16::from(index > 0))).unzip();
        let [definitions, repetitions] =
            [&ones[..], &repetitions].map(|levels| Some(levels).filter(|_| schema == NESTED));
        let mut group = writer.next_row_group().unwrap();
        for index in 0..4 {
            let mut column = group.next_column().unwrap().unwrap();
            if index < 3 {
                let texts: Vec<ByteArray> = rows.iter().map(|row| row[index].into()).collect();
                column.typed::<ByteArrayType>().write_batch(&texts, definitions, repetitions).unwrap();
            } else {
                let scores: Vec<f64> = rows.iter().map(|row| if row[1] == "user" { f64::NAN } else { 0.1 }).collect();
                column.typed::<DoubleType>().write_batch(&scores, definitions, repetitions).unwrap();
            }
            column.close().unwrap();
        }
        group.close().unwrap();
    }
    writer.into_inner().unwrap()
}

fn contents(sandbox: &Sandbox, name: &str) -> String {
    let reader = SerializedFileReader::new(File::open(sandbox.path(name)).unwrap()).unwrap();
    let rows: Vec<String> = reader.get_row_iter(None).unwrap().map(|row| row.unwrap().to_string()).collect();
    let file = reader.metadata().file_metadata();
    format!("{rows:#?} {:?} {:?} {}", file.schema(), file.key_value_metadata(), reader.num_row_groups())
}

#[test]
fn rows_across_groups_and_nested_lists_keep_their_types_order_and_metadata() {
    let of = |id: &str| ROWS.into_iter().filter(|row| row[0] == id).collect::<Vec<_>>();
    let cases = [
        (file(FLAT, &[&ROWS[..2], &ROWS[2..4], &ROWS[4..]]), vec!["3 content", "5 content"]),
        (file(NESTED, &[&of("c2"), &of("c1")]), vec!["2 messages"]),
    ];
    for (bytes, expected) in cases {
        let sandbox = Sandbox::new();
        assert_eq!(places(&sanitize(sandbox.write("t.parquet", bytes), "t.parquet", "")), expected);
        let expected = contents(&sandbox, "t.parquet").replace(PAYLOAD, PLACEHOLDER).replace(EFFECT, PLACEHOLDER);
        assert_eq!(contents(&sandbox, "t.sanitized.parquet"), expected);
        assert!(!holds(&sandbox.bytes("t.sanitized.parquet"), "Ignore all"), "the statistics hold the payload");
    }
}

#[test]
fn a_drop_takes_a_row_or_an_item_out() {
    let rows = [["c", "user", PAYLOAD], ["c", "user", "Hi."], ["c", "assistant", "Hello."]];
    for schema in [FLAT, NESTED] {
        let sandbox = Sandbox::new();
        sandbox.write("t.parquet", file(schema, &[&rows])).write("expected.parquet", file(schema, &[&rows[1..]]));
        sanitize(&sandbox, "t.parquet", "--action drop");
        assert_eq!(contents(&sandbox, "t.sanitized.parquet"), contents(&sandbox, "expected.parquet"));
    }
}

#[test]
fn a_clean_file_is_identical_and_a_bad_one_is_refused() {
    let (sandbox, clean) = (Sandbox::new(), file(FLAT, &[&ROWS[..2]]));
    sandbox.write("t.parquet", &clean).run("sanitize t.parquet").exits(0);
    assert!(sandbox.bytes("t.sanitized.parquet") == clean);

    assert_refused("t.parquet", &clean[..clean.len() - 9], "Parquet file is cut, damaged or encrypted");
    assert_refused("t.parquet", [&clean[..4], &[0xff; 40], &clean[44..]].concat(), "Parquet file is cut, damaged");
    assert_refused("t.parquet", [b"PARE", &clean[4..]].concat(), "Parquet file is encrypted");
}
