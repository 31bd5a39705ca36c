//! Whether the first line is an edge, and which columns hold the ids.

use std::collections::HashSet;

use super::line::{Columns, Line, is_number, whole_number};
use super::{ReadError, ReadOptions};

/// What headers call the two ends, in lower case and without punctuation or a trailing `id`.
const TITLES: [&[&str]; 2] = [
    &[
        "source",
        "src",
        "from",
        "fromnode",
        "sourcenode",
        "start",
        "origin",
        "node1",
        "nodea",
        "id1",
        "vertex1",
        "v1",
    ],
    &[
        "target",
        "dst",
        "dest",
        "destination",
        "to",
        "tonode",
        "targetnode",
        "end",
        "node2",
        "nodeb",
        "id2",
        "vertex2",
        "v2",
    ],
];

/// The columns that a header calls source and target.
fn titled_columns(fields: &[impl AsRef<str>]) -> Option<[usize; 2]> {
    let plain = |field: &str| {
        field.to_lowercase().replace(|character: char| !character.is_alphanumeric(), "")
    };
    let [source, target] = TITLES.map(|titles| {
        fields
            .iter()
            .position(|field| titles.contains(&plain(field.as_ref()).trim_end_matches("id")))
    });
    Some([source?, target?])
}

/// The lines of the edges, and the columns of their ids.
pub fn split<'a, 'b>(
    lines: &'b [Line<'a>],
    plain: Columns,
    options: ReadOptions,
) -> Result<(&'b [Line<'a>], Columns), ReadError> {
    let Some((first, rest)) = lines.split_first() else { return Err(ReadError::Empty) };
    let fields = first.fields(plain.separator);
    // pandas and R put the row's number first, under an empty title.
    let numbered = fields.len() > 2 && fields[0].is_empty() && !first.text.starts_with('\t');
    let titled = titled_columns(&fields);
    let mut columns = plain;
    columns.ids = titled.unwrap_or(if numbered { [1, 2] } else { plain.ids });
    let header = match options.header {
        Some(header) => header,
        None => numbered || is_header(first, rest, columns, titled.is_some())?,
    };
    Ok(if header { (rest, columns) } else { (lines, plain) })
}

fn is_header(
    first: &Line<'_>,
    rest: &[Line<'_>],
    columns: Columns,
    titled: bool,
) -> Result<bool, ReadError> {
    let Some(second) = rest.first() else {
        let words = first.fields(columns.separator);
        if !titled && words.len() > 2 && !words.iter().any(|word| is_number(word)) {
            return Err(first.error(
                "is the only line, and may be any text; pass --header no if it is an edge",
            ));
        }
        return Ok(titled);
    };
    let [fields, below] = [first, second].map(|line| line.fields(columns.separator));
    let Ok(ends) = first.ends(columns) else {
        // Titles may have spaces in them, or another separator than the edges.
        let has_number = fields.iter().any(|field| field.split([',', ';', ' ']).any(is_number));
        return Ok(!has_number && below.iter().take(2).all(|field| is_number(field)));
    };
    let others = rest.iter().filter_map(|line| line.ends(columns).ok());
    let others: HashSet<_> = others.flatten().collect();
    let unclear = |problem| Err(first.error(problem));

    match ends.each_ref().map(|end| whole_number(end)) {
        [Some(nodes), Some(edges)] => {
            let largest = others.iter().filter_map(|id| whole_number(id)).max().unwrap_or(0);
            let counts = edges == rest.len() as i128
                && edges > 2
                && (nodes == largest || nodes == largest.saturating_add(1));
            if counts {
                return unclear(
                    "may be an edge, or count the nodes and edges; pass --header yes or --header no",
                );
            }
            Ok(false)
        }
        [None, None] if !ends.iter().any(|end| others.contains(end)) => {
            let numbers_below = fields
                .iter()
                .zip(&below)
                .any(|(title, below)| !is_number(title) && is_number(below));
            if titled || numbers_below {
                return Ok(true);
            }
            unclear(
                "may be an edge or a header, as neither name occurs again; pass --header yes or --header no",
            )
        }
        _ => Ok(false),
    }
}
