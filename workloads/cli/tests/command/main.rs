//! The `perennial` command, as a user runs it.

mod cable;
mod cell;
mod checkpoints;
mod common;
mod examples;
mod files;
mod heat;
mod measures;
mod pairs;
mod pimc;
mod ranks;
mod tissue;
mod transpose;
mod usage;
