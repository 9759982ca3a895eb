//! perf's jitdump format, which has a time and the bytes for each function, so addresses may be reused.
//!
//! ```text
//! file:   u32 magic | u32 version | u32 40 | u32 machine | u32 0 | u32 pid | u64 time | u64 flags | records
//! record: u32 kind | u32 size | u64 time | body
//! load:   u32 pid | u32 tid | u64 address, twice | u64 size | u64 serial | name, NUL | code
//! lines:  u64 address | u64 count | each: u64 address | u32 line | u32 0 | file, NUL
//! ```

use std::io;

use jitcore_link::arch::{Arch, Host};
use jitcore_platform::profile::{self, MarkedFile};

use super::Function;

const MAGIC: u32 = 0x4a69_5444;
const LOAD: u32 = 0;
const LINES: u32 = 2;

pub struct Dump {
    file: MarkedFile,
    loads: u64,
}

impl Dump {
    pub fn create() -> io::Result<Self> {
        let process = std::process::id();
        let file = MarkedFile::create(&format!("jit-{process}.dump"))?;
        let words = [MAGIC, 1, 40, Host::MACHINE.0.into(), 0, process].map(u32::to_le_bytes);
        file.append(&[words.as_flattened(), &profile::now().to_le_bytes(), &[0; 8]].concat())?;
        Ok(Self { file, loads: 0 })
    }

    /// # Safety
    /// The functions' code can be read.
    pub unsafe fn add(&mut self, functions: &[Function]) -> io::Result<()> {
        let (mut records, time) = (Vec::new(), profile::now());
        let mut record = |kind: u32, pieces: &[&[u8]]| {
            let size = 16 + pieces.iter().map(|piece| piece.len()).sum::<usize>() as u32;
            records.extend([kind, size].map(u32::to_le_bytes).as_flattened());
            records.extend(time.to_le_bytes());
            pieces.iter().for_each(|piece| records.extend_from_slice(piece));
        };
        let thread = [std::process::id(), profile::thread_number()].map(u32::to_le_bytes);
        for Function { name, code, source_file, lines } in functions {
            if let Some(&(_, last_line)) = lines.last() {
                // perf ends the table at its last row.
                let rows =
                    lines.iter().copied().chain([(code.end, last_line)]).flat_map(|(address, line)| {
                        [
                            &address.to_le_bytes()[..],
                            &u64::from(line).to_le_bytes(),
                            source_file.as_bytes(),
                            &[0],
                        ]
                        .concat()
                    });
                let fields = [code.start, lines.len() as u64 + 1].map(u64::to_le_bytes);
                record(LINES, &[fields.as_flattened(), &rows.collect::<Vec<_>>()]);
            }
            self.loads += 1;
            let size = code.end - code.start;
            let fields = [code.start, code.start, size, self.loads].map(u64::to_le_bytes);
            // SAFETY: this function requires that the code can be read.
            let bytes = unsafe { std::slice::from_raw_parts(code.start as *const u8, size as usize) };
            record(LOAD, &[thread.as_flattened(), fields.as_flattened(), name.as_bytes(), &[0], bytes]);
        }
        self.file.append(&records)
    }
}
