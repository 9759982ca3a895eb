//! Instructions, checked against llvm-objdump.

use jitcore::disasm::{Files, Listing, Program};

use crate::support::{Folder, have};

const SOURCE: &str = "
void saxpy(float *restrict y, const float *x, float a, int n) { for (int i = 0; i < n; i++) y[i] += a * x[i]; }
int sum(const unsigned char *x, int n) { int s = 0; for (int i = 0; i < n; i++) s += x[i] > 9 ? x[i] : 1; return s; }
void gather(double *restrict y, const double *x, const int *at, int n) { for (int i = 0; i < n; i++) y[i] = x[at[i]] / 3; }
long keep(long (*f)(long), long x, long y) { return f(x) * y + x; }
long call(long (*f)(long), long x) { return f(x << 3) % 7 + __builtin_popcountl(x); }
";

/// Our listing of each function, and llvm-objdump's length and text of each instruction.
fn both(flags: &str) -> (Vec<Listing>, Vec<(usize, String)>) {
    let folder = Folder::new();
    folder.write("a.c", SOURCE);
    let syntax = if flags.contains("x86") { "-M intel" } else { "" };
    let dump = folder
        .shell(&format!("clang-22 -O3 -ffunction-sections {flags} -c a.c; llvm-objdump-22 -dz {syntax} a.o"));
    let theirs: Vec<_> = (dump.lines())
        .filter_map(|line| line.split_once(": ")?.1.split_once('\t'))
        .map(|(bytes, text)| {
            (bytes.chars().filter(char::is_ascii_hexdigit).count() / 2, text.replace('\t', " "))
        })
        .collect();
    let files = Files::read(folder.path("a.o")).unwrap();
    let program = Program::new(&files, &|_, _| {}).unwrap();
    let functions = program.items().filter(|item| item.is_function());
    (functions.map(|item| item.disassemble().unwrap()).collect(), theirs)
}

/// The registers, whose names start with one of `prefixes` and end in a number.
fn registers<'a>(text: &'a str, prefixes: &[&str]) -> Vec<&'a str> {
    let words = text.split(['#', '<']).next().unwrap().split(|character: char| !character.is_alphanumeric());
    words
        .filter(|word| {
            prefixes
                .iter()
                .any(|prefix| word.strip_prefix(prefix).is_some_and(|rest| rest.parse::<u8>().is_ok()))
        })
        .collect()
}

fn check(flags: &str, prefixes: &[&str], wanted: &str, synonyms: &[(&str, &str)]) {
    if !have(&["clang-22", "llvm-objdump-22"]) {
        return;
    }
    let (listings, dump) = both(flags);
    let lines: Vec<_> =
        listings.iter().flat_map(Listing::instructions).filter(|line| !line.is_data).collect();
    assert_eq!(lines.len(), dump.len(), "{dump:#?}");
    assert!(lines.iter().any(|ours| ours.to_string().contains(wanted)));
    for (ours, (len, text)) in lines.into_iter().zip(dump) {
        let theirs = text.split_whitespace().next().unwrap();
        let is_same = ours.mnemonic == theirs || synonyms.contains(&(ours.mnemonic, theirs));
        assert!(is_same && ours.bytes.len() == len, "{ours} is {text}");
        assert!(
            theirs == "nop" || registers(ours.operands, prefixes) == registers(&text, prefixes),
            "{ours} is {text}"
        );
    }
}

#[test]
fn x86_64_with_avx_512() {
    let flags = "--target=x86_64-linux-gnu -march=skylake-avx512 -mprefer-vector-width=512";
    check(flags, &["r", "k", "xmm", "ymm", "zmm"], "zmm", &[("mov", "movabs"), ("xchg", "nop")]);
}

#[test]
fn x86_64_with_apx_and_avx10_has_the_same_lengths() {
    if !have(&["clang-22", "llvm-objdump-22"]) {
        return;
    }
    let (listings, dump) = both("--target=x86_64-linux-gnu -march=diamondrapids -mapxf");
    let lengths = listings.iter().flat_map(Listing::instructions).map(|line| line.bytes.len());
    assert!(dump.iter().any(|(_, text)| text.contains("r16") || text.contains("pushp")));
    assert_eq!(
        Vec::from_iter(lengths.filter(|&len| len > 0)),
        Vec::from_iter(dump.iter().map(|line| line.0))
    );
}

#[test]
fn aarch64_with_sve() {
    check("--target=aarch64-linux-gnu -march=armv9-a", &["x", "w", "v", "z", "p"], "z0.s", &[]);
}

#[test]
fn wasm32_with_simd() {
    let synonyms = [("select", "f32.select"), ("select", "i32.select"), ("select", "i64.select")];
    check("--target=wasm32 -msimd128", &[], "f32x4.mul", &synonyms);
}
