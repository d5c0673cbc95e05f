//! The cache sizes of this machine, which the IR does not carry even under `-march=native`.

use std::fs;

use crate::options::cache_size;

const CACHES: &str = "/sys/devices/system/cpu/cpu0/cache";

/// Options such as `--l2-size=1024K`, for each data cache that Linux describes.
pub fn cache_options() -> Vec<String> {
    let option = |index: usize| {
        let read = |name| fs::read_to_string(format!("{CACHES}/index{index}/{name}")).ok();
        Some((read("level")?, read("type")?, read("size").unwrap_or_default()))
    };
    (0..)
        .map_while(option)
        .filter(|(level, kind, size)| {
            matches!(level.trim(), "1" | "2" | "3") && kind.trim() != "Instruction" && cache_size(size.trim()).is_ok()
        })
        .map(|(level, _, size)| format!("--l{}-size={}", level.trim(), size.trim()))
        .collect()
}
