//! Writes each block of Rust in the manual to `PAGE-NUMBER.rs`, and in braces to `PAGE-NUMBER.block.rs`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let output = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let (docs, readme) = (Path::new("../../docs"), Path::new("../../README.md"));
    let mut pages =
        fs::read_dir(docs)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.push(readme.to_owned());

    let mut names = String::new();
    for page in pages {
        for (text, number) in fs::read_to_string(&page)?.split("```rust\n").skip(1).zip(1..) {
            let code = text.split("```").next().unwrap_or_default();
            let name = format!("{}-{number}", page.file_stem().unwrap_or_default().display());
            fs::write(output.join(format!("{name}.rs")), code)?;
            fs::write(output.join(format!("{name}.block.rs")), format!("{{\n{code}}}\n"))?;
            names.extend([&name, "\n"]);
        }
    }
    println!("cargo::rerun-if-changed={}", docs.display());
    println!("cargo::rerun-if-changed={}", readme.display());
    fs::write(output.join("names.txt"), names)
}
