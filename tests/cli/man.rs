//! The pages under man/ are generated from the command line's own definitions.

use clap::Command;

use crate::support::{assert_current, repository};

/// A page, with the "Examples:" and "Exit codes:" of the long help as sections of their own.
fn page(command: &Command) -> String {
    let closing = command.get_after_long_help().map(ToString::to_string).unwrap_or_default();
    let bare = command.clone().after_long_help(None::<&str>).after_help(None::<&str>);
    let mut page = Vec::new();
    clap_mangen::Man::new(bare).source("unplant").render(&mut page).unwrap();
    let mut page = String::from_utf8(page).unwrap();
    for (title, body) in closing.split("\n\n").filter_map(|section| section.split_once(":\n")) {
        page += &format!(".SH \"{}\"\n.nf\n", title.to_uppercase());
        for line in body.lines() {
            let line = line.strip_prefix("  ").unwrap_or(line);
            page += &format!("\\&{}\n", line.replace('\\', "\\e").replace('-', "\\-").replace('\'', "\\(aq"));
        }
        page += ".fi\n";
    }
    page
}

fn with_descendants(command: &Command) -> Vec<&Command> {
    let visible = command.get_subcommands().filter(|child| !child.is_hide_set());
    [command].into_iter().chain(visible.flat_map(with_descendants)).collect()
}

#[test]
fn the_man_pages_are_current() {
    let mut root = unplant::cli::command().disable_help_subcommand(true);
    root.build();
    let mut names = Vec::new();
    for command in with_descendants(&root) {
        let name = format!("{}.1", command.get_display_name().unwrap_or(command.get_name()));
        assert_current(&format!("man/{name}"), &page(command));
        names.push(name);
    }
    for entry in repository("man").read_dir().unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(names.contains(&name), "man/{name} belongs to no command");
    }
}
