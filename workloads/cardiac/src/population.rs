//! Values that differ from cell to cell.

use perennial::Ranks;

use crate::Result;

/// The most members at even distances on which a step is checked.
const SPECIMENS: usize = 16;

/// Cells that differ in some parameters or initial values. With no columns it is one cell.
#[derive(Clone, Debug, Default)]
pub struct Population {
    /// Each variable's name, and its value in every member.
    pub columns: Vec<(String, Vec<f64>)>,
}

impl Population {
    /// How many cells there are.
    pub fn members(&self) -> usize {
        self.columns.first().map_or(1, |(_, values)| values.len())
    }

    /// A member's values.
    pub(crate) fn row(&self, member: usize) -> Vec<f64> {
        self.columns.iter().map(|(_, values)| values[member]).collect()
    }

    /// The values of members that differ: those that have each column's extremes, and others at even distances. The
    /// members are those of all `ranks` in turn.
    pub(crate) fn specimens(&self, ranks: Ranks) -> Result<Vec<Vec<f64>>> {
        if self.columns.is_empty() {
            return Ok(vec![Vec::new()]);
        }
        let (lens, own) = (ranks.each(self.members())?, 0..self.members());
        let rows = |members: &mut dyn Iterator<Item = usize>| {
            let all = ranks.gather(&Vec::from_iter(members.flat_map(|member| self.row(member))))?;
            Result::Ok(Vec::from_iter(all.chunks(self.columns.len()).map(<[f64]>::to_vec)))
        };
        let mut candidates = Vec::new();
        for (column, (_, values)) in self.columns.iter().enumerate() {
            let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
            let by_value = |a: &Vec<f64>, b: &Vec<f64>| a[column].total_cmp(&b[column]);
            candidates.extend(
                rows(&mut own.clone().min_by(order).into_iter())?.into_iter().min_by(by_value),
            );
            candidates.extend(
                rows(&mut own.clone().max_by(order).into_iter())?.into_iter().max_by(by_value),
            );
        }
        candidates.truncate(3 * SPECIMENS);
        let [first, all] = [&lens[..ranks.rank()], &lens].map(|lens| lens.iter().sum::<usize>());
        let spread = (0..all).step_by(all.div_ceil(SPECIMENS));
        candidates.extend(rows(
            &mut spread
                .filter_map(|member| member.checked_sub(first).filter(|at| own.contains(at))),
        )?);
        let mut specimens = Vec::new();
        for row in candidates {
            specimens.extend(Some(row).filter(|row| !specimens.contains(row)));
        }
        Ok(specimens)
    }
}
