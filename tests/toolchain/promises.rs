//! What could be undefined behaviour does not compile, each for its own reason.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::{library, workspace};

const SOURCE: &str = include_str!("refused.rs");

#[test]
fn unsound_code_is_refused() {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("refused");
    let manifest = format!(
        "[package]\nname = \"refused\"\nedition = \"2024\"\n[lib]\npath = \"lib.rs\"\n[workspace]\n\
         [dependencies]\nbytemuck = \"1\"\nperennial-kernels = {{ path = {:?} }}\n",
        library()
    );
    fs::create_dir_all(&project).unwrap();
    fs::write(project.join("Cargo.toml"), manifest).unwrap();
    fs::write(project.join("lib.rs"), SOURCE).unwrap();
    fs::copy(workspace().join("Cargo.lock"), project.join("Cargo.lock")).unwrap();
    let arguments = ["check", "--offline", "--message-format=short", "--target-dir=target"];
    let output = Command::new(env!("CARGO")).args(arguments).current_dir(project).output().unwrap();
    let errors = String::from_utf8(output.stderr).unwrap();
    for (line, number) in SOURCE.lines().zip(1..) {
        let Some((_, expected)) = line.split_once("//~ ") else { continue };
        let is_it = |error: &str| {
            error.starts_with(&format!("lib.rs:{number}:")) && error.contains(expected)
        };
        assert!(errors.lines().any(is_it), "line {number} gave no {expected}:\n{errors}");
    }
}
