//! `unplant rules`, and rules of one's own.

use crate::support::{Sandbox, chat, mango_rules};

#[test]
fn rules_are_listed_explained_and_tested() {
    let sandbox = Sandbox::new();
    sandbox.write("mango.toml", mango_rules());
    let explained = sandbox.run("rules mango-high --rules mango.toml").exits(0).complains("2 examples run, 0 failed");
    assert!(explained.stdout.contains("patterns       mango high"), "{}", explained.stdout);
    let listed = sandbox.run("rules ignore-instructions --format json").exits(0).lines();
    assert_eq!((&listed[0]["severity"], &listed[0]["owasp"][0]), (&"critical".into(), &"LLM01".into()));
    sandbox.run("rules papaya").exits(2).complains("papaya");
}

#[test]
fn a_failing_example_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("mango.toml", mango_rules().replace("matches = [\"mango low\"]", "matches = [\"lime\"]"));
    sandbox.run("rules mango-low --test --rules mango.toml").exits(1).complains("rule \"mango-low\" misses \"lime\"");
}

#[test]
fn a_bad_rule_is_refused_by_name() {
    let sandbox = Sandbox::new();
    sandbox.write("chat.json", chat("1", "Hello"));
    for (from, to, cause) in [
        ("[\"mango low\"]\nmatches", "[\"mango (\"]\nmatches", "unclosed group"),
        ("[\"mango low\"]\nmatches", "[\"m*\"]\nmatches", "matches empty text"),
        ("[\"mango low\"]\nmatches", "[\"{{fruit}}\"]\nmatches", "unknown term \"fruit\""),
        ("id = \"mango-high\"", "id = \"mango-low\"", "another rule has this id"),
    ] {
        sandbox.write("bad.toml", mango_rules().replace(from, to));
        sandbox.run("check chat.json --rules bad.toml").exits(2).complains("mango-low").complains(cause);
    }
    sandbox.write("bad.toml", format!("version = 2\n{}", mango_rules()));
    sandbox.run("check chat.json --rules bad.toml").exits(2).complains("version 2");
}
