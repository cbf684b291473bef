//! The examples of the README and of the page on rules are run, and must show what the program prints.

use std::fs;

use crate::support::{Sandbox, repository};

fn page(path: &str) -> String {
    fs::read_to_string(repository(path)).unwrap()
}

/// The bodies of the fenced blocks in `language`.
fn blocks<'p>(page: &'p str, language: &str) -> Vec<&'p str> {
    page.split("```").skip(1).step_by(2).filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Runs the command that opens each console block, and compares its output with the rest of the block.
fn replay(page: &str, sandbox: &Sandbox) {
    let examples = blocks(page, "console");
    assert!(!examples.is_empty(), "the page has no console example");
    for example in examples {
        let (command, shown) = example.split_once('\n').unwrap();
        let printed = if let Some(name) = command.strip_prefix("$ cat ") {
            sandbox.read(name)
        } else {
            let ran = sandbox.run(command.strip_prefix("$ unplant ").expect("examples run only unplant and cat"));
            format!("{}{}", ran.stdout, ran.stderr)
        };
        assert!(printed == shown, "the example `{command}` is stale; it now prints:\n{printed}");
    }
}

#[test]
fn the_readme_shows_what_the_program_prints() {
    let (readme, sandbox, fixture) = (page("README.md"), Sandbox::new(), "fixtures/quickstart/chat.json");
    sandbox.write(fixture, page(fixture));
    let quick_start = readme.lines().find_map(|line| line.strip_prefix("cargo run --release -- ")).unwrap();
    sandbox.run(quick_start).exits(13);
    assert_eq!(sandbox.lines("fixtures/quickstart/chat.json.risk.jsonl").len(), 1);
    replay(&readme, &sandbox);
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = page("README.md");
    for entry in repository("docs").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(
            name.ends_with(".png") || readme.contains(&format!("(docs/{name})")),
            "the README does not link to docs/{name}"
        );
    }
}

#[test]
fn the_worked_incident_shows_what_the_program_prints() {
    let sandbox = Sandbox::new();
    for name in ["march.jsonl", "april.jsonl"] {
        sandbox.write(name, page(&format!("fixtures/incident/{name}")));
    }
    sandbox.write("unplant.toml", "trust-tool = [\"team_wiki\"]\n").run("check april.jsonl").exits(0);
    replay(&page("docs/review.md"), &sandbox);
}

#[test]
fn the_example_rule_passes_its_examples() {
    let (rules, sandbox) = (page("docs/rules.md"), Sandbox::new());
    sandbox.write("team.toml", blocks(&rules, "toml")[0]);
    replay(&rules, &sandbox);
}
