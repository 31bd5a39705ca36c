//! Edge lists, as people have them.
//!
//! The first hundred rows decide the layout. A row that then does not fit is an error, and so is a
//! file that has a second reading, until an option settles it.

mod doubts;
mod header;
mod table;

use perennial_formats::{excerpt, lines};

use crate::ids::{Ids, Interner, whole_number};
use crate::{Graph, ReadError, ReadOptions};
use table::{Row, SAMPLE_ROWS, Table, is_comment, is_number};

/// What the rows say of themselves.
struct List<'a> {
    /// The first rows.
    sample: Vec<Row<'a>>,
    /// How many fields a row usually fills.
    width: usize,
    columns: [usize; 2],
    /// Whether the user chose those, and whether the user or the titles did.
    are_columns_given: bool,
    are_columns_known: bool,
    ids: Interner,
    edges: Vec<[u32; 2]>,
    /// The edges between two numbers.
    numeric: usize,
}

impl List<'_> {
    fn add(&mut self, row: &Row<'_>) -> Result<(), ReadError> {
        let ends = row.ends(self.width, self.columns)?;
        self.numeric += usize::from(ends.iter().all(|end| is_number(end)));
        self.edges.push(ends.map(|end| self.ids.intern(&end)));
        Ok(())
    }

    fn is_numeric(&self) -> bool {
        2 * self.numeric >= self.edges.len()
    }
}

pub fn parse(text: String, options: ReadOptions) -> Result<Graph, ReadError> {
    doubts::refuse_other_formats(&text, options)?;
    let is_konect_bipartite = lines(&text).next().is_some_and(|line| {
        line.trim_start_matches(['%', ' ']).starts_with("bip ") && is_comment(line)
    });
    let comments =
        lines(&text).zip(1..).filter(|(line, _)| options.comments.is_none() && is_comment(line));
    let comments =
        Vec::from_iter(comments.take(SAMPLE_ROWS).map(|(line, number)| (number, excerpt(line))));
    let table = Table::new(&text, options.comments != Some(false));
    drop(text);

    let (mut list, titles) = read_rows(&table, options)?;
    let are_numbers = options.names.map_or(list.is_numeric(), |names| !names);
    let is_unfit = |id: &str| {
        if are_numbers {
            whole_number(id).is_none()
        } else {
            id.contains(" # ") && options.comments != Some(false)
        }
    };
    doubts::refuse_other_layouts(&list, &titles, are_numbers, table.separator)?;
    if list.ids.ids.spellings().any(is_unfit) {
        let has_it = |row: &Row<'_>| {
            row.ends(list.width, list.columns).is_ok_and(|ends| ends.iter().any(|id| is_unfit(id)))
        };
        let problem = match are_numbers {
            true => {
                "has an id that is not a whole number, unlike others; correct it, start it with #, or pass --names"
            }
            false => {
                "may end in a comment; remove that, or pass --comments no if the # is part of a name"
            }
        };
        if let Some(row) = table.rows().skip((!titles.is_empty()).into()).find(has_it) {
            return Err(row.error(problem));
        }
    }
    if !are_numbers {
        doubts::refuse_commented_edges(&list, &comments, table.separator)?;
    }
    let is_bipartite = match options.bipartite {
        None if !is_konect_bipartite => doubts::refuse_two_kinds(&list, &titles).map(|()| false)?,
        said => said.unwrap_or(true),
    };

    let (mut ids, mut edges) = (std::mem::take(&mut list.ids.ids), std::mem::take(&mut list.edges));
    drop(list);
    drop(table);
    ids.are_numbers = are_numbers;
    let firsts = rank(&ids, &mut edges, options)?;
    Ok(Graph::new(edges, is_bipartite, |key| ids.get(firsts[key as usize])))
}

/// The edges, and the header's titles if there is one.
fn read_rows(table: &Table, options: ReadOptions) -> Result<(List<'_>, Vec<String>), ReadError> {
    let mut sample = Vec::from_iter(table.rows().take(SAMPLE_ROWS));
    let mut widths = Vec::from_iter(
        sample.iter().map(|row| row.fields(0).iter().filter(|field| !field.is_empty()).count()),
    );
    widths.sort_unstable();
    let width = *widths.get(widths.len() / 2).ok_or(ReadError::Empty)?;
    let first = sample.remove(0);
    let (titles, titled) = header::titles(&first, &sample, width);
    let chosen = options.columns.or(titled.filter(|_| options.header != Some(false)));
    let columns = chosen.unwrap_or([0, 1]);
    let mut list = List {
        sample,
        width,
        columns,
        are_columns_given: options.columns.is_some(),
        are_columns_known: chosen.is_some(),
        ids: Interner::default(),
        edges: Vec::new(),
        numeric: 0,
    };
    table.rows().skip(1).try_for_each(|row| list.add(&row))?;

    let is_header = match options.header {
        Some(said) => said,
        None => header::is_header(&first, &list, titled, table.separator)?,
    };
    if !is_header {
        list.add(&first)?;
        list.sample.insert(0, first);
        return Ok((list, Vec::new()));
    }
    let again = columns.map(|column| titles.get(column).and_then(|title| list.ids.find(title)));
    if let Some(at) = list
        .edges
        .iter()
        .position(|edge| edge.map(Some) == again && !is_number(&titles[columns[0]]))
        && let Some(row) = table.rows().nth(at + 1)
    {
        return Err(
            row.error("repeats the header; delete it, or pass --header no if both are edges")
        );
    }
    if list.edges.is_empty() { Err(ReadError::Empty) } else { Ok((list, titles)) }
}

/// Replaces each index in `edges` by the rank of its id, and returns an index for each rank.
fn rank(ids: &Ids, edges: &mut [[u32; 2]], options: ReadOptions) -> Result<Vec<u32>, ReadError> {
    let is_open = ids.are_numbers && options.names.is_none();
    let has_thousands = |id: &&str| id.len() <= 7 && id.ends_with(".000");
    if let Some(id) = ids
        .spellings()
        .find(has_thousands)
        .filter(|_| is_open && !ids.spellings().all(|id| id.contains('.')))
    {
        return Err(ReadError::Unclear(format!(
            "the point in the id {id} may mark thousands; remove it, or pass --numbers if it is a decimal one"
        )));
    }
    let (mut ranks, mut firsts) = (vec![0; ids.len()], Vec::new());
    for same in ids.order().chunk_by(|&a, &b| ids.get(a) == ids.get(b)) {
        let mut plain = same
            .iter()
            .map(|&index| ids.spelling(index))
            .filter(|id| !id.contains(['.', 'e', 'E']));
        if let (true, Some(a), Some(b)) = (is_open, plain.next(), plain.next()) {
            return Err(ReadError::Unclear(format!(
                "the ids {a} and {b} may be one number or two names; pass --numbers or --names"
            )));
        }
        same.iter().for_each(|&index| ranks[index as usize] = firsts.len() as u32);
        firsts.push(same[0]);
    }
    edges.as_flattened_mut().iter_mut().for_each(|index| *index = ranks[*index as usize]);
    Ok(firsts)
}
