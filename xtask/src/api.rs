//! The public API of the libraries, an item to a line, and its record in `api.txt`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

const RECORD: &str = "api.txt";
pub const TARGET_DIR: &str = "target/lint";
const CRATES: [&str; 6] = [
    "perennial",
    "perennial-architecture",
    "perennial-build",
    "perennial-cellml",
    "perennial-equations",
    "perennial-kernels",
];

/// Auto traits whose loss would break no program, or that stable Rust cannot name.
const UNPROMISED: [&str; 4] =
    ["::Freeze for ", "::UnsafeUnpin for ", "::Unpin for ", "UnwindSafe for "];

fn list(shell: &Shell) -> Result<String> {
    cmd!(shell, "cargo doc --workspace --lib --no-deps --features=sim,ndarray")
        .env("CARGO_TARGET_DIR", TARGET_DIR)
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTDOCFLAGS", "--deny warnings -Zunstable-options --output-format=json")
        .run()?;
    let mut lines = String::new();
    for name in CRATES {
        let json = format!("{TARGET_DIR}/doc/{}.json", name.replace('-', "_"));
        let builder = public_api::Builder::from_rustdoc_json(shell.current_dir().join(json));
        for item in builder.omit_blanket_impls(true).build()?.items().map(ToString::to_string) {
            if !UNPROMISED.iter().any(|name| item.contains(name)) {
                lines.extend([&item, "\n"]);
            }
        }
    }
    Ok(lines)
}

pub fn record(shell: &Shell) -> Result<()> {
    Ok(shell.write_file(RECORD, list(shell)?)?)
}

pub fn compare(shell: &Shell) -> Result<()> {
    let [recorded, present] = [shell.read_file(RECORD)?, list(shell)?];
    let [old, new] = [&recorded, &present].map(|text| BTreeSet::from_iter(text.lines()));
    let gone = old.difference(&new).map(|item| format!("\n- {item}"));
    let changes =
        String::from_iter(gone.chain(new.difference(&old).map(|item| format!("\n+ {item}"))));
    ensure!(
        changes.is_empty(),
        "the public API differs from {RECORD}:{changes}\n\
         A line that is gone may break users' programs. If the change is safe, run `cargo xtask api`"
    );
    Ok(())
}
