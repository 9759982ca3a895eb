//! Which files the dynamic loader would take for a name, found without loading them. The order is that of ld.so(8).

use std::collections::{HashSet, VecDeque};
use std::ffi::{CStr, CString, OsStr};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use object::read::elf::{Dyn, FileHeader, ProgramHeader};
use object::{LittleEndian as LE, ReadRef, elf};

use super::loader::{self, SharedObject};
use super::{file, proc};

const MACHINE: elf::Machine = if cfg!(target_arch = "x86_64") { elf::EM_X86_64 } else { elf::EM_AARCH64 };

/// A shared library on disk.
pub struct SharedFile {
    pub path: CString,
    pub needs_executable_stack: bool,
    soname: Option<CString>,
    needed: Vec<CString>,
    /// Its own `DT_RPATH`, and then those of the files that led to it.
    rpath: Vec<PathBuf>,
    runpath: Option<Vec<PathBuf>>,
}

fn as_path(text: &CStr) -> &Path {
    OsStr::from_bytes(text.to_bytes()).as_ref()
}

impl SharedFile {
    /// `None` for what the loader would pass over or refuse.
    fn read(path: &Path) -> io::Result<Option<Self>> {
        let Some((file, _)) = crate::if_available(file::open_regular(path))? else { return Ok(None) };
        file::parse_in_parts(&file, |file| Self::parse(path, file))
    }

    fn parse<'a>(path: &Path, file: impl ReadRef<'a>) -> Option<Self> {
        let header = elf::FileHeader64::<LE>::parse(file).ok().filter(|it| it.e_machine(LE) == MACHINE)?;
        let segments = header.program_headers(LE, file).ok()?;
        let entries = segments.iter().find_map(|segment| segment.dynamic(LE, file).ok()?)?;
        let values = |tag| {
            let entries = entries.iter().take_while(|entry| entry.d_tag(LE) != elf::DT_NULL);
            entries.filter(move |entry| entry.d_tag(LE) == tag).map(|entry| entry.d_val(LE))
        };
        let of_kind = |kind| segments.iter().filter(move |segment| segment.p_type(LE) == kind);
        let address = values(elf::DT_STRTAB).next()?;
        let table = of_kind(elf::PT_LOAD).find_map(|segment| {
            let offset = address.checked_sub(segment.p_vaddr(LE)).filter(|&at| at < segment.p_filesz(LE))?;
            segment.p_offset(LE).checked_add(offset)
        })?;
        let table = file.read_bytes_at(table, values(elf::DT_STRSZ).next()?).ok()?;
        let strings =
            |tag| values(tag).filter_map(|at| CStr::from_bytes_until_nul(table.get(at as usize..)?).ok());
        let expand = |text: &[u8]| with_origin(text, path.parent().unwrap_or(path));
        let folders = |tag| {
            let list = strings(tag).next()?.to_bytes().split(|&byte| byte == b':');
            Some(
                list.map(|folder| Path::new(".").join(OsStr::from_bytes(&expand(folder))))
                    .collect::<Vec<_>>(),
            )
        };
        let runpath = folders(elf::DT_RUNPATH);
        let stack = of_kind(elf::PT_GNU_STACK).next_back().map(|stack| stack.p_flags(LE).contains(elf::PF_X));
        Some(Self {
            path: CString::new(path.as_os_str().as_bytes()).ok()?,
            needs_executable_stack: stack.unwrap_or(loader::STACK_IS_EXECUTABLE_BY_DEFAULT),
            soname: strings(elf::DT_SONAME).next().map(CStr::to_owned),
            needed: strings(elf::DT_NEEDED).flat_map(|name| CString::new(expand(name.to_bytes()))).collect(),
            rpath: folders(elf::DT_RPATH).filter(|_| runpath.is_none()).unwrap_or_default(),
            runpath,
        })
    }
}

fn with_origin(mut text: &[u8], origin: &Path) -> Vec<u8> {
    let mut expanded = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        let is_whole =
            |rest: &&[u8]| !rest.first().is_some_and(|&next| next.is_ascii_alphanumeric() || next == b'_');
        let after =
            text.strip_prefix(b"${ORIGIN}").or_else(|| text.strip_prefix(b"$ORIGIN").filter(is_whole));
        match after {
            Some(_) => expanded.extend(origin.as_os_str().as_bytes()),
            None => expanded.push(first),
        }
        text = after.unwrap_or(rest);
    }
    expanded
}

/// The folders that serve every object: those that the loader searches before its cache, and the system's.
fn common_folders() -> (Vec<PathBuf>, Vec<PathBuf>) {
    let mut folders =
        SharedObject::already_loaded(c"libc.so.6").map_or_else(Vec::new, |it| it.search_folders());
    let is_system = |folder: &&PathBuf| {
        ["/lib", "/usr/lib"].iter().any(|start| folder.as_os_str().as_bytes().starts_with(start.as_bytes()))
    };
    let system = folders.split_off(folders.len() - folders.iter().rev().take_while(is_system).count());
    (folders, system)
}

/// The paths that the loader's cache has for `name`. Offsets count from the magic.
///
/// ```text
/// magic | u32 entries | 24 bytes | entry...        entry: u32 flags | u32 name | u32 path | u32 | u64 capabilities
/// ```
fn cached<'a>(cache: &'a [u8], name: &'a CStr) -> impl Iterator<Item = PathBuf> {
    const MAGIC: &[u8] = b"glibc-ld.so.cache1.1";
    let cache =
        cache.windows(MAGIC.len()).position(|it| it == MAGIC).map_or(&[][..], |start| &cache[start..]);
    let word = |at: usize| Some(u32::from_le_bytes(*cache.get(at..)?.first_chunk()?) as usize);
    let text = move |at| cache.get(word(at)?..);
    let entries = (48..cache.len()).step_by(24).take(word(MAGIC.len()).unwrap_or(0));
    entries
        .filter(move |at| text(at + 4).is_some_and(|text| text.starts_with(name.to_bytes_with_nul())))
        .filter_map(move |at| Some(as_path(CStr::from_bytes_until_nul(text(at + 8)?).ok()?).into()))
}

/// The files that loading `names` together would add to the process, dependencies included, in the loader's order.
/// A name that leads to no file is left for the loader to report.
pub fn files_to_load(names: &[&CStr]) -> io::Result<Vec<SharedFile>> {
    let (early, system) = common_folders();
    let (mut files, mut seen, mut cache) = (Vec::<SharedFile>::new(), HashSet::new(), None);
    let mut wanted: VecDeque<(CString, Option<usize>)> =
        names.iter().map(|&name| (name.into(), None)).collect();
    while let Some((name, user)) = wanted.pop_front() {
        if !seen.insert(name.clone()) || SharedObject::already_loaded(&name).is_some() {
            continue;
        }
        let user = user.map(|index| &files[index]);
        let inherited = user.map_or(&[][..], |user| &user.rpath);
        let candidates = if name.to_bytes().contains(&b'/') {
            vec![as_path(&name).to_owned()]
        } else {
            let runpath = user.and_then(|user| user.runpath.as_ref());
            let first = inherited.iter().filter(|_| runpath.is_none()).chain(&early);
            let inside = |folder: &PathBuf| folder.join(as_path(&name));
            if cache.is_none() {
                cache = crate::if_available(std::fs::read("/etc/ld.so.cache"))?;
            }
            let cache: &[u8] = cache.as_deref().unwrap_or_default();
            (first.chain(runpath.into_iter().flatten()).map(inside))
                .chain(cached(cache, &name))
                .chain(system.iter().map(inside))
                .collect()
        };
        let found = candidates.iter().find_map(|path| SharedFile::read(path).transpose());
        let Some(mut file) = found.transpose()? else { continue };
        file.rpath.extend_from_slice(inherited);
        seen.extend(file.soname.take());
        wanted.extend(file.needed.drain(..).map(|name| (name, Some(files.len()))));
        files.push(file);
    }
    Ok(files)
}

/// What any caller can pass to `dlopen`, to get what `opener` would get for `name` by its run path and `$ORIGIN`.
pub fn as_opened_by(opener: &SharedObject, name: &CStr) -> CString {
    let text = name.to_bytes();
    let path = if text.contains(&b'/') {
        let file = || match opener.path() {
            path if path.is_empty() => {
                proc::program_behind_loader().unwrap_or_else(std::env::current_exe).ok()
            }
            path => Some(as_path(path).into()),
        };
        // In a program with more rights than its user, the loader restricts `$ORIGIN`.
        let may_expand = text.contains(&b'$') && super::is_environment_trusted();
        may_expand.then(|| Some(with_origin(text, file()?.parent()?))).flatten()
    } else if SharedObject::already_loaded(name).is_none() {
        let mut folders = opener.search_folders();
        for system in common_folders().1.iter().rev() {
            folders.pop_if(|folder| folder == system);
        }
        let mut paths = folders.iter().map(|folder| folder.join(as_path(name)));
        // Where the file cannot be read just now, the loader will say why.
        paths
            .find(|path| !matches!(SharedFile::read(path), Ok(None)))
            .map(|path| path.into_os_string().into_vec())
    } else {
        None
    };
    path.and_then(|path| CString::new(path).ok()).unwrap_or_else(|| name.into())
}

/// An emulator's C library is not in the machine's cache.
#[cfg(target_arch = "x86_64")]
#[test]
fn the_cache_leads_to_the_c_library_that_the_loader_took() {
    let (cache, libc) = (std::fs::read("/etc/ld.so.cache").unwrap(), c"libc.so.6");
    let loaded = as_path(SharedObject::already_loaded(libc).unwrap().path()).canonicalize().unwrap();
    assert!(cached(&cache, libc).any(|path| path.canonicalize().unwrap() == loaded));
    assert_eq!(cached(&cache, c"libc.s").count(), 0);
}
