//! Writes a new project: the crates of `starter`, in a workspace of their own.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;

/// Each file's place, and its text.
macro_rules! files {
    ($($path:literal),+ $(,)?) => {
        [$(($path, include_str!(concat!("../../starter/", $path)))),+]
    };
}

const FILES: [(&str, &str); 9] = files![
    "README.md",
    "host/Cargo.toml",
    "host/src/main.rs",
    "host/tests/models.rs",
    "kernels/Cargo.toml",
    "kernels/build.rs",
    "kernels/src/cover.rs",
    "kernels/src/heat.rs",
    "kernels/src/lib.rs",
];

const CRATES: [(&str, &str); 3] = [
    ("perennial", "host-crate"),
    ("perennial-build", "build-crate"),
    ("perennial-kernels", "kernels-crate"),
];

/// Where the project gets Perennial from; by default this checkout.
#[derive(clap::Args)]
#[group(multiple = false)]
pub struct Source {
    /// Depend on this git repository, instead of this checkout
    #[arg(long, value_name = "URL")]
    git: Option<String>,
    /// Depend on the published crates, instead of this checkout
    #[arg(long)]
    published: bool,
}

fn manifest(checkout: &Path, source: &Source) -> String {
    // A string of JSON is one of TOML too.
    let dependencies = CRATES.map(|(name, folder)| match &source.git {
        Some(url) => format!("{name} = {{ git = {} }}\n", json!(url)),
        None if source.published => format!("{name} = \"{}\"\n", env!("CARGO_PKG_VERSION")),
        None => format!("{name} = {{ path = {} }}\n", json!(checkout.join(folder))),
    });
    format!(
        "[workspace]\nresolver = \"3\"\nmembers = [\"host\", \"kernels\"]\n\n\
         [workspace.dependencies]\nbytemuck = {{ version = \"1\", features = [\"derive\"] }}\n{}\n\
         # Unoptimised, the simulator and the models make slow tests.\n\
         [profile.dev]\nopt-level = 1\n\n\
         # After an edit to a model, most of the program need not be compiled again.\n\
         [profile.release.package.starter]\nincremental = true\n",
        dependencies.concat()
    )
}

pub fn write(checkout: &Path, folder: &Path, source: &Source) -> Result<()> {
    let shown = folder.display();
    let failed = || format!("cannot write a project to {shown}; name a new folder that is yours");
    let mut entries =
        fs::create_dir_all(folder).and_then(|()| fs::read_dir(folder)).with_context(failed)?;
    ensure!(entries.next().is_none(), "{shown} is not empty; name a new folder");

    let manifest = manifest(checkout, source);
    let own = [
        ("Cargo.toml", &*manifest),
        (".gitignore", "/target/\n"),
        ("rust-toolchain.toml", include_str!("../../rust-toolchain.toml")),
    ];
    for (name, text) in own.into_iter().chain(FILES) {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .with_context(failed)?;
    }
    println!("Wrote {shown}. There, try `cargo test` and `cargo run --release`.");
    Ok(())
}
