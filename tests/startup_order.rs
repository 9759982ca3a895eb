//! Random programs start and end in the same order as under the system linker.

mod support;

use std::fmt::Write;

use support::{Folder, jitcore, program, stdout_of};

const OBJECTS: usize = 9;

fn source(object: usize, random: &mut fastrand::Rng) -> String {
    let mut source = String::from("#include <stdio.h>\n#include <stdlib.h>\n");
    for function in 0..random.usize(1..6) {
        let name = format!("f{object}_{function}");
        let priority = random.choice([101, 200, 200, 30000]).unwrap();
        let body = format!("static void later_{name}(void) {{ puts(\"exit {name}\"); }}");
        let registers = if random.bool() { format!("atexit(later_{name});") } else { String::new() };
        let in_section = |section: &str| {
            let pointers = format!("{name}, later_{name}");
            format!(
                "__attribute__((used, aligned(8), section(\"{section}\"))) static void (*p_{name}[])(void) = {{{pointers}}};"
            )
        };
        let call = if cfg!(target_arch = "x86_64") { "call" } else { "bl" };
        let piece = |section: &str| {
            format!("__asm__(\".pushsection {section},\\\"ax\\\"\\n{call} {name}\\n.popsection\");")
        };
        let (attribute, is_constructor, placement) = match random.usize(..10) {
            0 => ("constructor".into(), true, String::new()),
            1 => (format!("constructor({priority})"), true, String::new()),
            2 => ("destructor".into(), false, String::new()),
            3 => (format!("destructor({priority})"), false, String::new()),
            4 => ("used".into(), true, in_section(".ctors")),
            5 => ("used".into(), true, in_section(&format!(".ctors.{:05}", 65535 - priority))),
            6 => ("used".into(), false, in_section(".dtors")),
            7 => ("used".into(), false, in_section(&format!(".dtors.{:05}", 65535 - priority))),
            8 => ("used".into(), true, piece(".init")),
            _ => ("used".into(), false, piece(".fini")),
        };
        let registers = if is_constructor { &*registers } else { "" };
        writeln!(source, "{body}\n__attribute__(({attribute})) static void {name}(void) {{ puts(\"{name}\"); {registers} }}\n{placement}").unwrap();
    }
    let uses: Vec<_> = (0..2).map(|_| random.usize(..OBJECTS)).collect();
    writeln!(source, "extern void *v{}[], *v{}[]; void *v{object}[] = {{v{0}, v{1}}};", uses[0], uses[1])
        .unwrap();
    if object == 0 {
        source.push_str("int main(void) { puts(\"main\"); }");
    }
    source
}

#[test]
fn constructors_destructors_and_exit_handlers_match_the_system_linker() {
    for seed in 0..12 {
        let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(seed));
        for object in 0..OBJECTS {
            folder.compile(&format!("{object}.c"), &source(object, &mut random), "-w");
        }
        folder.shell("ar rcs first.a 5.o 2.o 7.o 3.o; ar rcs second.a 8.o 4.o 6.o");
        let inputs = ["0.o", "1.o", "first.a", "second.a"];
        folder.shell(&format!("cc -Wl,--start-group {} -Wl,--end-group -o reference", inputs.join(" ")));
        let expected = stdout_of(&mut program(folder.path("reference")));
        assert_eq!(
            stdout_of(jitcore().arg("run").args(inputs.map(|input| folder.path(input)))),
            expected,
            "seed {seed}"
        );
    }
}
