//! Finding the library that `-lNAME` means.

use std::env::consts::ARCH;
use std::ffi::{OsStr, OsString};
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

/// The shared library or archive called `name` in `folders`, the system's or GCC's. `:FILE` asks for an exact file name.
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
        let versioned = folders.iter().find_map(|folder| newest_version(folder, prefix.to_str()?));
        versioned.or_else(|| {
            let folder = compiler_folder()?;
            files.iter().map(|file| folder.join(file)).find(|path| path.is_file())
        })
    })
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
fn compiler_folder() -> Option<PathBuf> {
    let is_native = |triple: &DirEntry| {
        triple
            .file_name()
            .to_str()
            .is_some_and(|name| name.starts_with(ARCH) && name.contains("linux") && !name.contains("musl"))
    };
    let triples =
        ["/usr/lib/gcc", "/usr/lib64/gcc"].into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let versions = triples.filter(is_native).flat_map(|triple| triple.path().read_dir()).flatten().flatten();
    let numbered =
        versions.filter(|version| version.path().join("libgcc.a").is_file()).filter_map(|version| {
            let major: u32 = version.file_name().to_str()?.split('.').next()?.parse().ok()?;
            Some((major, version.path()))
        });
    numbered.max().map(|(_, path)| path)
}

fn newest_version(folder: &Path, prefix: &str) -> Option<PathBuf> {
    let versions = folder.read_dir().ok()?.flatten().filter_map(|entry| {
        let version: u32 = entry.file_name().to_str()?.strip_prefix(prefix)?.parse().ok()?;
        Some((version, entry.path()))
    });
    versions.max().map(|(_, path)| path)
}
