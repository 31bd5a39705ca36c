//! Each block of Rust in the manual, among what it takes for granted.
// A block may name a result just to show it, and leaves out what the prose says.
#![allow(unused, missing_docs, non_local_definitions, clippy::undocumented_unsafe_blocks)]

use std::fs;
use std::path::Path;

/// A block of items.
macro_rules! items {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".rs"));
    };
}

/// A block of statements.
macro_rules! block {
    ($name:literal) => {
        include!(concat!(env!("OUT_DIR"), "/", $name, ".block.rs"))
    };
}

/// Models without parameters.
macro_rules! models {
    ($($name:ident),+) => {$(
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        struct $name;
    )+};
}

mod descents;
mod equations;
mod kernels;
mod ranks;
mod searches;
mod stencils;

type Outcome = Result<(), Box<dyn std::error::Error>>;

#[test]
fn no_block_is_left_out() {
    let tests = [
        include_str!("descents.rs"),
        include_str!("equations.rs"),
        include_str!("kernels.rs"),
        include_str!("ranks.rs"),
        include_str!("searches.rs"),
        include_str!("stencils.rs"),
        include_str!("../cuda_libraries.rs"),
        include_str!("../cust.rs"),
    ];
    for name in include_str!(concat!(env!("OUT_DIR"), "/names.txt")).lines() {
        assert!(tests.iter().any(|test| test.contains(name)), "no test has the block {name}");
    }
}

#[test]
fn links_lead_to_pages_and_headings() {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs");
    let pages = fs::read_dir(&docs).unwrap().map(|entry| entry.unwrap().path());
    for page in
        pages.chain([docs.join("../README.md")]).filter(|page| page.extension().unwrap() == "md")
    {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = link.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_it = |line: &str| {
                let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                line.starts_with('#') && words.replace(['`', '\'', ','], "") == anchor
            };
            let is_there = match anchor {
                "" => target.exists(),
                _ => fs::read_to_string(target).is_ok_and(|text| text.lines().any(is_it)),
            };
            assert!(is_there || link.starts_with("https:"), "{} links to {link}", page.display());
        }
    }
}
