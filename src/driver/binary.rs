//! What an ELF file says about itself, which is quicker to read than to ask of a process.

use std::fs::File;
use std::path::Path;

use elf::ElfStream;
use elf::abi::DT_NEEDED;
use elf::endian::AnyEndian;

fn open(path: &Path) -> Option<ElfStream<AnyEndian, File>> {
    ElfStream::open_stream(File::open(path).ok()?).ok()
}

/// The shared libraries that a program loads. Nothing for a script.
pub fn needed_libraries(path: &Path) -> Option<Vec<String>> {
    let mut file = open(path)?;
    let Some(entries) = file.dynamic().ok()? else { return Some(Vec::new()) };
    let offsets: Vec<u64> =
        entries.iter().filter(|entry| entry.d_tag == DT_NEEDED).map(|entry| entry.d_val()).collect();
    let header = *file.section_header_by_name(".dynstr").ok()??;
    let names = file.section_data_as_strtab(&header).ok()?;
    offsets.into_iter().map(|offset| Some(names.get(offset.try_into().ok()?).ok()?.to_owned())).collect()
}

/// The linker's hash of the file, which survives copying and stripping.
pub fn build_id(path: &Path) -> Option<Vec<u8>> {
    let mut file = open(path)?;
    let header = *file.section_header_by_name(".note.gnu.build-id").ok()??;
    Some(file.section_data(&header).ok()?.0.to_vec())
}
