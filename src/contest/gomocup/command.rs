//! The command that starts an engine, and the folder in which it runs.

use std::{
    env,
    ffi::{OsStr, OsString},
    fs, io,
    path::{self, Path},
    str::FromStr,
    time::SystemTime,
};

use tokio::process::Command;

/// The programs that run an engine from a file, and are not the engine themselves.
const INTERPRETERS: [&str; 14] = [
    "bash", "dash", "dotnet", "java", "lua", "mono", "node", "perl", "pypy", "python", "ruby",
    "sh", "wine", "zsh",
];
/// The programs that only run another command.
const WRAPPERS: [&str; 6] = ["env", "nice", "numactl", "stdbuf", "taskset", "timeout"];

/// The command that starts an engine, split into words as a shell would split it.
#[derive(Clone)]
pub(crate) struct EngineCommand {
    /// The command as the user typed it.
    pub line: String,
    pub(super) program: String,
    arguments: Vec<String>,
    /// When the engine's own file had last been written, as the command was given.
    file_time: Option<SystemTime>,
}

impl FromStr for EngineCommand {
    type Err = &'static str;

    fn from_str(line: &str) -> Result<Self, Self::Err> {
        let mut words = shlex::split(line).ok_or("has a quote that is not closed")?.into_iter();
        let program = words.next().ok_or("names no program")?;
        let command =
            Self { line: line.into(), program, arguments: words.collect(), file_time: None };
        Ok(Self { file_time: command.read_file_time(), ..command })
    }
}

impl EngineCommand {
    /// A checksum of the command's words and of the engine's own file, so that a new build differs.
    pub fn checksum(&self) -> u32 {
        let mut hasher = crc32fast::Hasher::new();
        for word in self.words() {
            hasher.update(word.as_bytes());
            hasher.update(b"\0");
        }
        // A file that is missing is reported when the engine starts.
        let content = self.own_file().and_then(|file| fs::read(file).ok());
        hasher.update(&content.unwrap_or_default());
        hasher.finalize()
    }

    /// Whether the engine's own file has been written or removed since the command was given.
    pub fn has_changed(&self) -> bool {
        self.read_file_time() != self.file_time
    }

    /// The command, set to run in the engine's own folder, where engines look for their data. Its
    /// relative paths then become absolute, so that they name the same files as before.
    pub(super) fn in_own_folder(&self) -> io::Result<Command> {
        let here = env::current_dir()?;
        let own_file = self.own_file().map(path::absolute).transpose()?;
        let folder = own_file.as_deref().and_then(Path::parent).filter(|&folder| folder != here);
        let Some(folder) = folder else {
            let mut command = Command::new(&self.program);
            command.args(&self.arguments);
            return Ok(command);
        };
        let program = &self.program;
        let mut command = if has_folder(program) {
            Command::new(here.join(program))
        } else {
            Command::new(program)
        };
        command.current_dir(folder);
        for (index, word) in self.arguments.iter().enumerate() {
            // As in `tictactoe engine`, which may well be typed beside a folder of that name.
            let is_subcommand = index == 0 && !has_folder(word) && Path::new(word).is_dir();
            command.arg(if is_subcommand { word.into() } else { with_absolute_path(word, &here) });
        }
        Ok(command)
    }

    /// The file that is the engine: an interpreter's script, or a program that is given by a path.
    fn own_file(&self) -> Option<&Path> {
        let mut words = self.words();
        let mut program = words.next()?;
        if is_one_of(&WRAPPERS, program) {
            let is_program = |word: &&String| {
                is_one_of(&INTERPRETERS, word) || (has_folder(word) && Path::new(word).is_file())
            };
            program = words.find(is_program)?;
        }
        let file = if is_one_of(&INTERPRETERS, program) {
            words.find(|word| !word.starts_with('-'))?
        } else {
            Some(program).filter(|program| has_folder(program))?
        };
        Some(Path::new(file)).filter(|file| file.is_file())
    }

    fn read_file_time(&self) -> Option<SystemTime> {
        self.own_file()?.metadata().ok()?.modified().ok()
    }

    fn words(&self) -> impl Iterator<Item = &String> {
        [&self.program].into_iter().chain(&self.arguments)
    }
}

/// Whether a program has one of these names, whatever its folder and its version's number.
fn is_one_of(names: &[&str], program: &str) -> bool {
    let name = Path::new(program).file_stem().and_then(OsStr::to_str).unwrap_or_default();
    names.contains(&name.trim_end_matches(char::is_numeric))
}

fn has_folder(word: &str) -> bool {
    word.contains(path::is_separator)
}

/// Makes an argument absolute if it is a path, or its value if it is like `--weights=PATH`.
fn with_absolute_path(word: &str, here: &Path) -> OsString {
    let (flag, value) = word.split_at(word.find('=').map_or(0, |index| index + 1));
    for (prefix, path) in [("", word), (flag, value)] {
        // A file that the engine is yet to write is known by its folder.
        let path = Path::new(path);
        if path.exists() || path.parent().is_some_and(Path::is_dir) {
            let mut absolute = OsString::from(prefix);
            absolute.push(here.join(path));
            return absolute;
        }
    }
    word.into()
}
