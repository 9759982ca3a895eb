//! The ELF header that `__ehdr_start` names, with the tables that it leads to.
//!
//! A library has one only if its code asks for it. It comes before the code, and as in a shared library, addresses
//! in it are measured from the header itself.

use std::mem::offset_of;
use std::ops::Range;

use object::elf::{self, Dyn64, FileHeader64, Machine, ProgramHeader64};
use object::{LittleEndian as LE, Pod};

/// Only its offsets are used.
#[repr(C)]
struct Headers {
    file: FileHeader64<LE>,
    segments: [ProgramHeader64<LE>; SEGMENTS],
    /// Only the terminator: a library needs nothing of the dynamic loader.
    dynamic: Dyn64<LE>,
    /// An `.eh_frame_hdr` with no search table.
    eh_frame_header: [u8; 8],
}

const SEGMENTS: usize = 5;
pub const SIZE: u64 = size_of::<Headers>() as u64;
pub const DYNAMIC: u64 = offset_of!(Headers, dynamic) as u64;
pub const EH_FRAME_HEADER: u64 = offset_of!(Headers, eh_frame_header) as u64;
const PROGRAM_HEADERS: u64 = offset_of!(Headers, segments) as u64;

/// Writes the headers at the start of `code`, which lies at `address`. The other arguments are addresses too.
#[cold]
pub fn write(code: &mut [u8], machine: Machine, address: u64, data: Range<u64>, eh_frame: u64) {
    let code_size = code.len() as u64;
    code[..SIZE as usize].fill(0);

    let file: &mut FileHeader64<LE> = at(code, 0);
    file.e_ident.magic = elf::ELFMAG;
    (file.e_ident.class, file.e_ident.data) = (elf::ELFCLASS64, elf::ELFDATA2LSB);
    file.e_ident.version = elf::EV_CURRENT;
    file.e_type.set(LE, elf::ET_DYN);
    file.e_machine.set(LE, machine);
    file.e_version.set(LE, 1);
    file.e_phoff.set(LE, PROGRAM_HEADERS);
    file.e_ehsize.set(LE, size_of::<FileHeader64<LE>>() as u16);
    file.e_phentsize.set(LE, size_of::<ProgramHeader64<LE>>() as u16);
    file.e_phnum.set(LE, SEGMENTS as u16);

    let data_kind = if data.is_empty() { elf::PT_NULL } else { elf::PT_LOAD };
    let segments = [
        (elf::PT_PHDR, elf::PF_R, PROGRAM_HEADERS, DYNAMIC - PROGRAM_HEADERS),
        (elf::PT_LOAD, elf::PF_R | elf::PF_X, 0, code_size),
        (data_kind, elf::PF_R | elf::PF_W, data.start.wrapping_sub(address), data.end - data.start),
        (elf::PT_DYNAMIC, elf::PF_R, DYNAMIC, EH_FRAME_HEADER - DYNAMIC),
        (elf::PT_GNU_EH_FRAME, elf::PF_R, EH_FRAME_HEADER, SIZE - EH_FRAME_HEADER),
    ];
    let headers: &mut [ProgramHeader64<LE>; SEGMENTS] = at(code, PROGRAM_HEADERS);
    for (header, (kind, flags, start, size)) in headers.iter_mut().zip(segments) {
        header.p_type.set(LE, kind);
        header.p_flags.set(LE, flags);
        for field in [&mut header.p_offset, &mut header.p_vaddr, &mut header.p_paddr] {
            field.set(LE, start);
        }
        header.p_filesz.set(LE, size);
        header.p_memsz.set(LE, size);
        header.p_align.set(LE, 1);
    }

    // Version 1; then the encodings: an offset from the field to the frames, no count and no table.
    let to_frames = (eh_frame - (address + EH_FRAME_HEADER + 4)) as u32;
    *at(code, EH_FRAME_HEADER) = [[1, 0x1b, 0xff, 0xff], to_frames.to_le_bytes()];
}

fn at<T: Pod>(code: &mut [u8], offset: u64) -> &mut T {
    object::from_bytes_mut(&mut code[offset as usize..]).expect("the headers were reserved").0
}
