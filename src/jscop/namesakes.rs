//! Notices an export that replaces the file of a function with the same name in another source file.

use std::path::Path;

use serde_json::Value;

/// Only debug information gives a file its `location`.
fn source_of(text: &str) -> Option<String> {
    let document: Value = serde_json::from_str(text).ok()?;
    Some(document["location"].as_str()?.rsplit_once(':')?.0.trim_start_matches("./").to_owned())
}

/// Before `text` is written to `path`.
pub fn warn_of_namesake(path: &Path, text: &str) {
    let old = path.is_file().then(|| source_of(&std::fs::read_to_string(path).ok()?)).flatten();
    if let Some((old, new)) = old.zip(source_of(text)).filter(|(old, new)| old != new) {
        let path = path.display();
        eprintln!(
            "polynest: warning: {path} was for {old}, and is now for {new}; give each source file its own folder"
        );
    }
}
