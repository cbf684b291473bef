//! The manual's examples and the README's picture must show what the program prints, and its links must lead somewhere.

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
fn the_picture_shows_what_the_program_prints() {
    let (picture, sandbox, fixture) = (page("docs/images/check.svg"), Sandbox::new(), "fixtures/quickstart/chat.json");
    assert!(page("README.md").contains("(docs/images/check.svg)"));
    let mut screen = String::new();
    for line in picture.lines().filter(|line| line.starts_with("<text ")) {
        screen.extend(line.split('<').filter_map(|tag| Some(tag.split_once('>')?.1)));
        screen.push('\n');
    }
    let screen = screen.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&");
    // `tools/readme_picture.py` draws it anew.
    replay(&format!("```console\n{screen}```"), sandbox.write(fixture, page(fixture)));
}

/// The paths of the pages under docs/.
fn manual() -> Vec<String> {
    let names = repository("docs").read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names.filter(|name| name.ends_with(".md")).map(|name| format!("docs/{name}")).collect()
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = page("README.md");
    for path in manual() {
        assert!(readme.contains(&format!("({path})")), "the README does not link to {path}");
    }
}

/// The anchor that a code host gives to a heading.
fn anchor(heading: &str) -> String {
    let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    words.chars().filter(|&letter| letter.is_alphanumeric() || matches!(letter, '-' | '_')).collect()
}

#[test]
fn every_link_leads_to_a_file_and_its_heading() {
    let others = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md", "training/README.md"];
    for path in manual().into_iter().chain(others.map(String::from)) {
        let (text, here) = (page(&path), repository(&path));
        let links = text.split("](").skip(1).map(|rest| rest.split_once(')').unwrap().0);
        for link in links.filter(|link| !link.contains("://")) {
            let (file, fragment) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { here.clone() } else { here.parent().unwrap().join(file) };
            assert!(target.exists(), "{path} links to {link}, which does not exist");
            if !fragment.is_empty() {
                let linked = fs::read_to_string(target).unwrap();
                let is_there = linked.lines().any(|line| line.starts_with('#') && anchor(line) == fragment);
                assert!(is_there, "{path} links to {link}, which is no heading");
            }
        }
    }
}

#[test]
fn the_worked_incident_shows_what_the_program_prints() {
    let sandbox = Sandbox::new();
    for name in ["march.jsonl", "april.jsonl"] {
        sandbox.write(name, page(&format!("fixtures/incident/{name}")));
    }
    sandbox.run("check april.jsonl").exits(0);
    replay(&page("docs/incident.md"), &sandbox);
}

#[test]
fn the_example_rule_passes_its_examples() {
    let (rules, sandbox) = (page("docs/tuning.md"), Sandbox::new());
    sandbox.write("team.toml", blocks(&rules, "toml")[0]);
    replay(&rules, &sandbox);
}
