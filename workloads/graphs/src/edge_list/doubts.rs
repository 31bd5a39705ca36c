//! Files whose lines would pass for edges, but that may mean something else.

use perennial_formats::{excerpt, lines};

use super::List;
use super::header::{is_numbered, plain, titled_columns};
use super::table::{SAMPLE_ROWS, is_number};
use crate::ids::{Ids, whole_number};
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

const NO_NUMBER: &str = "has an id that is not a whole number, unlike others; correct it, start it with #, or pass --names";
const THOUSANDS: &str =
    "has a point that may mark thousands; remove it, or pass --numbers if it is a decimal one";
const REMARK: &str =
    "may end in a comment; remove that, or pass --comments no if the # is part of a name";

pub fn other_format(text: &str) -> Option<&'static str> {
    let heads =
        Vec::from_iter(lines(text).take(SAMPLE_ROWS).map(|line| excerpt(line).to_lowercase()));
    let occurs = |start: &&str| heads.iter().any(|head| head.starts_with(start));
    let signed = SIGNATURES.iter().find(|(_, starts)| starts.iter().any(occurs));
    signed.map(|(format, _)| *format).or_else(|| is_metis(text)?.then_some("a METIS graph"))
}

/// Whether line i after the counts lists the neighbours of node i, and each of those lists i.
fn is_metis(text: &str) -> Option<bool> {
    let numbers = |line: &str| line.split_whitespace().map(|word| word.parse().ok()).collect();
    let mut lines = lines(text).filter(|line| !line.starts_with('%')).map(numbers);
    let counts: Vec<u32> = Option::flatten(lines.next())?;
    let (&[nodes, edges], rest) = counts.split_first_chunk()?;
    // The format's digits say whether nodes have sizes and weights, and whether edges have weights.
    let digit = |place: u32| rest.first().map_or(0, |format| (format / place % 10).min(1)) as usize;
    let skipped = digit(100) + digit(10) * rest.get(1).map_or(1, |&weights| weights as usize);
    let (mut arcs, mut imbalance) = (0, 0);
    for (line, node) in lines.zip(1..) {
        for other in line?.into_iter().skip(skipped).step_by(1 + digit(1)) {
            if node.max(other) > nodes || other == 0 || other == node {
                return None;
            }
            let [a, b] = [node, other].map(i128::from);
            (arcs, imbalance) = (arcs + 1, imbalance + a * b * (a - b));
        }
    }
    Some(edges > 0 && arcs == 2 * u64::from(edges) && imbalance == 0)
}

/// Refuses the `same` number in two spellings, unless a point or an exponent explains one.
pub fn refuse_spellings(ids: &Ids, same: &[u32]) -> Result<(), ReadError> {
    let mut plain =
        same.iter().map(|&id| ids.spelling(id)).filter(|id| !id.contains(['.', 'e', 'E']));
    let Some((a, b)) = plain.next().zip(plain.next()) else { return Ok(()) };
    Err(ReadError::Unclear(format!(
        "the ids {a} and {b} may be one number or two names; pass --numbers or --names"
    )))
}

impl List<'_> {
    /// Refuses a table of more than two columns, if its first two may not be its edges.
    pub fn refuse_other_layouts(&self, options: ReadOptions) -> Result<(), ReadError> {
        let (rows, are_numbers) = (&self.sample, self.nodes.ids.are_numbers);
        let further = Vec::from_iter(
            rows.iter().flat_map(|row| row.iter().skip(2)).filter(|field| !field.is_empty()),
        );
        let are_whole = further.iter().all(|field| whole_number(field).is_some());
        let known = further.iter().filter(|field| self.nodes.find(field).is_some()).count();
        let lengths = rows.iter().map(Vec::len);
        let spread = lengths.clone().max().unwrap_or(0) - lengths.min().unwrap_or(0);
        let has_third = |row: &Vec<String>| {
            row.len() > 2 && whole_number(&row[1]).is_some() == whole_number(&row[2]).is_some()
        };
        let is_attribute = |title: &String| {
            title.eq_ignore_ascii_case("id")
                || ATTRIBUTES.split(' ').any(|name| plain(title) == name)
        };
        let is_labelled =
            self.chosen == Some([1, 2]) && self.titles.first().is_some_and(String::is_empty);

        let problem = if options.columns.is_none()
            && (self.chosen.is_none() || is_labelled)
            && self.is_matrix()
        {
            "it looks like an adjacency matrix, which `scipy.io.mmwrite` can convert"
        } else if self.chosen.is_some() || further.is_empty() {
            return Ok(());
        } else if self.table.separator == ' '
            && !are_numbers
            && self.titles.len() < 3
            && let Some(at) =
                rows.iter().position(|row| !row[2..].iter().all(|word| is_number(word)))
        {
            return Err(self.error(at, "has more than two words; put a name with spaces in quotes, start the line with #, or pass --columns 1,2"));
        } else if are_numbers && are_whole && (spread > 1 || spread == 1 && known == further.len())
        {
            "its lines hold different numbers of ids, as in METIS or an adjacency list, which need converting"
        } else if rows.len() > 2
            && is_numbered(rows)
            && rows.iter().all(has_third)
            && rows.iter().any(|row| row[2] != rows[0][2])
        {
            "its first column may be ids or the rows' numbers"
        } else if self.titles.iter().take(2).any(is_attribute) {
            "the titles of its first two columns do not both look like those of nodes"
        } else if !are_numbers && 3 * known > further.len() && !are_whole {
            "its further columns hold ids too"
        } else {
            return Ok(());
        };
        Err(ReadError::Unclear(format!(
            "{problem}; if each line is an edge, name the columns of its ids, as in --columns 1,2 or --columns 2,3"
        )))
    }

    /// Whether the rows are a square of numbers, with or without labels, or only zeros and ones.
    fn is_matrix(&self) -> bool {
        let (rows, side, width) = (&self.sample, self.edges.len(), self.table.width);
        let value = |a: usize, b: usize| {
            rows[a].get(width - side + b)?.replace(',', ".").parse::<f64>().ok()
        };
        let all = |holds: &dyn Fn(usize, usize) -> bool| {
            (0..rows.len()).all(|a| (0..side).all(|b| holds(a, b)))
        };
        let is_square = width == side + 1 || width == side && self.chosen.is_none();
        // A short list with weights is a square too.
        let is_typical = || {
            side > 4
                || all(&|a, _| value(a, a) == Some(0.0))
                || all(&|a, b| value(a, b) == value(b, a))
        };
        let is_binary = |row: &Vec<String>| {
            row.len() > 2 && row[1..].iter().all(|field| matches!(whole_number(field), Some(0 | 1)))
        };
        side > 2
            && (is_square && all(&|a, b| value(a, b).is_some()) && is_typical()
                || rows.iter().all(is_binary) && (width > 3 || self.nodes.ids.len() <= 2))
    }

    /// Refuses ids that may be titles, mistakes, or numbers in another notation.
    pub fn refuse_other_ids(&self, options: ReadOptions) -> Result<(), ReadError> {
        let ids = &self.nodes.ids;
        let titles = self.ends(&self.titles);
        let again = titles.map(|title| self.nodes.find(title).filter(|_| !is_number(titles[0])));
        if let [Some(a), Some(b)] = again
            && let Some(at) = self.edges.iter().position(|&edge| edge == [a, b])
        {
            let problem = "repeats the header; delete it, or pass --header no if both are edges";
            return Err(self.error(at, problem));
        }
        let is_below_title = self.chosen.is_none() && !self.titles.is_empty();
        if is_below_title && titled_columns(&self.sample[0]).is_some() {
            let problem = "may be the header; delete the lines above it, or pass --columns 1,2";
            return Err(self.error(0, problem));
        }
        let are_plain = options.names.is_none() && ids.spellings().any(|id| !id.contains('.'));
        let problem = |id: &str| match ids.are_numbers {
            true if whole_number(id).is_none() => Some(NO_NUMBER),
            true if are_plain && id.len() <= 7 && id.ends_with(".000") => Some(THOUSANDS),
            false if id.contains(" # ") && options.comments != Some(false) => Some(REMARK),
            _ => None,
        };
        let ends = self.edges.as_flattened().iter().map(|&id| ids.spelling(id));
        let first =
            |_| ends.enumerate().find_map(|(end, id)| Some(self.error(end / 2, problem(id)?)));
        // The ids are fewer than the ends, and lie in order.
        ids.spellings().find_map(problem).and_then(first).map_or(Ok(()), Err)
    }

    /// Refuses `comments`, with their lines' numbers, that may be edges from names such as `#rust`.
    pub fn refuse_commented_edges(&self, comments: Vec<(usize, String)>) -> Result<(), ReadError> {
        let is_edge = |(_, text): &(usize, String)| {
            let fields = text.split(self.table.separator).map(str::trim);
            let fields = Vec::from_iter(fields.filter(|field| !field.is_empty()));
            let is_name =
                !self.nodes.ids.are_numbers && text[1..].starts_with(char::is_alphanumeric);
            let is_known = fields.iter().take(2).any(|id| self.nodes.find(id).is_some());
            is_name && is_known && fields.len() == self.table.width
        };
        let Some((number, text)) = comments.into_iter().find(is_edge) else { return Ok(()) };
        let problem = "may be a comment or an edge; pass --comments yes or --comments no";
        Err(ReadError::Line { number, text, problem })
    }

    /// Refuses titles such as `user` and `item`, if an id stands under both.
    pub fn refuse_two_kinds(&self) -> Result<(), ReadError> {
        let kind = |title| THINGS.split(' ').find(|thing| plain(title).contains(thing));
        let [first, second] = self.ends(&self.titles);
        if kind(first) == kind(second) {
            return Ok(());
        }
        let mut is_first = vec![false; self.nodes.ids.len()];
        self.edges.iter().for_each(|&[id, _]| is_first[id as usize] = true);
        let Some(&[_, id]) = self.edges.iter().find(|&&[_, id]| is_first[id as usize]) else {
            return Ok(());
        };
        Err(ReadError::Unclear(format!(
            "{:?} stands under both {first:?} and {second:?}, and may be one node or two; pass --bipartite no or --bipartite yes",
            self.nodes.ids.spelling(id)
        )))
    }

    fn error(&self, edge: usize, problem: &'static str) -> ReadError {
        self.table.error(edge + usize::from(!self.titles.is_empty()), problem)
    }
}
