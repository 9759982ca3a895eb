//! Splitting a bitcode file into its modules, since LLVM's C interface reads only files that hold one.
//!
//! ```text
//! file:   magic, then blocks: (identification, module)..., string table, symbol table, and so again
//! block:  u32: 2 bits, 1 | 8 bits, its kind | ...      u32: its length in words      the words
//! ```

const MAGIC: &[u8] = b"BC\xc0\xde";
const WRAPPER_MAGIC: u32 = 0x0b17_c0de;

const MODULE: u32 = 8;
const IDENTIFICATION: u32 = 13;
const STRING_TABLE: u32 = 23;

/// The parts of a file that holds one module alone.
pub type Pieces<'a> = [&'a [u8]; 4];

/// `None` unless the file has several modules. Damage is left for LLVM to name.
pub fn split(file: &[u8]) -> Option<Vec<Pieces<'_>>> {
    let mut rest = unwrapped(file)?.strip_prefix(MAGIC)?;
    let (mut modules, mut identification, mut with_strings) = (Vec::<Pieces<'_>>::new(), &[][..], 0);
    // An archiver may have padded the end.
    while rest.len() > 8 && word(rest, 0)? != 0 {
        if let Some(blocks) = rest.strip_prefix(MAGIC) {
            rest = blocks;
            continue;
        }
        let (header, words) = (word(rest, 0).filter(|header| header & 3 == 1)?, word(rest, 1)?);
        let block;
        (block, rest) = rest.split_at_checked(8 + 4 * words as usize)?;
        match header >> 2 & 0xff {
            IDENTIFICATION => identification = block,
            MODULE => modules.push([MAGIC, std::mem::take(&mut identification), block, &[]]),
            STRING_TABLE => {
                modules[with_strings..].iter_mut().for_each(|[.., strings]| *strings = block);
                with_strings = modules.len();
            }
            _ => {}
        }
    }
    (modules.len() > 1).then_some(modules)
}

/// Merging drops a `linkonce` definition that nothing so far refers to, but keeps a weak one, which gives the same
/// symbol. `text` is as LLVM prints it, since only that shows aliases to every LLVM. `None` means that it has none.
pub fn with_linkonce_as_weak(text: &str) -> Option<String> {
    let changed = |line: &str| {
        let linkage = match line.as_bytes() {
            // A name has its quotes escaped.
            [b'@', b'"', ..] => line[2..].split_once("\" = ")?.1,
            [b'@', ..] => line.split_once(" = ")?.1,
            _ => line.strip_prefix("define ")?,
        };
        Some([&line[..line.len() - linkage.len()], "weak", linkage.strip_prefix("linkonce")?].concat())
    };
    let lines = text.split_inclusive('\n').map(|line| changed(line).unwrap_or_else(|| line.into()));
    Some(lines.collect::<String>()).filter(|new| new.len() != text.len())
}

fn unwrapped(file: &[u8]) -> Option<&[u8]> {
    if word(file, 0)? != WRAPPER_MAGIC {
        return Some(file);
    }
    file.get(word(file, 2)? as usize..)?.get(..word(file, 3)? as usize)
}

fn word(bytes: &[u8], index: usize) -> Option<u32> {
    bytes.as_chunks().0.get(index).copied().map(u32::from_le_bytes)
}
