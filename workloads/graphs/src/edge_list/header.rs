//! Whether the first row is an edge, and which columns its titles choose.

use super::List;
use super::table::is_number;
use crate::ReadError;
use crate::ids::{composed, whole_number};

/// What headers call the two ends, as [`plain`] writes it.
const TITLES: [&str; 2] = [
    "source src from fromnode sourcenode start origin node1 nodea id1 vertex1 v1",
    "target dst dest destination to tonode targetnode end node2 nodeb id2 vertex2 v2",
];

/// A title in lower case, and without punctuation or a trailing `id`.
pub fn plain(title: &str) -> String {
    let letters = title.to_lowercase().replace(|letter: char| !letter.is_alphanumeric(), "");
    letters.trim_end_matches("id").to_owned()
}

/// Whether the first column counts the rows, from 0 or from 1.
pub fn is_numbered(rows: &[Vec<String>]) -> bool {
    let firsts = rows.iter().map(|row| whole_number(&row[0]));
    (0..2).any(|start| firsts.clone().eq((start..).map(Some).take(rows.len())))
}

/// The columns whose titles name the two ends.
pub fn titled_columns(row: &[String]) -> Option<[usize; 2]> {
    let column = |known| row.iter().position(|title| plain(title) == known);
    let [source, target] = TITLES.map(|known| known.split(' ').find_map(column));
    Some([source?, target?])
}

/// The first row as titles, and the columns of the ids if those tell.
pub fn titles(
    mut first: Vec<String>,
    below: &[Vec<String>],
    width: usize,
) -> (Vec<String>, Option<[usize; 2]>) {
    // pandas and R put the row's number first. Its title is empty, or R leaves it out.
    let is_short = width > 2 && first.len() + 1 == width;
    if is_short && !first.iter().any(|title| is_number(title)) && is_numbered(below) {
        first.insert(0, String::new());
    }
    let numbered = (first.len() > 2 && first[0].is_empty()).then_some([1, 2]);
    let columns = titled_columns(&first).or(numbered);
    (first, columns)
}

impl List<'_> {
    /// Judges the `first` row by the others, and by whether its titles choose columns.
    pub fn is_header(&self, first: &[String], is_titled: bool) -> Result<bool, ReadError> {
        let ends = self.ends(first);
        let is_known = ends.iter().any(|end| self.nodes.find(&composed(end)).is_some());
        // `start end` may be an edge.
        let is_bare = self.table.separator == ' ' && self.chosen == Some([0, 1]);
        let is_text = first.len() > 2 && !first.iter().any(|field| is_number(field));
        let has_number = ends.iter().any(|end| end.split([',', ';']).any(is_number));
        let is_uneven = first.len() < 2 || is_number(ends[0]) != is_number(ends[1]);
        let is_over_number = |(title, below): (&String, &String)| {
            !title.is_empty() && !is_number(title) && is_number(below)
        };
        let problem = match self.sample.first() {
            _ if is_titled && !(is_known && is_bare) => return Ok(true),
            None if !is_text => return Ok(false),
            None => "is the only line, and may be any text; pass --header no if it is an edge",
            _ if self.may_count(first) => {
                "may be an edge, or count the nodes and edges; pass --header yes or --header no"
            }
            _ if self.is_numeric() => return Ok(!has_number),
            _ if is_known || is_uneven => return Ok(false),
            Some(below) if first.iter().zip(below).any(is_over_number) => return Ok(true),
            _ => {
                "may be an edge or a header, as neither name occurs again; pass --header yes or --header no"
            }
        };
        Err(self.table.error(0, problem))
    }

    /// Whether a row could be the counts of nodes and edges in either order, or a matrix's three.
    fn may_count(&self, row: &[String]) -> bool {
        let (ids, listed, width) = (&self.nodes.ids, self.edges.len() as i128, self.table.width);
        let fit = |nodes: i128, edges: i128| {
            let is_largest = || ids.spellings().filter_map(whole_number).max() == Some(nodes);
            edges > 1
                && [edges, edges.saturating_mul(2)].contains(&listed)
                && (nodes >= ids.len() as i128 || is_largest())
        };
        match Option::<Vec<_>>::from_iter(row.iter().map(|field| whole_number(field))).as_deref() {
            Some(&[a, b, entries]) if fit(a.max(b), entries) && (a == b || width == 2) => true,
            Some(&[a, b]) => fit(a, b) || fit(b, a) && b == ids.len() as i128,
            Some(&[nodes, edges, ..]) => fit(nodes, edges) && row.len() != width,
            _ => false,
        }
    }
}
