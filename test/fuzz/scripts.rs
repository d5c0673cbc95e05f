//! Edits exported scripts at random. Most edits are illegal, and must be refused; the others must keep the results.

use std::fs;
use std::path::Path;

use crate::random::Random;

/// What the heading and the comments of one script name.
struct Vocabulary {
    loops: Vec<String>,
    arrays: Vec<String>,
    sizes: Vec<String>,
    statements: Vec<String>,
}

/// Rewrites every file of a folder. An edit depends on the nest alone, so that it survives shrinking the batch.
pub fn edit_all(folder: &Path, salt: u64) {
    for entry in fs::read_dir(folder).expect("the export has made the folder") {
        let path = entry.expect("the folder is readable").path();
        let text = fs::read_to_string(&path).expect("a script is text");
        // Scripts for other strides follow the first in its file.
        let first = text.split("\nnest ").next().unwrap_or_default();
        fs::write(path, edited(first, salt)).expect("the folder is writable");
    }
}

fn edited(text: &str, salt: u64) -> String {
    let field = |key: &str| -> Vec<String> {
        let values = text.lines().filter_map(|line| line.strip_prefix(key));
        values.flat_map(|values| values.split(", ")).map(String::from).collect()
    };
    let count = text.lines().filter(|line| line.starts_with("# S")).count();
    let statements = (0..count).map(|at| format!("S{at}")).collect();
    let words = Vocabulary { loops: field("loops "), arrays: field("arrays "), sizes: field("sizes "), statements };
    let (Some((heading, body)), Some(fingerprint)) = (text.rsplit_once("\n\n"), field("fingerprint ").pop()) else {
        return text.into();
    };
    let random = &mut Random::new(salt ^ u64::from_str_radix(&fingerprint, 16).expect("a fingerprint is a number"));
    if body.starts_with("defer") {
        return format!("{heading}\n\ndefer {} above {}\n", random.between(2, 6), random.between(1, 5));
    }
    if words.loops.is_empty() {
        return text.into();
    }
    // Each instruction set has a version, and the widest comes first.
    let body = body.split("\notherwise").next().unwrap_or_default().trim_start_matches("otherwise\n");
    let mut lines: Vec<_> = body.lines().map(|line| line.trim().to_owned()).collect();
    lines.retain(|line| !line.starts_with("when") && !line.starts_with("keep"));
    let names_set = random.chance(50);
    lines.retain(|line| names_set || !line.starts_with("instructions"));
    let settings = lines.iter().take_while(|line| {
        let words = "budget vectors instructions privatize contract inline prune roll partials regular expand block";
        words.split(' ').any(|it| line.starts_with(it))
    });
    let settings = lines.drain(..settings.count()).collect::<Vec<_>>().join("\n");
    let version = |random: &mut Random| {
        let steps = if random.chance(40) { words.mutated(random, lines.clone()) } else { words.steps(random, 0) };
        format!("{settings}\n{}", steps.join("\n"))
    };
    match !words.sizes.is_empty() && random.chance(15) {
        true => format!(
            "{heading}\nwhen {}\n{}\notherwise\n{}\n",
            words.condition(random),
            version(random),
            version(random)
        ),
        false => format!("{heading}\n{}\n", version(random)),
    }
}

impl Vocabulary {
    /// The search's own steps, with one added, dropped or resized.
    fn mutated(&self, random: &mut Random, mut lines: Vec<String>) -> Vec<String> {
        let at = random.below(lines.len() + 1);
        match lines.get(at).filter(|line| !line.contains(['{', '}'])) {
            Some(_) if random.chance(25) => _ = lines.remove(at),
            Some(line) if line.contains(char::is_numeric) && random.chance(50) => {
                let mut resized = |word: &str| match word.trim_end_matches(',').parse::<i64>() {
                    Ok(old) => {
                        word.replace(&old.to_string(), &random.pick(&[1, 2, 3, 4, 8, old + 1, old * 2]).to_string())
                    }
                    Err(_) => word.into(),
                };
                lines[at] = line.split(' ').map(&mut resized).collect::<Vec<_>>().join(" ");
            }
            _ => lines.insert(at, self.step(random, &mut self.loops.clone(), 0)),
        }
        lines
    }

    fn steps(&self, random: &mut Random, depth: usize) -> Vec<String> {
        let mut left = self.loops.clone();
        (0..random.between(1, 4)).map(|_| self.step(random, &mut left, depth)).collect()
    }

    /// `left` has the loops that are probably still to place, mostly outermost first.
    fn step(&self, random: &mut Random, left: &mut Vec<String>, depth: usize) -> String {
        let any = random.pick(&self.loops);
        let at = if random.chance(50) { 0 } else { random.below(left.len().max(1)) };
        let next = left.get(at).cloned().unwrap_or_else(|| any.clone());
        let (statement, size) = (random.pick(&self.statements), random.pick(&[1, 2, 2, 3, 4, 4, 5, 8, 16]));
        let block = |random: &mut Random| match depth < 2 && random.chance(50) {
            true => format!(" {{\n{}\n}}", self.steps(random, depth + 1).join("\n")),
            false => String::new(),
        };
        let kind = random.below(20);
        if kind < 8 {
            left.retain(|own| *own != next);
        }
        match kind {
            0..3 => format!("permute {next}"),
            3..5 => format!("jam {next} {}", size.min(5)),
            5..7 => format!("vectorize {next} {}", random.pick(&[2, 4, 4, 6, 8, 16])),
            7 => {
                format!("parallel {next}{}", if random.chance(40) { format!(" pieces {size}") } else { String::new() })
            }
            8..11 => format!("tile {next} {size}"),
            11 => format!("fuse {next}, {}", if random.chance(70) { any } else { format!("{statement} at {size}") }),
            12 if random.chance(20) => format!("reverse {next}"),
            12 => format!("skew {next} by {}*{any}", random.between(-2, 2)),
            13 => format!("skew {next} by {} in {statement}", random.between(-3, 3)),
            14 => format!("distribute {}{}", if random.chance(70) { statement } else { next }, block(random)),
            15 | 16 => {
                let bound = random.pick(&[&self.sizes[..], &[any, "3".into(), "8".into()]].concat());
                let comparison = random.pick(&["<", "<=", "<", ">="]);
                format!("split {next} {comparison} {bound} - {}{}", random.below(3), block(random))
            }
            17 | 18 if !self.arrays.is_empty() => {
                format!("tile {next} {}\npack {}", size * 4, random.pick(&self.arrays))
            }
            _ if random.chance(50) => format!("tile {next} {size}, {any} 4\nwavefront {next}_tile, {any}_tile"),
            _ => format!("sweep {next} at ({next} + {}) / {size}", random.below(3)),
        }
    }

    fn condition(&self, random: &mut Random) -> String {
        let (first, second, mark) = (random.pick(&self.sizes), random.pick(&self.sizes), random.between(2, 20));
        random.pick(&[
            format!("{first} < {mark}"),
            format!("{first} % 2 == 0 or {second} > {mark}"),
            format!("volume({first}, {second} - 1) >= {}", mark * mark),
            format!("min({first}, 2*{second}) != {mark}"),
        ])
    }
}
