//! Finding the library that `-lNAME` means.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

/// The shared library or archive called `name` in `folders` or the system's. `:FILE` asks for an exact file name.
///
/// The newest `libNAME.so.N` serves where the development package is not installed.
pub fn find_library(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    let with_suffix = |suffix: &str| OsString::from_iter(["lib".as_ref(), name, suffix.as_ref()]);
    let files = match name.to_str().and_then(|name| name.strip_prefix(':')) {
        Some(file) => vec![file.into()],
        None => vec![with_suffix(".so"), with_suffix(".a"), name.into()],
    };
    let folders: Vec<PathBuf> = folders.iter().cloned().chain(system_folders()).collect();
    let mut exact = folders.iter().flat_map(|folder| files.iter().map(|file| folder.join(file)));
    exact.find(|path| path.is_file()).or_else(|| {
        let prefix = with_suffix(".so.");
        folders.iter().find_map(|folder| newest_version(folder, prefix.to_str()?))
    })
}

fn system_folders() -> impl Iterator<Item = PathBuf> {
    let from_environment = ["LIBRARY_PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(std::env::var_os);
    let from_environment = from_environment.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
    let triple = format!("{}-linux-gnu", std::env::consts::ARCH);
    let standard = ["/usr/local", "/usr", "/"]
        .map(Path::new)
        .map(|prefix| [prefix.join("lib").join(&triple), prefix.join("lib64"), prefix.join("lib")]);
    from_environment.filter(|folder| !folder.as_os_str().is_empty()).chain(standard.into_iter().flatten())
}

fn newest_version(folder: &Path, prefix: &str) -> Option<PathBuf> {
    let versions = folder.read_dir().ok()?.flatten().filter_map(|entry| {
        let version: u32 = entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?;
        Some((version, entry.path()))
    });
    versions.max().map(|(_, path)| path)
}
