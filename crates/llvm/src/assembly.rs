//! Assembly, as a module: LLVM's C interface reaches the assembler in no other way.

use memchr::memmem;

pub fn to_module(text: &[u8]) -> Vec<u8> {
    let mut module = b"module asm \"".to_vec();
    let is_from_gcc = memmem::find(text, b"\t.ident\t\"GCC").is_some();
    for line in text.split(|&byte| byte == b'\n') {
        let adapted = is_from_gcc.then(|| adapt_debug_directive(line)).flatten();
        for &byte in adapted.as_ref().map_or(line, String::as_bytes) {
            match byte {
                b'"' => module.extend(b"\\22"),
                b'\\' => module.extend(b"\\5C"),
                _ => module.push(byte),
            }
        }
        module.push(b'\n');
    }
    module.push(b'"');
    module
}

/// `gcc -g` numbers its source file both 0 and 1, and labels location views. LLVM's assembler takes neither.
fn adapt_debug_directive(line: &[u8]) -> Option<String> {
    if line.starts_with(b"\t.file 0 ") {
        return Some(String::new());
    }
    let (place, view) = std::str::from_utf8(line.strip_prefix(b"\t.loc ")?).ok()?.split_once(" view ")?;
    Some(if view.starts_with('.') {
        format!(".loc {place}; .set {view}, 0")
    } else {
        format!(".loc {place}")
    })
}
