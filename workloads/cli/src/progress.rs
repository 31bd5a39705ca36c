//! A progress bar on a terminal, and Ctrl-C.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use perennial::Progress;

/// The exit code of a program that Ctrl-C ended.
pub const INTERRUPTED: u8 = 130;

/// `timeout` signals a program and then its group, which counts as one Ctrl-C.
const ECHO: Duration = Duration::from_millis(200);

// ORDERING: Relaxed throughout, since the flag publishes nothing else.
static STOP: AtomicBool = AtomicBool::new(false);

pub fn is_interrupted() -> bool {
    STOP.load(Ordering::Relaxed)
}

/// Follows a run of one or more legs. The first Ctrl-C stops it in good order, and a second ends
/// the program. The bar goes when this and its callbacks are dropped.
#[derive(Clone)]
pub struct Watch {
    bar: ProgressBar,
    leg: Option<Duration>,
    leg_began: Arc<Mutex<Instant>>,
}

impl Watch {
    pub fn new(unit: &str, leg: Option<Duration>) -> Result<Self> {
        let mut first = None;
        ctrlc::set_handler(move || {
            STOP.store(true, Ordering::Relaxed);
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO {
                std::process::exit(INTERRUPTED.into());
            }
        })?;
        let style = ProgressStyle::with_template(&format!(
            "{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left"
        ))?;
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        Ok(Self { bar, leg, leg_began: Arc::new(Mutex::new(Instant::now())) })
    }

    pub fn start_leg(&self) {
        *self.leg_began.lock().unwrap_or_else(PoisonError::into_inner) = Instant::now();
    }

    pub fn callback(&self) -> impl FnMut(Progress) -> ControlFlow<()> + Send + use<> {
        let Self { bar, leg, leg_began } = self.clone();
        move |Progress { done, total, .. }| {
            // A later leg may count only what is left.
            let whole = bar.length().unwrap_or(0).max(total);
            bar.set_length(whole);
            bar.set_position(whole - total + done);
            let spent = leg_began.lock().unwrap_or_else(PoisonError::into_inner).elapsed();
            // A run that stopped at step 0 would give that step's frames again.
            if done > 0 && (is_interrupted() || leg.is_some_and(|leg| spent >= leg)) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }
}

/// A callback for a run of one leg.
pub fn watch(unit: &str) -> Result<impl FnMut(Progress) -> ControlFlow<()> + Send + use<>> {
    Ok(Watch::new(unit, None)?.callback())
}
