//! Whether the first row is an edge, and which columns its titles choose.

use super::List;
use super::table::{Row, is_number};
use crate::ReadError;
use crate::ids::whole_number;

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

/// The first row as titles, and the columns of the ids if those tell.
pub fn titles(
    first: &Row<'_>,
    below: &[Row<'_>],
    width: usize,
) -> (Vec<String>, Option<[usize; 2]>) {
    let mut titles = Vec::from_iter(first.fields(width).into_iter().map(str::to_owned));
    // pandas and R put the row's number first. Its title is empty, or R leaves it out.
    let is_counted = |(row, number): (&Row<'_>, i128)| {
        row.fields(width).first().and_then(|field| whole_number(field)) == Some(number)
    };
    let is_short = titles.len() > 1
        && titles.len() + 1 == width
        && !titles.iter().any(|title| is_number(title));
    if is_short && [0, 1].iter().any(|&start| below.iter().zip(start..).all(is_counted)) {
        titles.insert(0, String::new());
    }
    let [source, target] = TITLES.map(|known| {
        known.split(' ').find_map(|known| titles.iter().position(|title| plain(title) == known))
    });
    let is_numbered = titles.len() > 2 && titles[0].is_empty();
    let columns = source.zip(target).map(Into::into).or(is_numbered.then_some([1, 2]));
    (titles, columns)
}

/// Judges the first row by the `rest`.
pub fn is_header(
    first: &Row<'_>,
    rest: &List<'_>,
    titled: Option<[usize; 2]>,
    separator: char,
) -> Result<bool, ReadError> {
    let fields = first.fields(rest.width);
    let Some(below) = rest.sample.first().map(|row| row.fields(rest.width)) else {
        if titled.is_none() && fields.len() > 2 && !fields.iter().any(|field| is_number(field)) {
            return Err(first.error(
                "is the only line, and may be any text; pass --header no if it is an edge",
            ));
        }
        return Ok(titled.is_some());
    };
    let numbers = Vec::from_iter(fields.iter().map_while(|field| whole_number(field)));
    if numbers.len() == fields.len() && may_count(&numbers, rest) {
        return Err(first.error(
            "may be an edge, or count the nodes and edges; pass --header yes or --header no",
        ));
    }
    let ends = Vec::from_iter(rest.columns.iter().filter_map(|&column| fields.get(column)));
    let is_known = ends.iter().any(|end| rest.ids.find(&crate::ids::composed(end)).is_some());
    let is_over_number =
        |(title, below): (&&str, &&str)| !title.is_empty() && !is_number(title) && is_number(below);
    if titled.is_some_and(|columns| !is_known || separator != ' ' || columns != [0, 1]) {
        Ok(true)
    } else if rest.is_numeric() {
        // Titles may have spaces in them, or another separator than the edges.
        Ok(!ends.iter().any(|end| end.split([',', ';']).any(is_number)))
    } else if is_known || ends.len() < 2 || is_number(ends[0]) != is_number(ends[1]) {
        Ok(false)
    } else if fields.iter().zip(&below).any(is_over_number) {
        Ok(true)
    } else {
        Err(first.error("may be an edge or a header, as neither name occurs again; pass --header yes or --header no"))
    }
}

/// Whether these could be the counts of nodes and edges in either order, or a matrix's three.
fn may_count(numbers: &[i128], rest: &List<'_>) -> bool {
    let are_counts = |nodes: i128, edges: i128| {
        let largest = || rest.ids.ids.spellings().filter_map(whole_number).max();
        let fits =
            edges > 1 && [edges, edges.saturating_mul(2)].contains(&(rest.edges.len() as i128));
        fits && (nodes >= rest.ids.ids.len() as i128 || largest() == Some(nodes))
    };
    match *numbers {
        [rows, columns, entries]
            if are_counts(rows.max(columns), entries) && (rows == columns || rest.width == 2) =>
        {
            true
        }
        [a, b] => are_counts(a, b) || are_counts(b, a) && b == rest.ids.ids.len() as i128,
        [nodes, edges, ..] => are_counts(nodes, edges) && numbers.len() != rest.width,
        _ => false,
    }
}
