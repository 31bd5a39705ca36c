//! A population's table of parameters, and that of its measures.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use perennial_cardiac::{Beat, Population};
use perennial_formats::{is_comment, is_filled};

const MAX_MEMBERS: usize = 10_000_000;
/// The titles that pandas and R give the column of the rows' numbers.
const ROW_NUMBERS: [&str; 2] = ["", "Unnamed: 0"];

pub fn read(path: &Path) -> Result<Population> {
    let text = perennial_formats::read_text(path).map_err(anyhow::Error::from);
    text.and_then(|text| parse(&as_csv(&text)))
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The same lines without comments. `numpy.savetxt` writes its header as the last of those, and by default
/// parts fields with spaces.
fn as_csv(text: &str) -> String {
    let mut lines = Vec::from_iter(perennial_formats::lines(text));
    let first = lines.iter().position(|line| !is_comment(line) && !line.trim().is_empty());
    let is_number = |field: &str| field.is_empty() || field.parse::<f64>().is_ok();
    if let Some(first @ 1..) =
        first.filter(|&first| lines[first].split([',', ';', '\t', ' ']).all(is_number))
    {
        lines[first - 1] = lines[first - 1].trim_start_matches(['#', '%', ' ']);
    }
    let is_separated =
        lines.iter().any(|line| !is_comment(line) && line.contains([',', ';', '\t', '"']));
    let tidy = |line: &str| match line {
        // `csv` would give a row the number of an empty line before it.
        _ if is_comment(line) || line.trim().is_empty() => " ".to_owned(),
        _ if is_separated => line.to_owned(),
        _ => Vec::from_iter(line.split_whitespace()).join("\t"),
    };
    Vec::from_iter(lines.into_iter().map(tidy)).join("\n")
}

fn parse(text: &str) -> Result<Population> {
    let header = perennial_formats::lines(text)
        .find(|line| is_filled(line))
        .context("it is empty; give it a header and a row for each member")?;
    // With one column nothing is separated, and so a comma is a decimal one.
    let separator = [b'\t', b';', b',']
        .into_iter()
        .find(|&mark| header.contains(char::from(mark)))
        .unwrap_or(b';');
    let mut reader = csv::ReaderBuilder::new();
    reader.delimiter(separator).has_headers(false).flexible(true).trim(csv::Trim::All);
    let mut rows = reader
        .from_reader(text.as_bytes())
        .into_records()
        .filter(|row| !row.as_ref().is_ok_and(|row| row.as_slice().is_empty()));
    let mut titles = Vec::from_iter(
        rows.next()
            .context("it has no header; name a variable over each column")??
            .iter()
            .map(str::to_owned),
    );
    while titles.pop_if(|title| title.is_empty()).is_some() {}
    ensure!(
        !titles.iter().any(|title| title.replace(',', ".").parse::<f64>().is_ok()),
        "its first row holds numbers; put a header above it that names a variable for each column"
    );
    let skipped = usize::from(titles.len() > 1 && ROW_NUMBERS.contains(&&*titles[0]));

    let mut columns =
        Vec::from_iter(titles[skipped..].iter().map(|title| (title.clone(), Vec::new())));
    for (row, member) in rows.zip(0..) {
        let row = row?;
        let line = row.position().map_or(0, csv::Position::line);
        ensure!(member < MAX_MEMBERS, "it has over {MAX_MEMBERS} members; run it in parts");
        ensure!(
            row.iter().skip(titles.len()).all(str::is_empty),
            "line {line} has more fields than the header; correct it"
        );
        for ((title, values), at) in columns.iter_mut().zip(skipped..) {
            let field = row.get(at).unwrap_or_default();
            let number = match field.split_once(',') {
                // As in 1,000 or 2,500.
                Some((whole, fraction))
                    if separator == b','
                        || fraction.len() == 3
                            && !whole.trim_start_matches(['-', '0']).is_empty()
                            && !header.contains(';') =>
                {
                    None
                }
                _ => field.replace(',', ".").parse().ok().filter(|number: &f64| number.is_finite()),
            };
            values.push(number.ok_or_else(|| {
                anyhow!("line {line} has {:?} under {title:?}; give it a finite number, with a decimal point", perennial_formats::excerpt(field))
            })?);
        }
    }
    ensure!(
        columns.iter().all(|(_, values)| !values.is_empty()),
        "it has only a header; add a row for each member"
    );
    Ok(Population { columns })
}

/// Each member's number, parameters and measures.
pub fn write(target: impl Write, population: &Population, beats: &[Beat]) -> Result<()> {
    let mut writer = csv::Writer::from_writer(target);
    let names = population.columns.iter().map(|(name, _)| &**name);
    writer.write_record(["member"].into_iter().chain(names).chain([
        "rest_mv",
        "peak_mv",
        "apd90_ms",
        "apd90_reason",
    ]))?;
    for (member, beat) in beats.iter().enumerate() {
        let numbers = population
            .columns
            .iter()
            .map(|(_, values)| values[member])
            .chain([beat.rest, beat.peak]);
        let apd90 = beat.apd90.map_or_else(
            |reason| [String::new(), reason.to_string()],
            |apd90| [format!("{apd90:?}"), String::new()],
        );
        writer.write_record(
            [member.to_string()]
                .into_iter()
                .chain(numbers.map(|number| format!("{number:?}")))
                .chain(apd90),
        )?;
    }
    Ok(writer.flush()?)
}
