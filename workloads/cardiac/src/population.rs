//! Values that differ from cell to cell.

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

    /// Members that differ: those that have each column's extremes, and others at even distances.
    pub(crate) fn specimens(&self) -> Vec<usize> {
        let members = 0..self.members();
        let extremes = self.columns.iter().flat_map(|(_, values)| {
            let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
            [members.clone().min_by(order), members.clone().max_by(order)]
        });
        let spread = members.clone().step_by(members.len().div_ceil(SPECIMENS));
        let mut specimens = Vec::<usize>::new();
        for member in extremes.flatten().take(3 * SPECIMENS).chain(spread) {
            let is_alike = |&other: &usize| {
                self.columns.iter().all(|(_, values)| values[other] == values[member])
            };
            specimens.extend(Some(member).filter(|_| !specimens.iter().any(is_alike)));
        }
        specimens
    }
}
