//! The linearly implicit Euler step, (I - dt J) Δ = dt f, solved by elimination in the graph itself.
//!
//! The Jacobian is sparse, and so the states are eliminated in the order that fills it least. Pivots are on
//! the diagonal, where a short enough step makes them the largest.
//!
//! A step that is too long for something that grows would turn that growth round, and could settle on
//! an equilibrium that is not stable, such as a negative concentration. It shows as a small or negative
//! pivot, and gives NaN instead.

use std::collections::{BTreeMap, BTreeSet};

use crate::derivative::derivatives;
use crate::error::{Result, require};
use crate::graph::{Graph, Id};
use crate::system::MAX_OPERATIONS;

/// At this pivot a step doubles what should grow by a factor of 1.65.
const LEAST_PIVOT: f64 = 0.5;

fn require_room(graph: &Graph) -> Result<()> {
    require(graph.len() <= 4 * MAX_OPERATIONS, || {
        "an implicit step for so many coupled states takes too many operations; give some another method".to_owned()
    })
}

/// What `states` with these `rates` become.
pub fn step(graph: &mut Graph, states: &[Id], rates: &[Id], dt: f64) -> Result<Vec<Id>> {
    let (zero, count) = (graph.constant(0.0), states.len());
    let (mut rows, mut columns) = (vec![BTreeMap::new(); count], vec![BTreeSet::new(); count]);
    for (column, &state) in states.iter().enumerate() {
        for (row, slope) in derivatives(graph, rates, state).into_iter().enumerate() {
            if slope != zero || row == column {
                rows[row].insert(column, graph.add_scaled(f64::from(row == column), -dt, slope));
                columns[column].insert(row);
            }
        }
        require_room(graph)?;
    }

    let mut changes = Vec::from_iter(rates.iter().map(|&rate| graph.mul(rate, dt)));
    let (mut left, mut done) = (BTreeSet::from_iter(0..count), Vec::new());
    while let Some(&pivot) =
        left.iter().min_by_key(|&&state| (rows[state].len() - 1) * (columns[state].len() - 1))
    {
        left.remove(&pivot);
        let mut own = std::mem::take(&mut rows[pivot]);
        own.keys().for_each(|&column| _ = columns[column].remove(&pivot));
        let diagonal = own.remove(&pivot).expect("a row has its diagonal");
        let (inverse, is_too_long) = (graph.div(1.0, diagonal), graph.less(diagonal, LEAST_PIVOT));
        let inverse = graph.select(is_too_long, f64::NAN, inverse);
        own.values_mut()
            .chain([&mut changes[pivot]])
            .for_each(|entry| *entry = graph.mul(*entry, inverse));
        for row in std::mem::take(&mut columns[pivot]) {
            let factor = graph.sub(0.0, rows[row].remove(&pivot).expect("a column lists its rows"));
            for (&column, &entry) in &own {
                let target = rows[row].entry(column).or_insert(zero);
                *target = graph.add_scaled(*target, factor, entry);
                columns[column].insert(row);
            }
            changes[row] = graph.add_scaled(changes[row], factor, changes[pivot]);
        }
        done.push((pivot, own));
        require_room(graph)?;
    }
    for (pivot, own) in done.into_iter().rev() {
        for (column, entry) in own {
            let known = graph.mul(entry, changes[column]);
            changes[pivot] = graph.sub(changes[pivot], known);
        }
    }
    Ok(states.iter().zip(changes).map(|(&state, change)| graph.add(state, change)).collect())
}
