//! Files whose lines would pass for edges, but that may mean something else.

use perennial_formats::lines;

use super::table::{SAMPLE_ROWS, is_number};
use super::{List, header};
use crate::ids::whole_number;
use crate::{ReadError, ReadOptions};

/// Formats, and how some line of theirs starts.
const SIGNATURES: [(&str, &[&str]); 5] = [
    ("a Pajek file", &["*vertices"]),
    ("a DIMACS file", &["p edge ", "p sp ", "p col "]),
    ("XML or HTML", &["<?xml", "<graphml", "<gexf", "<!doctype", "<html"]),
    ("a GML or DOT file", &["graph [", "node [", "digraph ", "graph {", "strict graph"]),
    ("JSON", &["{", "[[", "[{"]),
];
/// Titles of columns that hold no node.
const ATTRIBUTES: &str = "weight value count time timestamp date year index row edge unnamed0";
/// Titles of nodes that people or others link to, and that are often numbered on their own.
const THINGS: &str =
    "item movie film product book song track artist tag group paper article page event";

pub fn refuse_other_formats(text: &str, options: ReadOptions) -> Result<(), ReadError> {
    let heads = Vec::from_iter(
        lines(text).take(SAMPLE_ROWS).map(|line| perennial_formats::excerpt(line).to_lowercase()),
    );
    let signed = SIGNATURES.iter().find(|(_, starts)| {
        heads.iter().any(|head| starts.iter().any(|start| head.starts_with(start)))
    });
    match signed {
        Some((format, _)) if options.columns.is_none() => Err(ReadError::Format(format)),
        _ if options.columns.is_none() && is_metis(text) == Some(true) => {
            Err(ReadError::Format("a METIS graph"))
        }
        _ => Ok(()),
    }
}

/// Whether line i after the counts lists the neighbours of node i, and each of those lists i.
fn is_metis(text: &str) -> Option<bool> {
    let numbers = |line: &str| {
        line.split_whitespace().map(|word| word.parse().ok()).collect::<Option<Vec<u64>>>()
    };
    let mut lines = lines(text).filter(|line| !line.starts_with('%'));
    let counts = numbers(lines.next()?)?;
    let (&[nodes, edges], rest) = counts.split_first_chunk()?;
    // The format's digits say whether nodes have sizes and weights, and whether edges have weights.
    let digit = |place: u64| rest.first().map_or(0, |format| (format / place % 10).min(1));
    let skipped = (digit(10) * rest.get(1).unwrap_or(&1)).checked_add(digit(100))?;
    let (mut arcs, mut imbalance) = (0_u64, 0_u64);
    for (line, node) in lines.zip(1_u64..) {
        for other in
            numbers(line)?.into_iter().skip(skipped as usize).step_by(1 + digit(1) as usize)
        {
            if node > nodes || other > nodes || other == 0 || other == node {
                return None;
            }
            arcs += 1;
            imbalance = imbalance
                .wrapping_add(node.wrapping_mul(other).wrapping_mul(node.wrapping_sub(other)));
        }
    }
    Some(edges > 0 && Some(arcs) == edges.checked_mul(2) && imbalance == 0)
}

/// Refuses a table of more than two columns, if its first two may not be its edges.
pub fn refuse_other_layouts(
    list: &List<'_>,
    titles: &[String],
    are_numbers: bool,
    separator: char,
) -> Result<(), ReadError> {
    let rows = Vec::from_iter(list.sample.iter().map(|row| row.fields(list.width)));
    let unclear = |problem: &str| {
        Err(ReadError::Unclear(format!(
            "{problem}; name the columns of the ids, as in --columns 1,2 or --columns 2,3"
        )))
    };
    let is_labelled = list.columns == [1, 2] && titles.first().is_some_and(String::is_empty);
    if (!list.are_columns_known || is_labelled && !list.are_columns_given) && is_matrix(list, &rows)
    {
        return Err(ReadError::Unclear("it looks like an adjacency matrix; write it with `scipy.io.mmwrite`, or pass --columns 1,2 if it is a list of edges".to_owned()));
    }
    let further = Vec::from_iter(
        rows.iter().flat_map(|row| row.iter().skip(2)).filter(|field| !field.is_empty()),
    );
    if list.are_columns_known || further.is_empty() {
        return Ok(());
    }

    let are_whole = further.iter().all(|field| whole_number(field).is_some());
    let known = further.iter().filter(|field| list.ids.find(field).is_some()).count();
    let spread =
        rows.iter().map(Vec::len).max().unwrap_or(0) - rows.iter().map(Vec::len).min().unwrap_or(0);
    let counts_from =
        |start| rows.iter().zip(start..).all(|(row, number)| whole_number(row[0]) == Some(number));
    let third = |row: &Vec<&str>| {
        row.get(2).map(|third| whole_number(third).is_some() == whole_number(row[1]).is_some())
    };
    let is_attribute = |title: &String| {
        title.eq_ignore_ascii_case("id")
            || ATTRIBUTES.split(' ').any(|known| header::plain(title) == known)
    };
    let is_wordy = |row: &Vec<&str>| row.iter().skip(2).any(|field| !is_number(field));

    if let Some(at) = rows
        .iter()
        .position(is_wordy)
        .filter(|_| separator == ' ' && !are_numbers && titles.len() < 3)
    {
        Err(list.sample[at].error("has more than two words; put a name with spaces in quotes, start the line with #, or pass --columns 1,2"))
    } else if are_numbers && are_whole && (spread > 1 || spread == 1 && known == further.len()) {
        Err(ReadError::Unclear("its lines hold different numbers of ids, as in METIS or an adjacency list; convert it to one edge a line, or pass --columns 1,2 if the rest are not ids".to_owned()))
    } else if rows.len() > 2
        && (counts_from(0) || counts_from(1))
        && rows.iter().all(|row| third(row) == Some(true))
        && rows.iter().any(|row| row[2] != rows[0][2])
    {
        unclear("its first column may be ids or the rows' numbers")
    } else if titles.iter().take(2).any(is_attribute) {
        unclear("the titles of its first two columns do not both look like those of nodes")
    } else if !are_numbers && 3 * known > further.len() && !are_whole {
        unclear("its further columns hold ids too")
    } else {
        Ok(())
    }
}

/// Whether the rows are a square of numbers, with or without labels, or only zeros and ones.
fn is_matrix(list: &List<'_>, rows: &[Vec<&str>]) -> bool {
    let side = list.edges.len();
    let values = |row: &Vec<&str>| {
        let fields = row.get(
            list.width
                .checked_sub(side)
                .filter(|&labels| labels == 1 || labels == 0 && !list.are_columns_known)?
                ..list.width,
        )?;
        fields
            .iter()
            .map(|field| field.replace(',', ".").parse().ok())
            .collect::<Option<Vec<f64>>>()
    };
    let square = rows.iter().map(values).collect::<Option<Vec<_>>>().filter(|_| side > 2);
    // A short list with weights is a square too.
    let is_square = square.is_some_and(|square| {
        let is_mirrored = || (0..side).all(|a| (0..a).all(|b| square[a][b] == square[b][a]));
        side > 4 || (0..side).all(|at| square[at][at] == 0.0) || is_mirrored()
    });
    let is_binary = |row: &Vec<&str>| {
        row.len() > 2 && row[1..].iter().all(|field| matches!(whole_number(field), Some(0 | 1)))
    };
    is_square
        || side > 2 && rows.iter().all(is_binary) && (list.width > 3 || list.ids.ids.len() <= 2)
}

/// Refuses `comments`, with their lines' numbers, that may be edges from names such as `#rust`.
pub fn refuse_commented_edges(
    list: &List<'_>,
    comments: &[(usize, String)],
    separator: char,
) -> Result<(), ReadError> {
    let is_edge = |(_, text): &&(usize, String)| {
        let fields =
            Vec::from_iter(text.split(separator).map(str::trim).filter(|field| !field.is_empty()));
        let is_word = text[1..].starts_with(char::is_alphanumeric);
        is_word
            && fields.len() == list.width
            && fields.iter().take(2).any(|id| list.ids.find(id).is_some())
    };
    comments.iter().find(is_edge).cloned().map_or(Ok(()), |(number, text)| {
        let problem = "may be a comment or an edge; pass --comments yes or --comments no";
        Err(ReadError::Line { number, text, problem })
    })
}

/// Refuses titles such as `user` and `item`, if an id stands under both.
pub fn refuse_two_kinds(list: &List<'_>, titles: &[String]) -> Result<(), ReadError> {
    let titles = list.columns.map(|column| titles.get(column).map_or("", String::as_str));
    let [first, second] =
        titles.map(|title| THINGS.split(' ').find(|thing| header::plain(title).contains(thing)));
    if first == second {
        return Ok(());
    }
    let mut is_first = vec![false; list.ids.ids.len()];
    list.edges.iter().for_each(|&[first, _]| is_first[first as usize] = true);
    list.edges.iter().find(|&&[_, second]| is_first[second as usize]).map_or(Ok(()), |&[_, id]| {
        Err(ReadError::Unclear(format!(
            "{:?} stands under both {:?} and {:?}, and may be one node or two; pass --bipartite no or --bipartite yes",
            list.ids.ids.spelling(id), titles[0], titles[1]
        )))
    })
}
