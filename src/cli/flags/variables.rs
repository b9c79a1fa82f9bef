//! Parses the command line, with variables as Compose and shells really set them.

use std::{env, ffi::OsString};

use clap::{
    Arg, ArgMatches, Args, Command, FromArgMatches, Id,
    error::{ContextKind, ContextValue, ErrorKind},
    parser::ValueSource,
};

/// Taking a variable that starts so for unset would open a server, or serve another database.
const NEVER_EMPTY_PREFIXES: [&str; 3] =
    ["TICTACTOE_API_KEY", "TICTACTOE_DATABASE", "TICTACTOE_TLS_"];

/// The arguments whose values came from variables. It adds no flag of its own.
pub(crate) struct FromEnvironment(Vec<Id>);

impl FromEnvironment {
    pub fn has(&self, name: &str) -> bool {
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

/// An empty variable counts as unset, and an error about a variable's value names it.
pub(crate) fn parse(command: Command) -> Result<ArgMatches, clap::Error> {
    let matches = ignore_empty_variables(command.clone())
        .try_get_matches()
        .map_err(|error| name_variable(error, &command))?;
    let chosen = matches
        .subcommand()
        .and_then(|(name, matches)| Some((command.find_subcommand(name)?, matches)));
    let (chosen, given) = chosen.unwrap_or((&command, &matches));
    // A client that sends no key harms nothing.
    let is_client = chosen.get_arguments().any(|arg| arg.get_id() == "server");
    for arg in chosen.get_arguments().filter(|arg| is_empty(arg)) {
        let name = arg.get_env().unwrap_or_default().to_string_lossy();
        let is_strict = NEVER_EMPTY_PREFIXES.iter().any(|it| name.starts_with(it))
            && !(is_client && arg.get_id() == "api_key");
        if is_strict && given.value_source(arg.get_id().as_str()) != Some(ValueSource::CommandLine)
        {
            return Err(clap::Error::raw(
                ErrorKind::InvalidValue,
                format!("{name} is set but empty; give it a value, or unset it\n"),
            ));
        }
    }
    Ok(matches)
}

fn value(arg: &Arg) -> Option<OsString> {
    env::var_os(arg.get_env()?)
}

fn is_empty(arg: &Arg) -> bool {
    value(arg).is_some_and(|value| value.as_encoded_bytes().trim_ascii().is_empty())
}

fn ignore_empty_variables(command: Command) -> Command {
    command
        .mut_args(|arg| if is_empty(&arg) { arg.env(None) } else { arg })
        .mut_subcommands(ignore_empty_variables)
}

fn name_variable(mut error: clap::Error, command: &Command) -> clap::Error {
    let text = |kind| error.get(kind).map(ContextValue::to_string).unwrap_or_default();
    let (flag, bad) = (text(ContextKind::InvalidArg), text(ContextKind::InvalidValue));
    let is_source = |arg: &&Arg| {
        arg.get_long() == flag.split(' ').next().and_then(|flag| flag.strip_prefix("--"))
            && value(arg)
                .is_some_and(|value| !bad.is_empty() && value.to_string_lossy().contains(&bad))
    };
    let mut args = command.get_subcommands().flat_map(Command::get_arguments);
    if let Some(name) = args.find(is_source).and_then(Arg::get_env) {
        error.insert(
            ContextKind::InvalidArg,
            ContextValue::String(format!("{} ({flag})", name.display())),
        );
    }
    error
}
