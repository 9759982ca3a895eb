//! Finding the library that `-lNAME` means.

use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};

use jitcore_platform::if_available;

/// The shared library or archive called `name` in `folders`, the system's or GCC's. `:FILE` asks for an exact file name.
///
/// The newest `libNAME.so.N` serves where the development package is not installed. While the process has no
/// descriptor to list a folder with, no such library is found.
pub fn find_library(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    try_find_library(name, folders).ok()?
}

/// A folder that cannot be listed just now is an error, since a later one could have a different library.
pub fn try_find_library(name: &OsStr, folders: &[PathBuf]) -> io::Result<Option<PathBuf>> {
    let with_suffix = |suffix: &str| OsString::from_iter(["lib".as_ref(), name, suffix.as_ref()]);
    let files = match name.to_str().and_then(|name| name.strip_prefix(':')) {
        Some(file) => vec![file.into()],
        None => vec![with_suffix(".so"), with_suffix(".a"), name.into()],
    };
    let folders: Vec<PathBuf> = folders.iter().cloned().chain(system_folders()).collect();
    let exact = |folder: &PathBuf| files.iter().map(|file| folder.join(file)).find(|path| path.is_file());
    if let Some(path) = folders.iter().find_map(exact) {
        return Ok(Some(path));
    }
    let prefix = with_suffix(".so.");
    for folder in &folders {
        let numbered = entries(folder)?.into_iter().filter_map(|entry| {
            let version: u32 = entry.file_name().to_str()?.strip_prefix(prefix.to_str()?)?.parse().ok()?;
            Some((version, entry.path()))
        });
        if let Some((_, newest)) = numbered.max() {
            return Ok(Some(newest));
        }
    }
    Ok(compiler_folder()?.as_ref().and_then(exact))
}

fn entries(folder: &Path) -> io::Result<Vec<DirEntry>> {
    Ok(if_available(folder.read_dir().and_then(Iterator::collect))?.unwrap_or_default())
}

fn system_folders() -> impl Iterator<Item = PathBuf> {
    let from_environment = ["LIBRARY_PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(std::env::var_os);
    let from_environment = from_environment.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>());
    let triple = format!("{ARCH}-linux-gnu");
    let standard = ["/usr/local", "/usr", "/"]
        .map(Path::new)
        .map(|prefix| [prefix.join("lib").join(&triple), prefix.join("lib64"), prefix.join("lib")]);
    from_environment.filter(|folder| !folder.as_os_str().is_empty()).chain(standard.into_iter().flatten())
}

/// Where the newest GCC keeps `libgcc.a`, `libgcov.a` and their kin.
fn compiler_folder() -> io::Result<Option<PathBuf>> {
    let is_native = |triple: &DirEntry| {
        triple
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with(ARCH) && name.contains("linux") && !name.contains("musl"))
    };
    let mut versions = Vec::new();
    for root in ["/usr/lib/gcc", "/usr/lib64/gcc"] {
        for triple in entries(root.as_ref())?.into_iter().filter(is_native) {
            versions.extend(entries(&triple.path())?);
        }
    }
    let numbered =
        versions.iter().filter(|version| version.path().join("libgcc.a").is_file()).filter_map(|version| {
            let major: u32 = version.file_name().to_str()?.split('.').next()?.parse().ok()?;
            Some((major, version.path()))
        });
    Ok(numbered.max().map(|(_, path)| path))
}
