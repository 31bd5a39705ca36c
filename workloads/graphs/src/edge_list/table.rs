//! A text as rows of fields.

use csv::{ReaderBuilder, StringRecord};
use perennial_formats::{excerpt, is_comment, is_filled, lines};

use crate::ReadError;
use crate::ids::whole_number;

/// The rows from which a file's layout is judged.
pub const SAMPLE_ROWS: usize = 100;
/// More than a square matrix of 1 GiB has. The rest of a row is not kept.
const MOST_COLUMNS: usize = 1 << 15;
pub const OPEN_QUOTE: &str = "opens a quote that runs on into the next line; close it";

/// Whether a field is a finite number, with a decimal point or comma.
pub fn is_number(field: &str) -> bool {
    field.parse().or_else(|_| field.replacen(',', ".", 1).parse()).is_ok_and(f64::is_finite)
}

fn separates(separator: char, line: &str) -> bool {
    // In `a b 0,5` the comma is a decimal one.
    let is_decimal =
        separator == ',' && line.split_whitespace().skip(2).last().is_some_and(is_number);
    line.split('"').step_by(2).flat_map(|part| part.matches(separator)).count() > is_decimal.into()
}

pub struct Table {
    /// The file's lines, in the form that `csv` reads.
    text: String,
    pub separator: char,
    /// How many fields a row usually fills.
    pub width: usize,
}

impl Table {
    pub fn new(file: String, has_comments: bool) -> Result<Self, ReadError> {
        let content = lines(&file).map(|line| match line {
            _ if has_comments && is_comment(line) => "",
            // NetworkX puts an edge's attributes in braces.
            _ if line.trim_end().ends_with('}') => line.split(" {").next().unwrap_or(line),
            _ => line,
        });
        let sample = content.clone().filter(|line| !line.trim().is_empty()).take(SAMPLE_ROWS);
        let sample = Vec::from_iter(sample);
        let votes = |separator| sample.iter().filter(|line| separates(separator, line)).count();
        let is_common = |&separator: &char| 2 * votes(separator) > sample.len();
        let separator = ['\t', ';', ','].into_iter().find(is_common).unwrap_or(' ');

        // `csv` splits at one byte, and sees a quote only at the very start of a field. A row's
        // position would be that of the empty lines before it, so each line ends in a space.
        let tidy = |(index, part): (usize, &str)| match separator {
            _ if index % 2 == 1 => part.to_owned(),
            ' ' => part.replace(char::is_whitespace, " "),
            _ => part.trim_end_matches(' ').to_owned(),
        };
        let tidy = |line: &str| Vec::from_iter(line.split('"').enumerate().map(tidy)).join("\"");
        let text = content.map(|line| tidy(line) + " \n").collect();
        let mut table = Self { text, separator, width: 0 };

        let is_odd = |line: &&str| line.matches('"').count() % 2 == 1;
        let is_open = |(record, _, rest): (StringRecord, _, &str)| {
            let breaks = record.as_slice().matches('\n').count();
            breaks > 0 && rest.lines().take(breaks + 1).filter(is_odd).count() % 2 == 1
        };
        // Where each line closes its own quotes, the records need not be read for this.
        if table.text.contains('"')
            && table.text.lines().any(|line| is_odd(&line))
            && let Some(row) = table.records().position(is_open)
        {
            return Err(table.error(row, OPEN_QUOTE));
        }
        let filled = |row: Vec<String>| row.iter().filter(|field| !field.is_empty()).count();
        let mut widths = Vec::from_iter(table.rows().take(SAMPLE_ROWS).map(filled));
        widths.sort_unstable();
        table.width = *widths.get(widths.len() / 2).ok_or(ReadError::Empty)?;
        Ok(table)
    }

    /// Those that hold anything, each with the number of its line and the text from there on.
    fn records(&self) -> impl Iterator<Item = (StringRecord, u64, &str)> {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.separator as u8);
        // Reading a string in rows of any length cannot fail.
        builder.from_reader(self.text.as_bytes()).into_records().flatten().filter_map(|record| {
            let start = record.position()?.clone();
            is_filled(record.as_slice())
                .then(|| (record, start.line(), &self.text[start.byte() as usize..]))
        })
    }

    /// The fields of each of those.
    pub fn rows(&self) -> impl Iterator<Item = Vec<String>> {
        self.records().map(|(record, ..)| {
            let mut fields = Vec::from_iter(record.iter().map(str::trim));
            // Spaces may be there to align, and so may tabs if the row is then still wide enough.
            let is_wide = || fields.iter().filter(|field| !field.is_empty()).count() >= self.width;
            if self.separator == ' ' || self.separator == '\t' && is_wide() {
                fields.retain(|field| !field.is_empty());
            }
            let is_remark = |&at: &usize| fields[at] == "#" || at > 1 && is_comment(fields[at]);
            let remark = (1..fields.len()).find(is_remark).filter(|_| self.separator == ' ');
            fields.truncate(remark.unwrap_or(fields.len()));
            // Two numbers are clear whatever stands between them, so a file may mix its separators.
            let parts = fields[0].split([',', ';', '\t', ' ']).filter(|part| !part.is_empty());
            if fields.len() == 1
                && !fields[0].contains('\n')
                && parts.clone().map_while(whole_number).count() > 1
            {
                fields = parts.collect();
            }
            // A comment may follow a number.
            let own = |field: &str| match field.split_once('#') {
                Some((id, _)) if id.ends_with(' ') && is_number(id.trim()) => id.trim().to_owned(),
                _ => field.to_owned(),
            };
            fields.into_iter().take(MOST_COLUMNS).map(own).collect()
        })
    }

    pub fn error(&self, row: usize, problem: &'static str) -> ReadError {
        let (_, number, rest) = self.records().nth(row).unwrap_or_default();
        let text = excerpt(rest.lines().next().unwrap_or_default());
        ReadError::Line { number: number as usize, text, problem }
    }
}
