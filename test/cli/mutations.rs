//! Imports randomly edited JSCoP files. Each is refused with a message, or keeps the program's results.
//!
//! `FUZZ_SEED` picks the edits, and `FUZZ_EDITS` says how many each region gets.

use std::env;

use serde_json::{Value, json};

use crate::jscop::Region;
use crate::random::Random;
use crate::support::text;

const DEFAULT_EDITS: u64 = 24;
const SECONDS_PER_IMPORT: u32 = 120;
const WORDS: [&str; 20] = [
    "i0",
    "i1",
    "p_0",
    "-",
    "+ 1",
    "*",
    "2",
    "40",
    "4294967296",
    "floor(",
    "/",
    "mod 3",
    ")",
    "[",
    "]",
    ",",
    ":",
    "\"",
    " or ",
    "exists e",
];

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| text.parse().unwrap_or_else(|_| panic!("{variable} is not a number")))
}

/// A change to one dimension of a time, in which `#n` stands for dimension `n`.
fn formula(random: &mut Random, own: usize, count: usize) -> String {
    let (other, size) = (random.below(count), random.between(2, 9));
    match random.below(9) {
        0 => format!("-#{own}"),
        1 => format!("#{own} + {} * #{other}", random.between(-2, 3)),
        2 | 3 => format!("floor((#{own} + {})/{size})", random.between(-3, 3)),
        4 => format!("#{own} mod {size}"),
        5 => format!("{size} * #{own} + p_0"),
        6 => format!("max(#{own}, {size})"),
        7 => format!("(#{other} < {size} ? #{own} : 0)"),
        _ => format!("#{other}"),
    }
}

/// Puts new dimensions into the times of all statements, and now and then shifts those of one.
fn reschedule(document: &mut Value, random: &mut Random) {
    let statements = document["statements"].as_array_mut().unwrap();
    let split = |statement: &Value| {
        let (head, time) = statement["schedule"].as_str().unwrap().rsplit_once("-> [").unwrap();
        (
            head.to_owned(),
            time.trim_end_matches([']', ' ', '}']).split(", ").map(|dim| format!("({dim})")).collect::<Vec<_>>(),
        )
    };
    let count = split(&statements[0]).1.len();
    let mut dims: Vec<_> = (0..count).map(|dim| format!("#{dim}")).collect();
    for _ in 0..random.between(1, 3) {
        let (own, place) = (random.below(count), random.below(dims.len() + 1));
        dims.insert(place, formula(random, own, count));
    }
    for statement in statements {
        let ((head, old), mut new) = (split(statement), dims.clone());
        new[random.below(dims.len())] += if random.chance(15) { " + 1" } else { "" };
        let time = (0..count).fold(new.join(", "), |time, dim| time.replace(&format!("#{dim}"), &old[dim]));
        statement["schedule"] = json!(format!("{head}-> [{time}] }}"));
    }
}

/// Moves the accesses to one array, or most of them, to a new array with another layout.
fn redirect(document: &mut Value, random: &mut Random) {
    let array = random.pick(document["arrays"].as_array().unwrap());
    let from = format!("-> {}[", array["name"].as_str().unwrap());
    let index = random.pick(&["#", "2 * #", "3999 - #", "# mod 41", "0", "# + 1"]);
    document["arrays"].as_array_mut().unwrap().push(json!({"name": "New", "sizes": ["4000"], "type": array["type"]}));
    let statements = document["statements"].as_array_mut().unwrap();
    for access in statements.iter_mut().flat_map(|statement| statement["accesses"].as_array_mut().unwrap()) {
        if let Some((head, cell)) = access["relation"].as_str().unwrap().split_once(&from).filter(|_| random.chance(93))
        {
            let cell = format!("({})", cell.trim_end_matches([']', ' ', '}']));
            access["relation"] = json!(format!("{head}-> New[{}] }}", index.replace('#', &cell)));
        }
    }
}

/// Inserts or deletes a few characters, mostly in the isl text.
fn damage(text: &mut String, random: &mut Random) {
    let starts: Vec<_> = text.match_indices("-> {").map(|(at, _)| at).collect();
    let at = (random.pick(&starts) + random.below(70)).min(text.len() - 3);
    match random.chance(60) {
        true => text.insert_str(at, random.pick(&WORDS)),
        false => text.replace_range(at..at + 1 + random.below(3), ""),
    }
}

fn edited(exported: &Value, random: &mut Random) -> String {
    let (mut document, kind) = (exported.clone(), random.below(10));
    if kind < 7 {
        reschedule(&mut document, random);
    }
    if (5..8).contains(&kind) {
        redirect(&mut document, random);
    }
    let mut text = format!("{document:#}");
    if kind >= 8 {
        damage(&mut text, random);
    }
    text
}

#[test]
fn an_edited_file_is_refused_or_keeps_the_results() {
    let (seed, edits) = (number("FUZZ_SEED", 1), number("FUZZ_EDITS", DEFAULT_EDITS));
    let (mut random, mut accepted, mut refused) = (Random::new(seed), 0, 0);
    for function in ["product", "stencil", "temporary", "scalar", "triangle"] {
        let region = Region::of(function);
        for _ in 0..edits {
            let (file, options) =
                (edited(&region.exported, &mut random), random.pick(&["", "--force", "--force --parallel"]));
            region.save(&file);
            let import = region
                .folder
                .shell(&format!("timeout {SECONDS_PER_IMPORT} {}", region.import(options)))
                .output()
                .unwrap();
            let message = text(&import.stderr);
            let case = format!("seed {seed}, {function}, options `{options}`: {}\n{message}\n{file}", import.status);
            if import.status.success() {
                assert_eq!(region.run().0, region.results, "{case}");
                accepted += 1;
            } else {
                let is_plain = import.status.code() == Some(1) && message.starts_with("polynest: error: edits/");
                // Only the search's own faults are the checker's to find: an illegal file has its own message.
                assert!(
                    is_plain && !message.contains("internal error") && !message.contains("checker refused"),
                    "{case}"
                );
                refused += 1;
            }
        }
    }
    assert!(accepted >= edits && refused >= edits, "{accepted} files were accepted, and {refused} refused");
}
