//! A progress bar on a terminal, and Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use perennial::Progress;

/// The exit code of a program that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

// ORDERING: Relaxed throughout, since the flag publishes nothing else.
static STOP: AtomicBool = AtomicBool::new(false);

/// A callback for a run. The first Ctrl-C stops it in good order, and a second ends the program.
/// The bar goes when the callback is dropped.
pub fn watch(unit: &str) -> Result<impl FnMut(Progress) -> ControlFlow<()> + Send + use<>> {
    ctrlc::set_handler(|| {
        if STOP.swap(true, Ordering::Relaxed) {
            std::process::exit(INTERRUPTED.into());
        }
    })?;
    let style = ProgressStyle::with_template(&format!(
        "{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left"
    ))?;
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    Ok(move |progress: Progress| {
        bar.set_length(progress.total);
        bar.set_position(progress.done);
        if STOP.load(Ordering::Relaxed) {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    })
}
