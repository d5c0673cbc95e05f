//! Tells a changed result from output that varies by itself, such as a time, by what has varied among trusted runs.
//!
//! Lines with the same words and other numbers are rows of one table. A number that has varied is no longer compared, nor
//! the rest of its column if the lines have words. Neither is a table whose count of rows has varied. Rows whose
//! order has varied may come in any order. Times and rates that have a unit are never compared, since that may change too.

use std::collections::{BTreeMap, BTreeSet};

const LONGEST_QUOTE: usize = 70;
const TIME_PREFIXES: [&str; 9] = ["", "m", "u", "µ", "μ", "n", "milli", "micro", "nano"];
const SECONDS: [&str; 5] = ["s", "sec", "secs", "second", "seconds"];
const RATE_ENDINGS: [&str; 3] = ["/s", "/sec", "flops"];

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
    shuffled_tables: BTreeSet<usize>,
    /// For each stream, whether it has had lines that the first run had not.
    has_strays: [bool; 2],
}

enum Difference {
    Cell { table: usize, column: usize, row: usize, has_words: bool, is_shuffled: bool },
    Table(usize),
    Stray(usize),
}

fn is_number(word: &[u8]) -> bool {
    word.iter().any(u8::is_ascii_digit)
}

fn is_unit(word: &[u8]) -> bool {
    let word = String::from_utf8_lossy(word).to_lowercase();
    let word = word.trim_matches(|letter: char| letter.is_ascii_punctuation());
    SECONDS.iter().filter_map(|ending| word.strip_suffix(ending)).any(|prefix| TIME_PREFIXES.contains(&prefix))
        || RATE_ENDINGS.iter().any(|ending| word.ends_with(ending))
}

/// Without times and rates, such as `3 ms` and `1.5GB/s`.
fn words(line: &[u8]) -> Vec<&[u8]> {
    let all = line.split(|byte| byte.is_ascii_whitespace() || b",;=\"".contains(byte));
    let (mut all, mut kept) = (all.filter(|word| !word.is_empty()).peekable(), Vec::new());
    while let Some(word) = all.next() {
        let ending = word.iter().rposition(u8::is_ascii_digit).map(|last| &word[last + 1..]);
        let has_unit = ending.is_some_and(|ending| match ending {
            [] => all.next_if(|next| !is_number(next) && is_unit(next)).is_some(),
            _ => is_unit(ending),
        });
        kept.extend((!has_unit).then_some(word));
    }
    kept
}

fn sorted<'r, 'a>(rows: &'r [Row<'a>]) -> Vec<&'r [&'a [u8]]> {
    let mut numbers: Vec<_> = rows.iter().map(|row| &row.numbers[..]).collect();
    numbers.sort_unstable();
    numbers
}

fn tables(streams: &[Vec<u8>; 2]) -> BTreeMap<Shape<'_>, Vec<Row<'_>>> {
    let mut all = BTreeMap::<_, Vec<_>>::new();
    for (stream, bytes) in streams.iter().enumerate() {
        for line in bytes.split(|&byte| byte == b'\n' || byte == b'\r') {
            let mut words = words(line);
            let shape = words.iter().map(|&word| if is_number(word) { &[] } else { word }).collect();
            words.retain(|word| is_number(word));
            all.entry((stream, shape)).or_default().push(Row { line, numbers: words });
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
        let is_shuffled = sorted(&rows) == sorted(&other_rows);
        for (row, (own, other)) in rows.iter().zip(other_rows).enumerate() {
            let columns = (0..own.numbers.len()).filter(|&column| own.numbers[column] != other.numbers[column]);
            found.extend(
                columns.map(|column| (Difference::Cell { table, column, row, has_words, is_shuffled }, other.line)),
            );
        }
    }
    found.extend(others.into_iter().map(|((stream, _), rows)| (Difference::Stray(stream), rows[0].line)));
    found
}

impl Reference {
    pub fn learn(&mut self, streams: &[Vec<u8>; 2]) {
        for (difference, _) in differences(self.first.get_or_insert_with(|| streams.clone()), streams) {
            match difference {
                Difference::Cell { table, is_shuffled: true, .. } => _ = self.shuffled_tables.insert(table),
                Difference::Cell { table, column, row, has_words, .. } => {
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
            Difference::Cell { table, is_shuffled: true, .. } if self.shuffled_tables.contains(&table) => true,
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

    fn streams(text: &str) -> [Vec<u8>; 2] {
        [text.as_bytes().to_vec(), Vec::new()]
    }

    #[test]
    fn a_result_is_compared_beside_a_changing_unit_and_in_any_order_of_threads() {
        let mut reference = Reference::default();
        reference.learn(&streams("sum 17 in 3 ms (2 GB/s)\nthread 0 has 5\nthread 1 has 7\ndone in 0.01s"));
        reference.learn(&streams("sum 17 in 1.2 s (5 MB/s)\nthread 1 has 7\nthread 0 has 5\ndone in 0.01s"));
        let later = "sum 17 in 900 µs (7 GB/s)\nthread 1 has 7\nthread 0 has 5\ndone in 0.02s";
        assert_eq!(reference.difference(&streams(later)), None);
        for (old, new) in [("17", "18"), ("has 5", "has 6")] {
            assert!(reference.difference(&streams(&later.replace(old, new))).is_some(), "{new}");
        }
    }

    #[test]
    fn only_what_has_varied_may_vary() {
        let first = "step 1 took 0.5, sum=17\nstep 2 took 0.5, sum=19\n0.25\n42\nbusy\nverified\n";
        let mut reference = Reference::default();
        reference.learn(&streams(first));
        reference.learn(&streams(
            &first.replace("1 took 0.5", "1 took  10.5").replace("0.25", "1.5").replace("busy", "busy\nbusy"),
        ));
        for (old, new, line) in [
            ("0.5", "0.1", None),
            ("0.25", "0.01", None),
            ("busy\n", "", None),
            ("19", "18", Some("step 2 took 0.5, sum=18")),
            ("19", "nan", Some("step 1 took 0.5, sum=17")),
            ("42", "-42", Some("-42")),
            ("verified", "wrong", Some("verified")),
        ] {
            assert_eq!(reference.difference(&streams(&first.replace(old, new))).as_deref(), line, "{new}");
        }
    }
}
