//! The `--config` file. Its keys become arguments, so every option is a key and is checked once.

use std::any::TypeId;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command};
use toml::{Table, Value};

use super::options::read_text;

const FORMAT_VERSION: i64 = 1;

/// Parses the command line together with the file that it names, less the file's keys that are `unset`.
///
/// Help, and an error in the command line itself, come back as a [`clap::Error`].
pub(super) fn parse(mut command: Command, mut arguments: Vec<OsString>, unset: &[String]) -> Result<ArgMatches> {
    // Alone, the command line may lack an option that another requires and the file supplies.
    let alone = command.clone().ignore_errors(true).try_get_matches_from(&arguments).unwrap_or_default();
    let Some((name, given, path)) =
        alone.subcommand().and_then(|(name, given)| Some((name, given, given.try_get_one::<PathBuf>("config").ok()??)))
    else {
        return Ok(command.try_get_matches_from(arguments)?);
    };
    if let Err(error) = command.clone().try_get_matches_from(&arguments)
        && error.kind() != clap::error::ErrorKind::MissingRequiredArgument
    {
        return Err(error.into());
    }
    let context = || format!("in {}", path.display());
    let mut table: Table = toml::from_str(&read_text(path)?).with_context(context)?;
    table.retain(|key, _| !unset.contains(&key.replace('_', "-")));
    let folder = path.parent().unwrap_or(Path::new(""));
    arguments.splice(2..2, expand(table, folder, &command, name, given).with_context(context)?);
    command.try_get_matches_from_mut(arguments).map_err(|error| cause(&error).context(context()))
}

/// The error without clap's advice on usage.
pub(super) fn cause(error: &clap::Error) -> anyhow::Error {
    anyhow!(error.to_string().trim_start_matches("error: ").split("\n\n").next().unwrap_or_default().to_owned())
}

/// The arguments that the file adds to the subcommand `name`, which was `given` some already.
fn expand(mut table: Table, folder: &Path, command: &Command, name: &str, given: &ArgMatches) -> Result<Vec<OsString>> {
    if let Some(version) = table.remove("version").filter(|version| version.as_integer() != Some(FORMAT_VERSION)) {
        bail!("version {version} is not supported; this unplant reads version {FORMAT_VERSION}");
    }
    let is_given = |id: &str| given.value_source(id) == Some(ValueSource::CommandLine);
    let mut arguments = Vec::new();
    for (key, value) in &table {
        let long = key.replace('_', "-");
        let Some(option) = command.find_subcommand(name).and_then(|own| option_named(own, &long)) else {
            // One file serves every command.
            if command.get_subcommands().any(|other| option_named(other, &long).is_some()) {
                continue;
            }
            bail!("unknown key {key:?}; the keys are the long options of `unplant {name}`");
        };
        // A table's entries come first, so that the command line overrides them one by one.
        let is_overridden =
            is_given(option.get_id().as_str()) && !value.is_table() || long == "action-for" && is_given("action");
        if !is_overridden {
            arguments.extend(spell(option, &long, value, folder).with_context(|| format!("key {key:?}"))?);
        }
    }
    Ok(arguments)
}

fn option_named<'c>(command: &'c Command, long: &str) -> Option<&'c Arg> {
    let has_config = command.get_arguments().any(|option| option.get_long() == Some("config"));
    command.get_arguments().find(|option| has_config && long != "config" && option.get_long() == Some(long))
}

fn spell(option: &Arg, long: &str, value: &Value, folder: &Path) -> Result<Vec<OsString>> {
    if !option.get_action().takes_values() {
        let is_set = value.as_bool().context("expected true or false")?;
        return Ok(is_set.then(|| format!("--{long}").into()).into_iter().collect());
    }
    let scalar = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(_) | Value::Float(_) => Ok(value.to_string()),
        _ => Err(anyhow!("expected a string or a number, not {value}")),
    };
    let is_list = matches!(option.get_action(), clap::ArgAction::Append);
    let texts: Vec<String> = match value {
        Value::Array(items) if is_list => items.iter().map(scalar).collect::<Result<_>>()?,
        Value::Table(entries) if is_list => {
            entries.iter().map(|(name, value)| Ok(format!("{name}={}", scalar(value)?))).collect::<Result<_>>()?
        }
        value => vec![scalar(value)?],
    };
    let is_path = option.get_value_parser().type_id() == TypeId::of::<PathBuf>();
    let argument = |text: String| {
        let mut argument = OsString::from(format!("--{long}="));
        argument.push(if is_path && text != "-" { folder.join(text) } else { text.into() });
        argument
    };
    Ok(texts.into_iter().map(argument).collect())
}
