//! A text as rows of fields.

use std::borrow::Cow;

use perennial_formats::{excerpt, lines};

use crate::ReadError;
use crate::ids::whole_number;

/// The rows from which a file's layout is judged.
pub const SAMPLE_ROWS: usize = 100;

/// Whether a text starts with what a spreadsheet writes for a formula that failed.
fn is_failed_formula(text: &str) -> bool {
    let errors = ["#N/A", "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#SPILL!", "#VALUE!"];
    text.starts_with('#') && errors.iter().any(|error| text.starts_with(error))
}

pub fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with(['#', '%']) && !is_failed_formula(line.trim_start())
}

/// Whether a field is a finite number, with a decimal point or comma.
pub fn is_number(field: &str) -> bool {
    field.parse().or_else(|_| field.replacen(',', ".", 1).parse()).is_ok_and(f64::is_finite)
}

/// The same lines as a file has, in the form that `csv` reads.
pub struct Table {
    text: String,
    pub separator: char,
}

pub struct Row<'a> {
    record: csv::StringRecord,
    table: &'a Table,
}

impl Table {
    pub fn new(file: &str, has_comments: bool) -> Self {
        // NetworkX puts an edge's attributes in braces.
        let content = lines(file).map(|line| match line.split_once(" {") {
            _ if has_comments && is_comment(line) => "",
            Some((edge, _)) if line.trim_end().ends_with('}') => edge,
            _ => line,
        });
        let sample = Vec::from_iter(
            content.clone().filter(|line| !line.trim().is_empty()).take(SAMPLE_ROWS),
        );
        let is_common = |&separator: &char| {
            // In `a b 0,5` the comma is a decimal one.
            let separates = |line: &str| {
                let words = Vec::from_iter(line.split_whitespace());
                let is_decimal =
                    words.len() > 2 && is_number(words[words.len() - 1]) && separator == ',';
                line.split('"')
                    .step_by(2)
                    .map(|part| part.matches(separator).count())
                    .sum::<usize>()
                    > is_decimal.into()
            };
            2 * sample.iter().filter(|line| separates(line)).count() > sample.len()
        };
        let separator = ['\t', ';', ','].into_iter().find(is_common).unwrap_or(' ');

        let mut text = String::with_capacity(file.len() + 1);
        for line in content {
            // `csv` splits at one byte, and sees a quote only at the very start of a field.
            for (index, part) in line.split('"').enumerate() {
                text.extend((index > 0).then_some('"'));
                match part.trim_end_matches(' ') {
                    _ if index % 2 == 1 => text.push_str(part),
                    _ if separator == ' ' => text.extend(
                        part.chars()
                            .map(|letter| if letter.is_whitespace() { ' ' } else { letter }),
                    ),
                    trimmed => text.push_str(trimmed),
                }
            }
            text.push('\n');
        }
        Self { text, separator }
    }

    /// Those that hold anything.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        let mut builder = csv::ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(self.separator as u8);
        // Reading a string in rows of any length cannot fail.
        let records =
            builder.from_reader(self.text.as_bytes()).into_records().map_while(Result::ok);
        let is_filled = |record: &csv::StringRecord| {
            record
                .as_slice()
                .contains(|letter: char| !letter.is_whitespace() && !",;".contains(letter))
        };
        records.filter(is_filled).map(|record| Row { record, table: self })
    }
}

impl Row<'_> {
    /// The text before it, and from its start on.
    fn split(&self) -> (&str, &str) {
        let text = &self.table.text;
        let rest = text[self.record.position().map_or(0, |start| start.byte() as usize)..]
            .trim_start_matches('\n');
        text.split_at(text.len() - rest.len())
    }

    pub fn error(&self, problem: &'static str) -> ReadError {
        let (before, rest) = self.split();
        let text = excerpt(rest.lines().next().unwrap_or_default());
        ReadError::Line { number: before.matches('\n').count() + 1, text, problem }
    }

    /// Spaces may be there to align, and so may tabs if the row then still has `width` fields.
    pub fn fields(&self, width: usize) -> Vec<&str> {
        let mut fields = Vec::from_iter(self.record.iter().map(str::trim));
        let filled = fields.iter().filter(|field| !field.is_empty()).count();
        if self.table.separator == ' ' || self.table.separator == '\t' && filled >= width {
            fields.retain(|field| !field.is_empty());
        }
        // A comment may follow an edge.
        if self.table.separator == ' ' {
            let comment = fields
                .iter()
                .enumerate()
                .position(|(at, &field)| field == "#" && at > 0 || at > 1 && is_comment(field));
            fields.truncate(comment.unwrap_or(fields.len()));
        }
        // Two numbers are clear whatever stands between them, so a file may mix its separators.
        if let [only] = fields[..] {
            let parts =
                Vec::from_iter(only.split([',', ';', '\t', ' ']).filter(|part| !part.is_empty()));
            if parts.len() > 1 && parts[..2].iter().all(|part| whole_number(part).is_some()) {
                return parts;
            }
        }
        fields
    }

    /// The two ids.
    pub fn ends(&self, width: usize, columns: [usize; 2]) -> Result<[Cow<'_, str>; 2], ReadError> {
        let fields = self.fields(width);
        let breaks = self.record.as_slice().matches('\n').count();
        let quotes = || {
            self.split()
                .1
                .lines()
                .take(breaks + 1)
                .map(|line| line.matches('"').count())
                .sum::<usize>()
        };
        let [a, b] = columns.map(|column| fields.get(column).copied().unwrap_or_default());
        let problem = if breaks > 0 && (quotes() % 2 == 1 || a.contains('\n') || b.contains('\n')) {
            "opens a quote that runs on into the next line; close it"
        } else if [a, b].iter().any(|id| id.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
            "is not UTF-8 text; unpack the file, or save it as UTF-8"
        } else if is_failed_formula(a) || is_failed_formula(b) {
            "has a spreadsheet's error for an id; correct it, or delete it"
        } else if a.is_empty() || b.is_empty() {
            "does not have two ids; correct it, or start it with #"
        } else {
            return Ok([a, b].map(|id| match id.split_once(" #") {
                Some((number, _)) if is_number(number.trim()) => number.trim().into(),
                _ => crate::ids::composed(id),
            }));
        };
        Err(self.error(problem))
    }
}
