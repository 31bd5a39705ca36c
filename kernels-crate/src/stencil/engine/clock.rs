//! Which step, stage and colour a round belongs to.

/// The time within a slice. Each stage of a step has a round for each colour.
#[derive(Clone, Copy)]
pub struct Clock {
    /// The whole steps since the slice began.
    pub steps: u32,
    /// The stage of the step that is under way.
    pub stage: u32,
    /// The colour that moves in this round.
    pub colour: u32,
    stages: u32,
    colours: u32,
}

impl Clock {
    /// After so many `rounds` of the slice.
    #[inline(always)]
    pub fn new(stages: u32, colours: u32, rounds: u32) -> Self {
        let colours = colours.max(1);
        let sweeps = rounds / colours;
        Self {
            steps: sweeps / stages,
            stage: sweeps % stages,
            colour: rounds % colours,
            stages,
            colours,
        }
    }

    /// Whether cells of a colour move in this round.
    #[inline(always)]
    pub fn is_turn_of(self, colour: u32) -> bool {
        self.colours == 1 || colour == self.colour
    }

    /// Whether the cells that move in this round complete their step.
    #[inline(always)]
    pub fn is_last_stage(self) -> bool {
        self.stages == 1 || self.stage + 1 == self.stages
    }

    /// Goes on to the next round.
    #[inline(always)]
    pub fn tick(&mut self) {
        self.colour += 1;
        if self.colours == 1 || self.colour == self.colours {
            let ends_step = self.is_last_stage();
            self.colour = 0;
            self.stage = if ends_step { 0 } else { self.stage + 1 };
            self.steps += u32::from(ends_step);
        }
    }
}
