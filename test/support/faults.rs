//! Recognizes the pass's own faults, which leave a nest as it was and so would pass any comparison of results.

/// A panic, or the checker's refusal of a schedule that the search proposed.
const SIGNS: [&str; 3] = ["internal error", "the checker refused", "panicked at"];

/// Fails with the first line of a compiler's messages that admits a fault.
pub fn check(messages: &str) -> Result<(), String> {
    match messages.lines().find(|line| SIGNS.iter().any(|sign| line.contains(sign))) {
        Some(line) => Err(format!("the pass fails: {}", line.split_once("remark: ").map_or(line, |(_, text)| text))),
        None => Ok(()),
    }
}
