//! A step as every back end computes it. All rewriting comes before this, so they give the same bits.

use perennial_kernels::contract::equations::outline;
use perennial_kernels::contract::stencil::Outline;
use perennial_kernels::stencil::MAX_OBSERVABLES;

use crate::error::{Result, require};
use crate::explanation::{Explanation, Operations};
use crate::graph::{Graph, Id, Input};
use crate::listing::Team;
use crate::number::{Number, Precision};
use crate::resolve::System;
use crate::step::Step;
use crate::{rewrite, scheme};

/// A stage of more instructions gains nothing from a sprint or a march.
const BRIEF_STAGE: u32 = 250;

/// The formulas of one stage of a step, for a precision and a number of axes.
pub struct Program {
    /// It has only operations that the back ends know.
    pub graph: Graph,
    /// The node of each word of a cell.
    pub words: Vec<Id>,
    /// What each becomes.
    pub next: Vec<Id>,
    /// The least and the greatest value of each of the first words, which are the variables.
    pub limits: Vec<[f64; 2]>,
    /// The words that neighbours see.
    pub shown: Vec<u32>,
    /// The formulas that are reduced over a field.
    pub observables: Vec<Id>,
    /// The registers in which a batch of those is handed over.
    pub(crate) batch: Vec<Id>,
    /// The stages of a step.
    pub stages: u32,
    /// The field's axes.
    pub dimensions: usize,
    /// How warps share a stage, unless it is too short.
    pub(crate) team: Option<Team>,
    /// What was done.
    pub explanation: Explanation,
    pub(crate) precision: Precision,
}

/// The equations of a step for a field of so many axes, and how many singularities were repaired.
pub(crate) fn prepare(step: &Step, dimensions: usize) -> Result<(System, u32)> {
    let mut system = System::clone(&step.system);
    require((1..=3).contains(&dimensions), || {
        format!("a field cannot have {dimensions} axes; use 1, 2 or 3")
    })?;
    require(system.dimensions.is_none_or(|wanted| wanted == dimensions), || {
        format!("the field has {dimensions} axes; give `near` a number for each")
    })?;
    let boundaries = system.boundaries.clone();
    let mut axes = Vec::from_iter(boundaries.iter().map(|boundary| boundary.axis));
    let mut repaired = 0;
    system.change(|graph, roots| {
        let roots = graph.substitute(roots, |graph, input| match input {
            Input::Laplacian(word) => Some(laplacian(graph, word, dimensions)),
            _ => None,
        });
        let roots = graph.substitute(&roots, |graph, input| {
            let Input::Near(word, offset) = input else { return None };
            // Beyond a corner the first axis decides, as it does for a stencil.
            let mut own = Vec::from_iter(boundaries.iter().filter(|one| one.variable == word));
            own.sort_by_key(|boundary| std::cmp::Reverse(boundary.axis));
            own.retain(|one| offset.get(usize::from(one.axis) + 3 - dimensions) == Some(&one.side));
            Some(own.into_iter().fold(graph.input(input), |seen, boundary| {
                let [position, extent] =
                    [Input::Position, Input::Extent].map(|input| graph.input(input(boundary.axis)));
                let end =
                    if boundary.side < 0 { graph.constant(0.0) } else { graph.sub(extent, 1.0) };
                let is_at_end = graph.equal(position, end);
                graph.select(is_at_end, boundary.value, seen)
            }))
        });
        axes.extend(graph.inputs(&roots).into_iter().filter_map(|(_, input)| match input {
            Input::Position(axis) | Input::Extent(axis) => Some(axis),
            _ => None,
        }));
        if step.rewrites { rewrite::repair(graph, &roots, &mut repaired) } else { roots }
    });
    let axis = axes.into_iter().max().unwrap_or(0);
    require(usize::from(axis) < dimensions, || {
        format!("the equations name axis {axis}, and the field has {dimensions}; count axes from 0")
    })?;
    Ok((system, repaired))
}

/// Each axis has a difference of its own, so that a state which is the same everywhere gives exactly 0.
fn laplacian(graph: &mut Graph, word: u32, dimensions: usize) -> Id {
    (3 - dimensions..3).rev().fold(graph.constant(0.0), |sum, axis| {
        let [before, here, after] = [-1, 0, 1].map(|along| {
            graph.input(Input::Near(
                word,
                std::array::from_fn(|other| if other == axis { along } else { 0 }),
            ))
        });
        let both = graph.add(before, after);
        let difference = graph.add_scaled(both, -2.0, here);
        graph.add(sum, difference)
    })
}

impl Program {
    /// Compiles a step.
    pub fn new<T: Number>(step: &Step, dimensions: usize) -> Result<Self> {
        Self::in_precision(step, dimensions, T::PRECISION)
    }

    fn in_precision(step: &Step, dimensions: usize, precision: Precision) -> Result<Self> {
        let (mut system, singularities) = prepare(step, dimensions)?;
        let limits = step.limits(precision);
        let scheme::Stage { next, observables, count: stages, gates } =
            scheme::apply(&mut system, step.dt(), &limits, precision)?;
        let (mut graph, words) = (system.graph, next.len());
        let mut roots =
            graph.substitute(&[next, observables].concat(), |graph, input| match input {
                Input::Near(word, [0, 0, 0]) => Some(graph.input(Input::Word(word))),
                _ => None,
            });

        let gates =
            gates.into_iter().map(|word| system.variables[word as usize].name.clone()).collect();
        let written = Operations::of(&graph, &roots[..words]);
        let mut explanation =
            Explanation { gates, written, singularities, ..Explanation::default() };
        if step.rewrites {
            // Apart, so that what is observed changes no bit of the states.
            let [(next, counts), (observables, _)] = [&roots[..words], &roots[words..]]
                .map(|roots| rewrite::simplify(&mut graph, roots, &limits, precision));
            roots = [next, observables].concat();
            [explanation.shared_exponentials, explanation.fused_products] = counts;
        }
        explanation.compiled = Operations::of(&graph, &roots[..words]);

        let (mut graph, mut next) = graph.compact(&roots);
        let observables = next.split_off(words);
        let mut shown =
            Vec::from_iter(graph.inputs(&next).into_iter().filter_map(|(_, input)| match input {
                Input::Near(word, _) => Some(word),
                _ => None,
            }));
        shown.sort_unstable();
        shown.dedup();
        let words = Vec::from_iter((0..words as u32).map(|word| graph.input(Input::Word(word))));
        let batch = Vec::from_iter(
            (0..observables.len().min(MAX_OBSERVABLES) as u32)
                .map(|own| graph.input(Input::Own(own))),
        );
        let team = Team::divide(&mut graph, &words, &next);
        explanation.team = team.as_ref().map(Team::loads).unwrap_or_default();
        Ok(Self {
            graph,
            words,
            next,
            limits,
            shown,
            observables,
            batch,
            stages,
            dimensions,
            team,
            explanation,
            precision,
        })
    }

    /// What the engines must know of it. `D` is its number of axes.
    pub fn outline<const D: usize>(&self, is_masked: bool) -> Outline {
        let shown = if is_masked { 0 } else { self.shown.len() as u32 };
        Outline {
            is_masked,
            is_brief: self.is_brief(),
            stages: self.stages,
            observables: self.observables.len(),
            parts: self.team.as_ref().map_or(0, Team::warps),
            parts_bytes: self.team.as_ref().map_or(0, Team::shared_bytes),
            ..outline::<D>(self.words.len() as u32, self.word_bytes(), shown)
        }
    }

    pub(crate) fn is_brief(&self) -> bool {
        self.explanation.compiled.instructions <= BRIEF_STAGE
    }

    /// The words of their neighbours that cells read, in a step or for an observable.
    pub fn seen(&self) -> Vec<u32> {
        let inputs = self.graph.inputs(&[&self.next[..], &self.observables].concat());
        let word = |(_, input)| if let Input::Near(word, _) = input { Some(word) } else { None };
        Vec::from_iter(std::collections::BTreeSet::from_iter(inputs.into_iter().filter_map(word)))
    }

    /// The size of a word.
    pub fn word_bytes(&self) -> u32 {
        self.precision.bytes
    }

    /// Whether a cell's step depends neither on its neighbours nor on where it is.
    pub fn is_pointwise(&self) -> bool {
        let is_placed =
            |input| matches!(input, Input::Near(..) | Input::Position(_) | Input::Extent(_));
        !self.graph.inputs(&self.next).into_iter().any(|(_, input)| is_placed(input))
    }

    /// The words that a stage can change, with what they become.
    pub(crate) fn changes(&self) -> impl Iterator<Item = (u32, Id)> + Clone {
        (0..)
            .zip(self.next.iter().copied())
            .filter(|&(word, next)| next != self.words[word as usize])
    }

    /// Which of the words that are shown this is.
    pub(crate) fn plane(&self, word: u32) -> u32 {
        self.shown.partition_point(|&shown| shown < word) as u32
    }
}
