//! The best few of many candidates, in bounded memory.

use perennial_kernels::contract::search::Candidate;

pub struct Ranking {
    top: usize,
    kept: Vec<Candidate>,
    threshold: Candidate,
}

impl Ranking {
    /// `top` is at least 1.
    pub fn new(top: usize) -> Self {
        Self { top, kept: Vec::new(), threshold: Candidate::NONE }
    }

    pub fn offer(&mut self, candidate: Candidate) {
        if candidate > self.threshold {
            self.keep(candidate);
        }
    }

    /// One that a candidate must beat. It may be lower than the [`threshold`](Self::threshold).
    #[inline(always)]
    pub fn floor(&self) -> Candidate {
        self.threshold
    }

    /// Takes in one that beats that.
    #[cold]
    pub fn keep(&mut self, candidate: Candidate) {
        self.kept.push(candidate);
        if self.kept.len() / 2 >= self.top {
            self.threshold();
        }
    }

    /// What a candidate must beat to be among the best so far.
    pub fn threshold(&mut self) -> Candidate {
        if self.kept.len() >= self.top {
            self.threshold = *self.kept.select_nth_unstable_by(self.top - 1, |a, b| b.cmp(a)).1;
            self.kept.truncate(self.top);
        }
        self.threshold
    }

    /// The best first.
    pub fn into_sorted(mut self) -> Vec<Candidate> {
        self.kept.sort_unstable_by(|a, b| b.cmp(a));
        self.kept.truncate(self.top);
        self.kept
    }
}
