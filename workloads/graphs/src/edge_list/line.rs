//! The lines of an edge list, and their fields.

use std::borrow::Cow;

use super::ReadError;

/// The lines from which a file's layout is judged.
pub const SAMPLE_LINES: usize = 100;
/// How much of a line an error shows.
const SHOWN_CHARACTERS: usize = 60;

/// A line that is not blank, without its comment.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    number: usize,
    pub text: &'a str,
}

/// Lines end in LF, CRLF or CR. A comment starts at a `#` or `%` that starts a word.
pub fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let lines = text.lines().flat_map(|line| line.split('\r')).zip(1..);
    lines.filter_map(|(text, number)| {
        // Files that were joined have a byte order mark in the middle.
        let text = text.trim_start_matches('\u{feff}');
        let starts_word =
            |at: usize| text[..at].chars().next_back().is_none_or(char::is_whitespace);
        let comment = unquoted(text)
            .find(|&(at, character)| matches!(character, '#' | '%') && starts_word(at));
        let text = &text[..comment.map_or(text.len(), |(at, _)| at)];
        text.contains(|character| !separates(character)).then_some(Line { number, text })
    })
}

fn separates(character: char) -> bool {
    character.is_whitespace() || matches!(character, ',' | ';')
}

/// The characters that are not between double quotes, with their places.
fn unquoted(text: &str) -> impl Iterator<Item = (usize, char)> {
    let mut quoted = false;
    text.char_indices().filter(move |&(_, character)| {
        quoted ^= character == '"';
        !quoted
    })
}

/// Whether a field is a finite number.
pub fn is_number(field: &str) -> bool {
    field.parse().is_ok_and(f64::is_finite)
}

/// A whole number, which NumPy or pandas may have written as `1.0e+00` or `1.0`.
pub fn whole_number(field: &str) -> Option<i128> {
    field.parse().ok().or_else(|| {
        let exact = |number: &f64| number.fract() == 0.0 && number.abs() < 2.0_f64.powi(53);
        field.parse().ok().filter(exact).map(|number| number as i128)
    })
}

/// What stands between two fields: this character, or any white space.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Separator(Option<char>);

impl Separator {
    const SPACE: Self = Self(None);

    /// The first of tab, semicolon and comma that most lines have between their ids.
    fn of(sample: &[Line<'_>]) -> Self {
        let splits = |line: &Line<'_>, separator: Self| {
            let fields = line.fields(separator);
            // In `a b 0,5` the comma is a decimal one.
            let decimal = |[before, after]: &[Cow<'_, str>; 2]| {
                let last_word = before.rsplit_once(' ').map_or("", |(_, last)| last);
                is_number(last_word) && is_number(after)
            };
            fields.len() > 1 && !fields.first_chunk().is_some_and(decimal)
        };
        let mut candidates = ['\t', ';', ','].into_iter().map(|character| Self(Some(character)));
        let common = |&separator: &Self| {
            2 * sample.iter().filter(|line| splits(line, separator)).count() > sample.len()
        };
        candidates.find(common).unwrap_or(Self::SPACE)
    }
}

fn filled(fields: &[Cow<'_, str>]) -> usize {
    fields.iter().filter(|field| !field.is_empty()).count()
}

/// How a file's lines are laid out.
#[derive(Clone, Copy)]
pub struct Columns {
    pub separator: Separator,
    /// Which fields are the ids.
    pub ids: [usize; 2],
    /// How many fields a line usually fills.
    width: usize,
}

impl Columns {
    /// Those of `lines`, supposing that the ids come first.
    pub fn of(lines: &[Line<'_>]) -> Self {
        let sample = &lines[..lines.len().min(SAMPLE_LINES)];
        let separator = Separator::of(sample);
        let mut widths: Vec<usize> =
            sample.iter().map(|line| filled(&line.fields(separator))).collect();
        widths.sort_unstable();
        Self { separator, ids: [0, 1], width: widths.get(widths.len() / 2).copied().unwrap_or(0) }
    }
}

impl<'a> Line<'a> {
    pub fn error(&self, problem: &'static str) -> ReadError {
        let text = self.text.trim().chars().take(SHOWN_CHARACTERS).collect();
        ReadError::Line { number: self.number, text, problem }
    }

    /// Without quotes, and without the braces in which NetworkX puts an edge's attributes.
    pub fn fields(&self, separator: Separator) -> Vec<Cow<'a, str>> {
        let text = self
            .text
            .split(" {")
            .next()
            .filter(|_| self.text.trim_end().ends_with('}'))
            .unwrap_or(self.text);
        let is_separator =
            |character: char| separator.0.map_or(character.is_whitespace(), |own| own == character);
        let cuts = unquoted(text).filter(|&(_, character)| is_separator(character));
        let (mut fields, mut start) = (Vec::new(), 0);
        for (at, character) in cuts.chain([(text.len(), ' ')]) {
            let field = text[start..at].trim();
            start = at + character.len_utf8();
            match field.strip_prefix('"').and_then(|field| field.strip_suffix('"')) {
                Some(inner) if inner.contains('"') => {
                    fields.push(inner.replace("\"\"", "\"").into())
                }
                Some(inner) => fields.push(inner.into()),
                None if field.is_empty() && separator == Separator::SPACE => {}
                None => fields.push(field.into()),
            }
        }
        fields
    }

    /// The two ids.
    pub fn ends(
        &self,
        Columns { separator, ids, width }: Columns,
    ) -> Result<[Cow<'a, str>; 2], ReadError> {
        let mut fields = self.fields(separator);
        // Tabs may be there to align, unless the line is then a field short.
        if separator.0 == Some('\t') && ids == [0, 1] && filled(&fields) >= width {
            fields.retain(|field| !field.is_empty());
        }
        if ids == [0, 1]
            && (separator == Separator::SPACE || fields.len() == 1)
            && let Some(numbers) = self.leading_numbers()
        {
            return Ok(numbers.map(Cow::from));
        }
        let [a, b] = ids.map(|column| fields.get(column).filter(|field| !field.is_empty()));
        let (Some(a), Some(b)) = (a, b) else {
            return Err(self.error("does not have two ids; correct it, or start it with #"));
        };
        if [a, b].iter().any(|id| id.contains([char::REPLACEMENT_CHARACTER, '\0'])) {
            return Err(self.error("is not UTF-8 text; unpack the file, or save it as UTF-8"));
        }
        let words = fields.get(width..).unwrap_or_default().iter().any(|field| !is_number(field));
        if separator == Separator::SPACE && words {
            return Err(self.error("has more words than other lines; put a name with spaces in quotes, or start the line with #"));
        }
        Ok([a.clone(), b.clone()])
    }

    /// Two numbers are clear whatever stands between them, so a file may mix its separators.
    fn leading_numbers(&self) -> Option<[&'a str; 2]> {
        let text = self.text.trim();
        let (first, rest) = text.split_at(text.find(separates)?);
        let rest = rest.trim_start();
        let second =
            rest.strip_prefix([',', ';']).unwrap_or(rest).trim_start().split(separates).next()?;
        (whole_number(first).is_some() && whole_number(second).is_some()).then_some([first, second])
    }
}
