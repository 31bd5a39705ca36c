//! `cargo xtask new`.

use std::process::Command;
use std::{env, fs};

#[test]
#[ignore = "needs xtask: run `cargo xtask test`"]
fn a_new_project_overwrites_nothing() {
    let home = tempfile::tempdir().unwrap();
    fs::write(home.path().join("Cargo.toml"), "mine").unwrap();
    for (folder, phrase) in
        [(".", "is not empty"), ("typo/..", "is not empty"), ("Cargo.toml", "name a new folder")]
    {
        let mut xtask = Command::new(env::var_os("PERENNIAL_XTASK").unwrap());
        let output = xtask.args(["new", folder]).current_dir(&home).output().unwrap();
        assert!(
            !output.status.success() && str::from_utf8(&output.stderr).unwrap().contains(phrase)
        );
    }
    assert_eq!(fs::read_to_string(home.path().join("Cargo.toml")).unwrap(), "mine");
}
