//! Stack maps: the readers against other tools, and walks of real stacks.
#![allow(unsafe_code)]

mod formats;
mod registry;
#[path = "../support/mod.rs"]
mod support;
mod walks;

use std::path::PathBuf;

use support::Folder;

const SHAPES: &str = include_str!("shapes.ll");
const IN_REGISTERS: &str = "-O2 -max-registers-for-gc-values=4 -fixup-allow-gcptr-in-csr";

fn llc(folder: &Folder, name: &str, ir: impl AsRef<[u8]>, flags: &str) -> PathBuf {
    folder.write(&format!("{name}.ll"), ir);
    folder.shell(&format!("llc-22 -relocation-model=pic -filetype=obj {flags} {name}.ll"));
    folder.path(&format!("{name}.o"))
}

/// A Wasmtime section with the same frame at each pc.
fn section_with(pcs: impl IntoIterator<Item = u32>, frame_size: u32, slots: &[u32]) -> Vec<u8> {
    let mut builder = jitcore::stackmap::wasmtime::Builder::new();
    pcs.into_iter().for_each(|pc| builder.push(pc, frame_size, slots).unwrap());
    builder.finish()
}
