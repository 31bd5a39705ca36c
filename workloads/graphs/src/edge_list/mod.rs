//! Edge lists, as people have them.
//!
//! The first hundred rows decide the layout. A row that then does not fit is an error, and so is a
//! file that has a second reading, until an option settles it.

mod doubts;
mod header;
mod table;

use perennial_formats::{excerpt, is_comment, is_failure, lines};

use crate::ids::{Ids, Interner, composed};
use crate::{Graph, ReadError, ReadOptions};
use table::{OPEN_QUOTE, SAMPLE_ROWS, Table, is_number};

/// What has been read of a table.
struct List<'a> {
    table: &'a Table,
    /// The header's, if there is one, and the first rows below it.
    titles: Vec<String>,
    sample: Vec<Vec<String>>,
    /// The columns of the ids, if the user or the titles chose them.
    chosen: Option<[usize; 2]>,
    nodes: Interner,
    edges: Vec<[u32; 2]>,
    /// The edges between two numbers.
    numeric: usize,
}

pub fn parse(text: String, options: ReadOptions) -> Result<Graph, ReadError> {
    if options.columns.is_none()
        && let Some(format) = doubts::other_format(&text)
    {
        return Err(ReadError::Format(format));
    }
    let is_konect = is_comment(&text) && text.trim_start_matches(['%', ' ']).starts_with("bip ");
    let is_open = |(line, _): &(&str, _)| options.comments.is_none() && is_comment(line);
    let comments = lines(&text).zip(1..).filter(is_open).take(SAMPLE_ROWS);
    let comments = Vec::from_iter(comments.map(|(line, number)| (number, excerpt(line))));
    let table = Table::new(text, options.comments != Some(false))?;

    let mut list = List::read(&table, options)?;
    list.nodes.ids.are_numbers = options.names.map_or(list.is_numeric(), |names| !names);
    list.refuse_other_layouts(options)?;
    list.refuse_other_ids(options)?;
    list.refuse_commented_edges(comments)?;
    if options.bipartite.is_none() && !is_konect {
        list.refuse_two_kinds()?;
    }
    let (ids, mut edges) = list.into_edges();
    drop(table);

    // Each index becomes the rank of its id, which several spellings may share.
    let (mut ranks, mut firsts) = (vec![0; ids.len()], Vec::new());
    for same in ids.order().chunk_by(|&a, &b| ids.get(a) == ids.get(b)) {
        if options.names.is_none() {
            doubts::refuse_spellings(&ids, same)?;
        }
        same.iter().for_each(|&index| ranks[index as usize] = firsts.len() as u32);
        firsts.push(same[0]);
    }
    edges.as_flattened_mut().iter_mut().for_each(|index| *index = ranks[*index as usize]);
    let is_bipartite = options.bipartite.unwrap_or(is_konect);
    Ok(Graph::new(edges, is_bipartite, |rank| ids.get(firsts[rank as usize])))
}

impl<'a> List<'a> {
    fn read(table: &'a Table, options: ReadOptions) -> Result<Self, ReadError> {
        let mut sample = Vec::from_iter(table.rows().take(SAMPLE_ROWS));
        let first = sample.remove(0);
        let (titles, titled) = header::titles(first.clone(), &sample, table.width);
        let chosen = options.columns.or(titled.filter(|_| options.header != Some(false)));
        let (nodes, edges, numeric) = Default::default();
        let mut list = Self { table, titles, sample, chosen, nodes, edges, numeric };
        table.rows().enumerate().skip(1).try_for_each(|(at, row)| list.add(at, &row))?;
        if !options.header.map_or_else(|| list.is_header(&first, titled.is_some()), Ok)? {
            list.add(0, &first)?;
            list.edges.rotate_right(1);
            list.sample.insert(0, first);
            list.titles.clear();
        }
        if list.edges.is_empty() { Err(ReadError::Empty) } else { Ok(list) }
    }

    fn ends<'r>(&self, row: &'r [String]) -> [&'r str; 2] {
        self.chosen.unwrap_or([0, 1]).map(|column| row.get(column).map_or("", String::as_str))
    }

    fn add(&mut self, at: usize, row: &[String]) -> Result<(), ReadError> {
        let ends = self.ends(row);
        for id in ends {
            let problem = match id {
                "" => "does not have two ids; correct it, or start it with #",
                _ if id.contains('\n') => OPEN_QUOTE,
                _ if id.contains(['\u{fffd}', '\0']) => {
                    "is not UTF-8 text; unpack the file, or save it as UTF-8"
                }
                _ if is_failure(id) => {
                    "has a spreadsheet's error for an id; correct it, or delete it"
                }
                _ => continue,
            };
            return Err(self.table.error(at, problem));
        }
        self.numeric += usize::from(ends.into_iter().all(is_number));
        self.edges.push(ends.map(|id| self.nodes.intern(&composed(id))));
        Ok(())
    }

    fn is_numeric(&self) -> bool {
        2 * self.numeric >= self.edges.len()
    }

    fn into_edges(self) -> (Ids, Vec<[u32; 2]>) {
        (self.nodes.ids, self.edges)
    }
}
