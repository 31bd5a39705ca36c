//! The conduction velocity and APD90, or why the watched cells cannot give them.

use super::Options;
use super::beat::Beat;

/// A wave that takes this many times as long over one half of its way as over the other has no
/// one velocity.
const UNEVEN: f64 = 1.25;

/// A watched cell's first beat, in ms.
#[derive(Clone, Copy)]
pub struct Watched {
    pub cell: usize,
    pub activation: Option<f64>,
    apd90: Option<f64>,
}

impl Watched {
    pub fn new(cell: usize, beat: &Beat, dt: f64) -> Self {
        let [activation, apd90] =
            [beat.activation, beat.apd90].map(|steps| steps.map(|steps| steps * dt));
        Self { cell, activation, apd90 }
    }

    fn activated(self) -> Result<f64, String> {
        let cell = self.cell;
        self.activation
            .ok_or_else(|| format!("no wave reached cell {cell}; raise --duration or the stimulus"))
    }

    /// Whether the stimulus is given here, or spreads here by diffusion before the cell activates.
    fn feels_stimulus(self, options: &Options) -> bool {
        let time = options.stim_ms.min(self.activation.unwrap_or(f64::INFINITY));
        let distance = (self.cell as f64 + 0.5 - options.stim_cells as f64) * options.dx;
        distance < 2.0 * (options.diffusion * time).sqrt()
    }
}

/// In mm/ms, with the two cells between which it was taken.
pub fn velocity(options: &Options, watched: &[Watched]) -> Result<(f64, [usize; 2]), String> {
    if watched.len() < 2 {
        return Err("that needs 4 cells".to_owned());
    }
    let clear = Vec::from_iter(watched.iter().skip_while(|one| one.feels_stimulus(options)));
    let [near, .., far] = clear[..] else {
        return Err(format!(
            "cell {} is excited by the stimulus, and not only by the wave; lower --stim-cells, or raise --cells",
            watched[watched.len() - 2].cell
        ));
    };
    let (end, start) = (far.activated()?, near.activated()?);
    let middle = if clear.len() > 2 { clear[1].activated()? } else { start.midpoint(end) };
    let (first, second) = (middle - start, end - middle);
    if first.min(second) <= 0.0 || first.max(second) > UNEVEN * first.min(second) {
        return Err(format!(
            "no steady wave travelled from cell {} to cell {}",
            near.cell, far.cell
        ));
    }
    Ok(((far.cell - near.cell) as f64 * options.dx / (end - start), [near.cell, far.cell]))
}

/// In ms, for a run that has come to the time `now`.
pub fn apd90(options: &Options, watched: Watched, now: f64) -> Result<f64, String> {
    let (start, cell) = (watched.activated()?, watched.cell);
    // The next wave is as late as this one was, less what the first took to get going.
    let next = options.period.map(|period| match watched.feels_stimulus(options) {
        true => (start / period).floor().mul_add(period, period),
        false => start + period - options.stim_ms,
    });
    if next.is_some_and(|next| watched.apd90.map_or(now, |apd90| start + apd90) > next) {
        return Err(format!(
            "the next stimulus comes before cell {cell} has repolarised; raise --period"
        ));
    }
    watched.apd90.ok_or_else(|| format!("cell {cell} has not repolarised; raise --duration"))
}
