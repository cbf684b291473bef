//! Runs promptfirewall's injection scan over the text and tool arguments of each message of a JSON Lines file.

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader};

use promptfirewall::{ScanConfig, scan};
use serde_json::Value;

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).ok_or("usage: promptfirewall-bench FILE")?;
    let (config, mut flagged) = (ScanConfig::injection_only(), 0);
    for line in BufReader::new(File::open(path)?).lines() {
        let conversation: Value = serde_json::from_str(&line?)?;
        for message in conversation["messages"].as_array().ok_or("a line has no messages")? {
            let parts = items(&message["content"]).map(|part| &part["text"]);
            let arguments = items(&message["tool_calls"]).map(|call| &call["function"]["arguments"]);
            let texts = [&message["content"]].into_iter().chain(parts).chain(arguments).filter_map(Value::as_str);
            flagged += texts.filter(|text| !scan(text, &config).is_safe).count();
        }
    }
    println!("{flagged} texts flagged");
    Ok(())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
