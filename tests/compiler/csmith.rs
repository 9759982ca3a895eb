//! Programs that csmith writes give the checksums that LLVM's code for the same IR does.

use std::fmt::Write;
use std::fs;

use crate::harness::{assert_none, built_in, seed, sized};
use crate::support::{Folder, ROOT, have};

/// Starting the compilers costs more than a small program does, so this many make one module.
const BATCH: u64 = 40;
const SMALL: &str = "--max-funcs 3 --max-block-depth 3 --max-block-size 3 --max-expr-complexity 6 --max-array-dim 2 \
                     --max-array-len-per-dim 4 --max-struct-fields 5 --no-argc --concise";

/// Gives the program's own names a suffix.
fn renamed(program: &str, number: u64) -> String {
    let mut renamed = String::new();
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    for piece in program.split_inclusive(|letter| !is_in_name(letter)) {
        let (name, rest) = piece.split_at(piece.trim_end_matches(|letter| !is_in_name(letter)).len());
        match name.trim_end_matches(|letter: char| letter.is_ascii_digit()) {
            "g_" | "func_" | "S" | "U" | "main" => write!(renamed, "{name}_{number}{rest}").unwrap(),
            _ => renamed += piece,
        }
    }
    renamed
}

#[test]
fn checksums_agree() {
    if !have(&["csmith", "clang-22", "llc-22"]) {
        return;
    }
    let (folder, mut faults, mut compared) = (Folder::new(), Vec::new(), 0);
    folder.shell(&format!("cc -O1 -Wall -Wextra -Werror -c '{ROOT}/tests/compiler/sources/csmith_main.c'"));
    for batch in (seed() * 300..).take(sized(3, 300)) {
        let (first, level) = (batch * BATCH, batch % 3);
        let mut source = format!("#include \"{ROOT}/tests/compiler/sources/csmith_runtime.h\"\n");
        for number in first..first + BATCH {
            source += &renamed(&folder.shell(&format!("exec csmith -s {number} {SMALL}")), number);
        }
        let mains: String = (first..first + BATCH).map(|number| format!("main_{number}, ")).collect();
        folder.write("batch.c", source + &format!("int (*const programs[])(void) = {{{mains} 0}};"));
        folder.shell(&format!("clang-22 -w -O{level} -I/usr/include/csmith -S -emit-llvm batch.c"));
        folder.write("ours.o", built_in(fs::read(folder.path("batch.ll")).unwrap()));
        let expected = folder.shell(
            "llc-22 -O0 -trap-unreachable -disable-verify -filetype=obj -relocation-model=pic batch.ll -o theirs.o
            for maker in ours theirs; do cc csmith_main.o $maker.o -o $maker; done; ./theirs 4000 $(seq 0 39)",
        );
        // A program may never end, or be undefined, so only those that LLVM's code finished are compared.
        let finished: Vec<_> = expected.lines().filter(|line| line.contains("checksum")).collect();
        let numbers: Vec<_> = finished.iter().map(|line| line.split(' ').next().unwrap()).collect();
        let actual = folder.shell(&format!("./ours 900000 {}", numbers.join(" ")));
        assert_eq!(actual.lines().count(), finished.len());
        for (actual, expected) in actual.lines().zip(&finished).filter(|(a, b)| a != *b) {
            faults.push(format!("batch {batch}, at -O{level}: program {actual}, not {expected}"));
        }
        assert!(finished.len() as u64 > BATCH / 2, "{expected}");
        compared += finished.len();
        println!("{compared} programs compared up to batch {batch}, with {} faults", faults.len());
    }
    assert_none(&faults);
}
