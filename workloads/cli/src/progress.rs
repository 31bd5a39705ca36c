//! A progress bar on a terminal, and the end of a run's segments.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use perennial::Progress;

use crate::{job, signals};

pub fn is_interrupted() -> bool {
    signals::exit_code().is_some()
}

/// Follows a run of one or more segments. The first signal stops it in good order, and a second
/// ends the program. The bar goes when this and its callbacks are dropped.
#[derive(Clone)]
pub struct Watch {
    bar: ProgressBar,
    segment: Option<Duration>,
    segment_began: Arc<Mutex<Instant>>,
}

impl Watch {
    pub fn new(unit: &str, segment: Option<Duration>) -> Result<Self> {
        signals::defer();
        let style = ProgressStyle::with_template(&format!(
            "{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left"
        ))?;
        let bar = if job::leads() { ProgressBar::no_length() } else { ProgressBar::hidden() };
        let bar = bar.with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, segment, segment_began: Arc::new(Mutex::new(Instant::now())) })
    }

    pub fn start_segment(&self) {
        *self.segment_began.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    pub fn callback(&self) -> impl FnMut(Progress) -> ControlFlow<()> + Send + use<> {
        let Self { bar, segment, segment_began } = self.clone();
        move |Progress { done, total, .. }| {
            // A later segment may count only what is left.
            let whole = bar.length().unwrap_or(0).max(total);
            bar.set_length(whole);
            bar.set_position(whole - total + done);
            let spent = segment_began.lock().unwrap_or_else(PoisonError::into_inner).elapsed();
            // A run that stopped at step 0 would give that step's frames again.
            if done > 0 && (is_interrupted() || segment.is_some_and(|segment| spent >= segment)) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }
}

/// A callback for a run of one segment.
pub fn watch(unit: &str) -> Result<impl FnMut(Progress) -> ControlFlow<()> + Send + use<>> {
    Ok(Watch::new(unit, None)?.callback())
}
