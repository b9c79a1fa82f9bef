//! Parses the command line together with its environment variables.
//!
//! Compose files and shells often set a variable to nothing, which clap would take for a value.

use std::{env, ffi::OsString};

use clap::{
    Arg, ArgMatches, Args, Command, FromArgMatches, Id,
    error::{ContextKind, ContextValue, ErrorKind},
    parser::ValueSource,
};

/// The prefixes of the variables that must not be empty. To treat one of them as unset would leave
/// a server unprotected, or serve another database.
const NEVER_EMPTY_PREFIXES: [&str; 3] =
    ["TICTACTOE_API_KEY", "TICTACTOE_DATABASE", "TICTACTOE_TLS_"];

/// Parses a command line's words. An empty variable counts as unset, and an error about a
/// variable's value names the variable.
pub(crate) fn parse_command_line(
    command: Command,
    words: Vec<OsString>,
) -> Result<ArgMatches, clap::Error> {
    let matches = ignore_empty_variables(command.clone())
        .try_get_matches_from(words)
        .map_err(|error| name_variable(error, &command))?;
    if let Some((name, subcommand_matches)) = matches.subcommand()
        && let Some(subcommand) = command.find_subcommand(name)
    {
        check_never_empty(subcommand, subcommand_matches)?;
    } else {
        check_never_empty(&command, &matches)?;
    }
    Ok(matches)
}

/// The ids of the flags whose values came from variables. It is flattened into a struct of flags,
/// and adds no flag of its own.
pub(super) struct FromEnvironment(Vec<Id>);

impl FromEnvironment {
    pub fn contains(&self, name: &str) -> bool {
        self.0.iter().any(|id| id == name)
    }
}

impl FromArgMatches for FromEnvironment {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let is_variable =
            |id: &&Id| matches.value_source(id.as_str()) == Some(ValueSource::EnvVariable);
        Ok(Self(matches.ids().filter(is_variable).cloned().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

impl Args for FromEnvironment {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}

/// Fails if a variable that must not be empty is empty, unless its flag overrides it.
fn check_never_empty(command: &Command, matches: &ArgMatches) -> Result<(), clap::Error> {
    let is_client = command.get_arguments().any(|arg| arg.get_id() == "server");
    for arg in command.get_arguments().filter(|arg| has_empty_variable(arg)) {
        // A client that sends no key does no harm.
        if is_client && arg.get_id() == "api_key" {
            continue;
        }
        if matches.value_source(arg.get_id().as_str()) == Some(ValueSource::CommandLine) {
            continue;
        }
        let name = arg.get_env().unwrap_or_default().to_string_lossy();
        if NEVER_EMPTY_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            let message = format!("{name} is set but empty; give it a value, or unset it\n");
            return Err(clap::Error::raw(ErrorKind::InvalidValue, message));
        }
    }
    Ok(())
}

fn ignore_empty_variables(command: Command) -> Command {
    command
        .mut_args(|arg| if has_empty_variable(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(ignore_empty_variables)
}

/// Adds a variable's name to an error about a flag, if the bad value came from that variable.
fn name_variable(mut error: clap::Error, command: &Command) -> clap::Error {
    let context = |kind| error.get(kind).map(ContextValue::to_string).unwrap_or_default();
    // The flag is shown with its value's name, as in `--listen <HOST:PORT>`.
    let flag = context(ContextKind::InvalidArg);
    let bad_value = context(ContextKind::InvalidValue);
    if bad_value.is_empty() {
        return error;
    }
    let long_name = flag.split(' ').next().and_then(|flag| flag.strip_prefix("--"));
    let is_source = |arg: &&Arg| {
        arg.get_long() == long_name
            && variable_value(arg).is_some_and(|value| value.to_string_lossy().contains(&bad_value))
    };
    let mut args = command.get_subcommands().flat_map(Command::get_arguments);
    if let Some(name) = args.find(is_source).and_then(Arg::get_env) {
        let named = format!("{} ({flag})", name.display());
        error.insert(ContextKind::InvalidArg, ContextValue::String(named));
    }
    error
}

fn has_empty_variable(arg: &Arg) -> bool {
    variable_value(arg).is_some_and(|value| value.as_encoded_bytes().trim_ascii().is_empty())
}

fn variable_value(arg: &Arg) -> Option<OsString> {
    env::var_os(arg.get_env()?)
}
