//! Running the command.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value;

pub fn perennial(folder: &Path, subcommand: &str, arguments: &str) -> Command {
    let program =
        std::env::var_os("PERENNIAL_BIN").unwrap_or(env!("CARGO_BIN_EXE_perennial").into());
    let mut command = Command::new(program);
    command.current_dir(folder).arg(subcommand).args(arguments.split_whitespace());
    command
}

#[track_caller]
pub fn succeed(command: &mut Command) -> String {
    let Output { status, stdout, stderr } = command.output().unwrap();
    assert!(status.success() && stderr.is_empty(), "{}", String::from_utf8_lossy(&stderr));
    String::from_utf8(stdout).unwrap()
}

#[track_caller]
pub fn json(command: &mut Command) -> Value {
    serde_json::from_str(&succeed(command)).unwrap()
}

#[track_caller]
pub fn assert_fails(command: &mut Command, code: i32, expected: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(
        status.code() == Some(code) && stdout.is_empty() && message.contains(expected),
        "{command:?}: {status}, {message}"
    );
}
