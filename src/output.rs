//! Writes an output file whole or not at all.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// What a new file gets before the umask, where a temporary one would be private.
const FILE_MODE: u32 = 0o666;

/// Writes to a file, or to standard output for `-`.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), String> {
    if path != Path::new("-") {
        return replace(path, bytes).map_err(|error| format!("cannot write {}: {error}", path.display()));
    }
    let mut stream = io::stdout();
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // A reader such as `head` has seen all that it wants.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(format!("cannot write the output: {error}")),
        _ => Ok(()),
    }
}

/// Adds a line of JSON for each item, in one write, so that several compilers may add to one file.
pub fn append_lines(path: &Path, items: impl IntoIterator<Item = impl serde::Serialize>) -> Result<(), String> {
    let lines: String =
        items.into_iter().filter_map(|item| serde_json::to_string(&item).ok()).map(|it| it + "\n").collect();
    append(path, &lines)
}

pub fn append(path: &Path, text: &str) -> Result<(), String> {
    let file = fs::OpenOptions::new().create(true).append(true).open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .map_err(|error| format!("cannot write {}: {error}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming would replace a device or a pipe itself.
    if path.exists() && !path.is_file() {
        return fs::write(path, bytes);
    }
    let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    let folder = path.parent().unwrap_or(&path);
    let temporary = tempfile::Builder::new().permissions(Permissions::from_mode(FILE_MODE)).tempfile_in(folder);
    // The error's own text would name the temporary file.
    let mut file = temporary.map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(&path)?;
    Ok(())
}
