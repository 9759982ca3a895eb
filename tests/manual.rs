//! The manual names only what exists. Its code blocks are run by the tests of their topics.

mod support;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use support::{ROOT, have, stdout_of, tool};

/// Each page's path from the project's root, and its text.
fn pages() -> Vec<(String, String)> {
    let files = fs::read_dir(format!("{ROOT}/docs")).unwrap();
    let names = files.map(|file| format!("docs/{}", file.unwrap().file_name().display()));
    let names = names.filter(|name| name.ends_with(".md")).chain(["README.md".into()]);
    names.map(|name| (name.clone(), fs::read_to_string(Path::new(ROOT).join(name)).unwrap())).collect()
}

/// The code blocks and the spans of code.
fn code(page: &str) -> impl Iterator<Item = &str> {
    page.split("```").enumerate().flat_map(|(index, part)| {
        if index % 2 == 1 { vec![part] } else { part.split('`').skip(1).step_by(2).collect() }
    })
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
}

/// Asserts that `exists` holds of all that `find` gives for each page.
#[track_caller]
fn assert_all_exist(find: impl Fn(&str) -> Vec<&str>, exists: impl Fn(&str, &str) -> bool) {
    let pages = pages();
    let found: Vec<_> =
        pages.iter().flat_map(|(name, text)| find(text).into_iter().map(move |it| (name, it))).collect();
    let missing: Vec<_> = found.iter().filter(|(page, it)| !exists(page, it)).collect();
    assert!(found.len() > 10 && missing.is_empty(), "{missing:#?} of {}", found.len());
}

fn anchor(heading: &str) -> String {
    let letters = heading.trim().chars().filter(|&letter| letter.is_alphanumeric() || " -_".contains(letter));
    letters.collect::<String>().to_lowercase().replace(' ', "-")
}

#[test]
fn links_lead_to_files_and_headings() {
    assert_all_exist(
        |text| {
            let prose = text.split("```").step_by(2);
            prose
                .flat_map(|prose| prose.split("](").skip(1))
                .filter_map(|rest| rest.split(')').next())
                .collect()
        },
        |page, link| {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let page = Path::new(ROOT).join(page);
            let path = if file.is_empty() { page } else { page.with_file_name(file) };
            fs::read_to_string(path).is_ok_and(|text| {
                let mut headings = text.lines().filter(|line| line.starts_with('#'));
                heading.is_empty() || headings.any(|line| anchor(line.trim_start_matches('#')) == heading)
            })
        },
    );
}

#[test]
fn paths_in_the_project_exist() {
    const FOLDERS: [&str; 9] = [
        "bench/",
        "bindings/",
        "crates/",
        "examples-c/",
        "fuzz/",
        "packaging/",
        "scripts/",
        "src/",
        "tests/",
    ];
    assert_all_exist(
        |text| {
            let is_path = |word: &&str| FOLDERS.iter().any(|folder| word.starts_with(folder));
            code(text).flat_map(str::split_whitespace).filter(is_path).collect()
        },
        |_, path| Path::new(ROOT).join(path).exists(),
    );
}

#[test]
fn c_names_are_in_the_header() {
    const VARIABLES: [&str; 4] = ["JITCORE_DEBUGGER", "JITCORE_LIBRARY", "JITCORE_LLVM", "JITCORE_PERF"];
    let known: BTreeSet<_> = words(include_str!("../include/jitcore.h")).chain(VARIABLES).collect();
    assert_all_exist(
        |text| {
            let is_name = |word: &&str| {
                let mut rests =
                    ["jitcore_", "JITCORE_", "Jitcore"].iter().filter_map(|it| word.strip_prefix(it));
                // The exceptions are .NET's.
                rests.any(|rest| !["", "ERROR_"].contains(&rest) && !rest.ends_with("Exception"))
            };
            code(text).flat_map(words).filter(is_name).collect()
        },
        |_, name| known.contains(name),
    );
}

#[test]
fn make_has_the_targets() {
    if !have(&["make"]) {
        return;
    }
    let rules = stdout_of(tool("make").args(["--print-data-base", "--dry-run", "clean"]).current_dir(ROOT));
    assert_all_exist(
        |text| {
            let commands = code(text).flat_map(str::lines).filter_map(|line| line.strip_prefix("make "));
            commands.filter_map(|arguments| arguments.split(' ').next()).collect()
        },
        |_, target| rules.contains(&format!("\n{target}:")),
    );
}
