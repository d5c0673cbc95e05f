//! What the files that CMake has generated say about the link that follows a compilation.

use std::fs;
use std::path::Path;

use super::tool::file_name;

/// Whether CMake has asked for this compilation, and will link without this program. That is so where polynest is only
/// the compiler's launcher.
pub fn links_plainly(words: &[String]) -> bool {
    let links = link_commands(words).unwrap_or_default();
    let is_ours = |word: &str| file_name(word.trim_matches('"')) == "polynest" || word.contains("--load-pass-plugin");
    !links.is_empty() && !links.iter().flat_map(|link| link.split_whitespace()).any(is_ours)
}

/// Make has a file for each target, and Ninja one for all. Archives need no linker.
fn link_commands(words: &[String]) -> Option<Vec<String>> {
    let object = Path::new(&words.windows(2).rfind(|pair| pair[0] == "-o")?[1]);
    let target = object.ancestors().find(|folder| folder.parent().is_some_and(|it| it.ends_with("CMakeFiles")))?;
    let lines_with = |path: &Path, part: &str| {
        Some(fs::read_to_string(path).ok()?.lines().filter(|line| line.contains(part)).map(Into::into).collect())
    };
    lines_with(&target.join("link.txt"), " -o ")
        .or_else(|| lines_with(Path::new("CMakeFiles/rules.ninja"), " -o $TARGET_FILE"))
}
