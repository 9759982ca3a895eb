//! Small edits to a program, each of which must be found, and moves, none of which may be.
//!
//! A seeded few run by default. `JITCORE_EDITS=all` tries every edit with every build, which takes some minutes.

use std::fs;

use fastrand::Rng;

use crate::objects::{differing, differing_but_for_padding};
use crate::support::{Folder, have};

const SAMPLES: [(&str, &str); 2] = [("c", include_str!("sample.c")), ("c++", include_str!("sample.cpp"))];

/// A compiler with its flags, and what makes `out` of the object `a.o`.
type Build = (&'static str, &'static str);

const OBJECT: &str = "mv a.o out";

/// These record what each operand refers to.
const OBJECTS: [Build; 17] = [
    ("cc -O0", OBJECT),
    ("cc -O2 $LOOSE", OBJECT),
    ("cc -O2 -fno-pic $LOOSE", OBJECT),
    ("cc -Os -fPIC -fcommon $LOOSE", "ar rcD out a.o"),
    ("cc -O3 -fPIC -ffunction-sections -fdata-sections $LOOSE", "ld -r a.o -o out"),
    ("clang-22 -O0", OBJECT),
    ("clang-22 -O2", OBJECT),
    ("clang-22 -O2 -fno-pic --target=x86_64-linux-gnu", OBJECT),
    ("clang-22 -Os -fPIC -ffunction-sections", OBJECT),
    ("clang-22 -O2 -mcmodel=large --target=x86_64-linux-gnu", OBJECT),
    ("clang-22 -O0 --target=aarch64-linux-gnu", OBJECT),
    ("clang-22 -O2 --target=aarch64-linux-gnu", OBJECT),
    ("clang-22 -O3 -fno-pic -mno-global-merge --target=aarch64-linux-gnu", OBJECT),
    ("aarch64-linux-gnu-gcc -O0", OBJECT),
    ("aarch64-linux-gnu-gcc -O2 -fno-section-anchors", OBJECT),
    ("clang-22 -O0 --target=wasm32 -fwasm-exceptions -matomics -mbulk-memory", OBJECT),
    ("clang-22 -O2 --target=wasm32 -fwasm-exceptions -matomics -mbulk-memory", OBJECT),
];

/// In these the layout of the data counts.
const LIBRARIES: [Build; 3] = [
    ("cc -O2 -fPIC $LOOSE", "cc -shared a.o -o out"),
    ("clang-22 -O2 -fPIC", "ld.lld-22 -shared --no-relax --pack-dyn-relocs=relr a.o -o out"),
    ("clang-22 -O2 -fPIC --target=aarch64-linux-gnu", "ld.lld-22 -shared --no-relax a.o -o out"),
];

/// In these the code depends on where the data lies, or has no names to go by.
const RIGID: [Build; 7] = [
    ("cc -O2 -fPIC", "cc -shared -s -Wl,-z,now a.o -o out"),
    ("cc -O1 -fno-pic", "cc -no-pie -Wl,--defsym=main=0,--unresolved-symbols=ignore-all a.o -o out"),
    ("clang-22 -O2 -fPIC", "ld.lld-22 -pie -s -E -z undefs a.o -o out"),
    ("clang-22 -O3 -fno-pic --target=aarch64-linux-gnu", OBJECT),
    ("aarch64-linux-gnu-gcc -O2", OBJECT),
    ("aarch64-linux-gnu-gcc -O2 -fPIC", "aarch64-linux-gnu-gcc -shared a.o -o out"),
    (
        "clang-22 -O2 -fPIC --target=wasm32",
        "wasm-ld-22 -shared --export-all --unresolved-symbols=import-dynamic a.o -o out",
    ),
];

/// The sample with one edit made, or with none.
fn edited(sample: &str, edit: Option<usize>) -> String {
    let mut pieces = sample.split_once('\n').unwrap().1.split('«');
    let start = pieces.next().unwrap().to_owned();
    pieces.enumerate().fold(start, |text, (index, piece)| {
        let (choices, rest) = piece.split_once('»').unwrap();
        text + choices.split('¦').nth(usize::from(edit == Some(index))).unwrap() + rest
    })
}

/// The sample without the addresses that cannot be told from a neighbour's, which differ when the neighbour does.
fn plain(sample: &str) -> String {
    edited(sample, None).split_inclusive('\n').filter(|line| !line.contains("/* outside */")).collect()
}

/// The same functions in another order. Constructors keep theirs.
fn shuffled(source: &str, random: &mut Rng) -> String {
    let (declarations, definitions) = source.split_once("\n\n").unwrap();
    let has_order = |line: &&str| {
        ["START", "structor", "Guard first", "Guard second"].iter().any(|word| line.contains(word))
    };
    let (fixed, mut lines): (Vec<_>, Vec<_>) = definitions.lines().partition(has_order);
    random.shuffle(&mut lines);
    format!("{declarations}\n{}\n{}\n", lines.join("\n"), fixed.join("\n"))
}

fn build(language: &str, source: &str, (compiler, finish): (&str, &str)) -> Folder {
    let folder = Folder::new();
    folder.write("a", source);
    let loose = if cfg!(target_arch = "aarch64") { "-fno-section-anchors" } else { "" };
    folder.shell(&format!("LOOSE={loose}; {compiler} -w -x {language} -c a -o a.o; {finish}"));
    folder
}

fn between(a: &Folder, b: &Folder) -> Vec<String> {
    differing(&a.path("out"), &b.path("out")).unwrap()
}

fn between_but_for_padding(a: &Folder, b: &Folder) -> Vec<String> {
    differing_but_for_padding(&a.path("out"), &b.path("out"))
}

/// Each of the builds that this machine can make, with each sample.
fn trials(builds: &[Build]) -> Vec<(Build, &'static str, &'static str)> {
    let is_available = |(compiler, finish): &&Build| {
        have(&[compiler, finish].map(|command| command.split(' ').next().unwrap()))
    };
    let builds = builds.iter().filter(is_available);
    builds.flat_map(|&build| SAMPLES.map(|(language, sample)| (build, language, sample))).collect()
}

fn wants_all() -> bool {
    std::env::var_os("JITCORE_EDITS").is_some_and(|value| value == "all")
}

/// Makes the edits that `choose` picks from their texts.
fn check_edits(builds: &[Build], mut choose: impl FnMut(&[&str]) -> Vec<usize>) {
    let mut missed = Vec::new();
    for (recipe, language, sample) in trials(builds) {
        let edits: Vec<&str> =
            sample.split('«').skip(2).map(|piece| piece.split('»').next().unwrap()).collect();
        let base = build(language, &edited(sample, None), recipe);
        for edit in choose(&edits) {
            let changed = build(language, &edited(sample, Some(edit)), recipe);
            // An edit may come to nothing, as where wasm leaves it out.
            let is_moot = fs::read(base.path("out")).unwrap() == fs::read(changed.path("out")).unwrap();
            if between(&base, &changed).is_empty() != is_moot {
                missed.push(format!("{recipe:?}: {language} edit {edit}, {}", edits[edit]));
            }
        }
    }
    assert!(missed.is_empty(), "{missed:#?}");
}

#[test]
fn any_edit_is_a_difference() {
    let mut random = Rng::with_seed(1);
    let choose =
        |edits: &[&str]| random.choose_multiple(0..edits.len(), if wants_all() { edits.len() } else { 1 });
    check_edits(&[&OBJECTS[..], &LIBRARIES, &RIGID].concat(), choose);
}

#[test]
fn edits_that_leave_the_code_and_its_constants_alike_are_differences() {
    const SUBTLE: [&str; 6] = ["north¦", "even¦", "weak", "¦, 0", "ENTRY", "\"nil\""];
    let choose = |edits: &[&str]| {
        (0..edits.len()).filter(|&edit| SUBTLE.iter().any(|text| edits[edit].contains(text))).collect()
    };
    check_edits(&[OBJECTS[2], OBJECTS[7], OBJECTS[11]], choose);
}

#[test]
fn moving_functions_changes_none_of_them() {
    let (random, mut found) = (&mut Rng::with_seed(2), Vec::new());
    for (recipe, language, sample) in trials(&[&OBJECTS[..], &LIBRARIES].concat()) {
        let source = plain(sample);
        let base = build(language, &source, recipe);
        for _ in 0..if wants_all() { 5 } else { 1 } {
            let mut names =
                between_but_for_padding(&base, &build(language, &shuffled(&source, random), recipe));
            names.retain(|name| !(LIBRARIES.contains(&recipe) && name.starts_with('.')));
            found.extend((!names.is_empty()).then(|| format!("{recipe:?}: {language}: {}", names.join(" "))));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn sections_padding_and_merging_change_nothing() {
    let mut found = Vec::new();
    for ((compiler, finish), language, sample) in trials(&[OBJECTS[0], OBJECTS[1], OBJECTS[6], OBJECTS[11]]) {
        let source = plain(sample);
        let base = build(language, &source, (compiler, finish));
        let merge = if compiler.contains("aarch64") { "ld.lld-22 -r a.o -o out" } else { "ld -r a.o -o out" };
        for (flags, finish) in
            [("-g -ffunction-sections", OBJECT), ("-fdata-sections", OBJECT), ("-falign-functions=64", merge)]
        {
            let names = between_but_for_padding(
                &base,
                &build(language, &source, (&format!("{compiler} {flags}"), finish)),
            );
            found.extend(
                (!names.is_empty()).then(|| format!("{compiler} {flags}: {language}: {}", names.join(" "))),
            );
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}
