//! Prints an answer or an error, and picks the exit code.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::log::OrLog;
use crate::options::Format;
use crate::report::format;

const EXIT_ERROR: u8 = 2;

pub struct Answer {
    pub text: String,
    pub has_failed: bool,
}

impl Answer {
    pub fn plain(text: String) -> Answer {
        Answer { text, has_failed: false }
    }
}

pub fn here() -> Result<PathBuf> {
    std::env::current_dir().context("cannot read the current folder")
}

pub fn format_or_default(format: Option<Format>) -> Format {
    format.unwrap_or(if std::io::stdout().is_terminal() { Format::Human } else { Format::Json })
}

pub fn exit_with(result: Result<Answer>, format: Option<Format>) -> u8 {
    match (result, format_or_default(format)) {
        (Ok(answer), _) => {
            print(&answer.text);
            return u8::from(answer.has_failed);
        }
        (Err(error), Format::Human) => print_to_stderr(&error),
        (Err(error), format) => print(&format::error(format, &error)),
    }
    EXIT_ERROR
}

/// A server's stdout belongs to its protocol, so its errors go to stderr.
pub fn exit_of_server(result: Result<()>) -> u8 {
    let Err(error) = result else { return 0 };
    print_to_stderr(&error);
    EXIT_ERROR
}

/// Hosts take exit code 2 from a hook as an order to block, so a hook's errors are only printed.
pub fn exit_of_hook(reply: Result<Option<String>>) -> u8 {
    match reply {
        Ok(Some(reply)) => print(&reply),
        Ok(None) => {}
        Err(error) => print_to_stderr(&error),
    }
    0
}

pub fn print_to_stderr(error: &anyhow::Error) {
    writeln!(anstream::stderr(), "{}", format::error(Format::Human, error)).or_log("print an error");
}

/// A reader that has gone away is no error, and must not change the verdict's exit code.
fn print(text: &str) {
    let written = match text.contains('\x1b') {
        true => writeln!(anstream::stdout().lock(), "{text}"),
        false => writeln!(std::io::stdout().lock(), "{text}"),
    };
    written.or_log("print the answer");
}
