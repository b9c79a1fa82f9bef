//! A subcommand as a person runs it.

use std::{
    io::{Read, Write},
    process::{Child, Stdio},
    sync::{Arc, Mutex},
    thread::JoinHandle,
};

use super::{Server, eventually, server::signal, tictactoe};

/// A running subcommand, with both of its outputs in one text.
pub struct Terminal {
    child: Child,
    text: Arc<Mutex<Vec<u8>>>,
    reader: JoinHandle<()>,
}

impl Terminal {
    pub fn open(server: &Server, args: &str) -> Self {
        Self::sized(server, args, [1000, 1000])
    }

    pub fn sized(server: &Server, args: &str, [lines, columns]: [u16; 2]) -> Self {
        let (mut output, input) = std::io::pipe().unwrap();
        let mut command = tictactoe();
        command
            .env("TICTACTOE_SERVER", &server.url)
            .args(shlex::split(args).unwrap())
            .stdin(Stdio::piped());
        command.env("LINES", lines.to_string()).env("COLUMNS", columns.to_string());
        let child = command.stdout(input.try_clone().unwrap()).stderr(input).spawn().unwrap();
        let text = Arc::new(Mutex::new(Vec::new()));
        let sink = text.clone();
        let reader = std::thread::spawn(move || {
            let mut chunk = [0; 4096];
            while let Ok(count @ 1..) = output.read(&mut chunk) {
                sink.lock().unwrap().extend(&chunk[..count]);
            }
        });
        Self { child, text, reader }
    }

    pub fn types(&mut self, lines: &[u8]) {
        self.child.stdin.as_ref().unwrap().write_all(lines).unwrap();
    }

    /// Sends a signal by its name, such as `INT`.
    pub fn signal(&self, name: &str) {
        signal(self.child.id(), name);
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.text.lock().unwrap()).into_owned()
    }

    pub async fn shows(&self, words: &str) -> String {
        eventually(words, async || Some(self.text()).filter(|text| text.contains(words))).await
    }

    /// Ends the input, and gives all the output.
    pub async fn exits(mut self, code: i32) -> String {
        drop(self.child.stdin.take());
        eventually("the command to end", async || self.reader.is_finished().then_some(())).await;
        assert_eq!(self.child.wait().unwrap().code(), Some(code), "{}", self.text());
        self.text()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
