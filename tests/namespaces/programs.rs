//! A C++ program fed to a namespace one unit at a time, against the same units as shared libraries.

use crate::support::{Folder, ROOT, have, program, stdout_of};

/// Each uses the ones before it, and the last two use each other.
const UNITS: [&str; 4] = ["registry", "shapes", "parser", "evaluator"];

#[test]
fn a_program_fed_unit_by_unit_behaves_as_shared_libraries_do() {
    let folder = Folder::new();
    let host = folder.host("tests/namespaces/feed.c", "");
    let objects = UNITS.map(|unit| format!("{unit}.o"));
    let clang = cfg!(target_arch = "x86_64") && have(&["clang++-22"]);
    for compiler in ["c++ -O0"].into_iter().chain(clang.then_some("clang++-22 -O2")) {
        folder.shell(&format!(
            "for unit in {}; do
                {compiler} -std=c++17 -fPIC -Wall -Wextra -Werror -c '{ROOT}'/tests/namespaces/program/$unit.cpp
                c++ -shared $unit.o -o lib$unit.so $before; before=\"./lib$unit.so $before\"
            done
            echo 'void step0(void), step1(void), step2(void); int main(void) {{ step0(); step1(); step2(); }}' >main.c
            cc main.c -o expected -pthread -Wl,--no-as-needed $before",
            UNITS.join(" ")
        ));
        let expected = stdout_of(program(folder.path("expected")).current_dir(folder.path("")));
        assert!(expected.lines().count() > 15, "{expected}");
        // Shared libraries all start before `main`. A namespace starts each unit as it arrives.
        let apart = |output: &str| -> (Vec<String>, Vec<String>) {
            output.lines().map(String::from).partition(|line| line.starts_with("static"))
        };
        for mode in ["plain", "redefinable"] {
            let fed = stdout_of(program(&host).arg(mode).args(&objects).current_dir(folder.path("")));
            assert_eq!(apart(&fed), apart(&expected), "{compiler}, {mode}");
        }
    }
}
