//! Tells a changed result from output that varies by itself, such as a time, by what has varied among trusted runs.
//!
//! Lines with the same words and other numbers are rows of one table. A number that has varied is no longer compared, nor
//! the rest of its column if the lines have words. Neither is a table whose count of rows has varied.

use std::collections::{BTreeMap, BTreeSet};

const LONGEST_QUOTE: usize = 70;

/// A line's stream, and its words with an empty one for each number.
type Shape<'a> = (usize, Vec<&'a [u8]>);

struct Row<'a> {
    line: &'a [u8],
    numbers: Vec<&'a [u8]>,
}

#[derive(Default)]
pub struct Reference {
    first: Option<[Vec<u8>; 2]>,
    /// By the place of a table among those of the first run: its column, and its row unless all vary.
    loose_cells: BTreeSet<(usize, usize, Option<usize>)>,
    loose_tables: BTreeSet<usize>,
    /// For each stream, whether it has had lines that the first run had not.
    has_strays: [bool; 2],
}

enum Difference {
    Cell { table: usize, column: usize, row: usize, has_words: bool },
    Table(usize),
    Stray(usize),
}

fn tables(streams: &[Vec<u8>; 2]) -> BTreeMap<Shape<'_>, Vec<Row<'_>>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    let is_number = |word: &&[u8]| word.iter().any(u8::is_ascii_digit);
    for (stream, bytes) in streams.iter().enumerate() {
        for line in bytes.split(|&byte| byte == b'\n' || byte == b'\r') {
            let words =
                line.split(|byte| byte.is_ascii_whitespace() || b",;=\"".contains(byte)).filter(|it| !it.is_empty());
            let shape = words.clone().map(|word| if is_number(&word) { &[] } else { word }).collect();
            all.entry((stream, shape)).or_default().push(Row { line, numbers: words.filter(is_number).collect() });
        }
    }
    all
}

/// Each with the line that shows it.
fn differences<'a>(first: &'a [Vec<u8>; 2], later: &'a [Vec<u8>; 2]) -> Vec<(Difference, &'a [u8])> {
    if first == later {
        return Vec::new();
    }
    let (mut found, mut others) = (Vec::new(), tables(later));
    for (table, (shape, rows)) in tables(first).into_iter().enumerate() {
        let (other_rows, has_words) =
            (others.remove(&shape).unwrap_or_default(), shape.1.iter().any(|it| !it.is_empty()));
        if other_rows.len() != rows.len() {
            found.push((Difference::Table(table), rows[0].line));
            continue;
        }
        for (row, (own, other)) in rows.iter().zip(other_rows).enumerate() {
            let columns = (0..own.numbers.len()).filter(|&column| own.numbers[column] != other.numbers[column]);
            found.extend(columns.map(|column| (Difference::Cell { table, column, row, has_words }, other.line)));
        }
    }
    found.extend(others.into_iter().map(|((stream, _), rows)| (Difference::Stray(stream), rows[0].line)));
    found
}

impl Reference {
    pub fn learn(&mut self, streams: &[Vec<u8>; 2]) {
        for (difference, _) in differences(self.first.get_or_insert_with(|| streams.clone()), streams) {
            match difference {
                Difference::Cell { table, column, row, has_words } => {
                    self.loose_cells.insert((table, column, (!has_words).then_some(row)));
                }
                Difference::Table(table) => _ = self.loose_tables.insert(table),
                Difference::Stray(stream) => self.has_strays[stream] = true,
            }
        }
    }

    /// The start of a line at which a run differs in what has not varied so far.
    pub fn difference(&self, streams: &[Vec<u8>; 2]) -> Option<String> {
        let is_loose = |difference: &Difference| match *difference {
            Difference::Cell { table, column, row, .. } => {
                let is_loose = |row| self.loose_cells.contains(&(table, column, row));
                self.loose_tables.contains(&table) || is_loose(None) || is_loose(Some(row))
            }
            Difference::Table(table) => self.loose_tables.contains(&table),
            Difference::Stray(stream) => self.has_strays[stream],
        };
        let (_, line) = differences(self.first.as_ref()?, streams).into_iter().find(|(own, _)| !is_loose(own))?;
        Some(String::from_utf8_lossy(line).trim().chars().take(LONGEST_QUOTE).flat_map(char::escape_debug).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_has_varied_may_vary() {
        let streams = |text: &str| [text.as_bytes().to_vec(), Vec::new()];
        let first = "step 1 took 0.5 s, sum=17\nstep 2 took 0.5 s, sum=19\n0.25\n42\nbusy\nverified\n";
        let mut reference = Reference::default();
        reference.learn(&streams(first));
        reference.learn(&streams(
            &first.replace("1 took 0.5", "1 took  10.5").replace("0.25", "1.5").replace("busy", "busy\nbusy"),
        ));
        for (old, new, line) in [
            ("0.5", "0.1", None),
            ("0.25", "0.01", None),
            ("busy\n", "", None),
            ("19", "18", Some("step 2 took 0.5 s, sum=18")),
            ("19", "nan", Some("step 1 took 0.5 s, sum=17")),
            ("42", "-42", Some("-42")),
            ("verified", "wrong", Some("verified")),
        ] {
            assert_eq!(reference.difference(&streams(&first.replace(old, new))).as_deref(), line, "{new}");
        }
    }
}
