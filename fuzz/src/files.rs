//! Fuzzed bytes as files, for what reads only from a path.

use std::path::PathBuf;

use object::read::archive::ArchiveFile;
use tempfile::TempDir;

/// A folder that a thin archive's members cannot lead out of.
pub struct Folder(TempDir);

impl Default for Folder {
    fn default() -> Self {
        Self(TempDir::new().unwrap())
    }
}

impl Folder {
    /// `None` for a thin archive that could name a file elsewhere.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Option<PathBuf> {
        let path = self.0.path().join(name);
        (!is_thin(bytes) || stays_in_folder(bytes)).then(|| std::fs::write(&path, bytes).unwrap())?;
        Some(path)
    }
}

pub fn is_thin(bytes: &[u8]) -> bool {
    bytes.starts_with(b"!<thin>\n")
}

/// The index may point at a member's header anywhere, so those are checked too.
fn stays_in_folder(bytes: &[u8]) -> bool {
    let Ok(archive) = ArchiveFile::parse(bytes) else { return true };
    let symbols = archive.symbols().into_iter().flatten().flatten().map_while(Result::ok);
    let indexed = symbols.filter_map(|symbol| archive.member(symbol.offset()).ok());
    indexed.chain(archive.members().map_while(Result::ok)).all(|member| !member.name().contains(&b'/'))
}
