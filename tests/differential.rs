//! The programs in `corpus/`, built in many ways, behave as they do under the system linker: in a PIE host and in
//! a non-PIE host, both with copy relocations.

mod support;

use support::{Folder, MAIN, ROOT, have, have_real_cpu, program, stdout_of, system_library};

struct Bench {
    folder: Folder,
    hosts: Vec<std::path::PathBuf>,
}

impl Bench {
    fn new() -> Self {
        Self::with_hosts(Folder::entry_hosts)
    }

    fn with_hosts(build: impl FnOnce(&Folder) -> Vec<std::path::PathBuf>) -> Self {
        let folder = Folder::new();
        folder.compile("reference.c", MAIN, "-fPIC");
        let hosts = build(&folder);
        Self { folder, hosts }
    }

    /// Runs `build`, in which `$C` is the corpus, and compares the outcomes of linking `inputs`.
    fn compare(&self, build: &str, inputs: &str) {
        self.folder.shell(&format!("C='{ROOT}/tests/corpus'; {build}"));
        let for_linker =
            inputs.split(' ').map(|input| match input.contains(".so.") && !input.contains('/') {
                true => format!(" -l:{input}"),
                false => format!(" {input}"),
            });
        self.folder.shell(&format!(
            "cc -no-pie reference.o {} -pthread -o reference",
            for_linker.collect::<String>()
        ));
        let run = |path: &std::path::Path, arguments: &str| {
            stdout_of(program(path).args(arguments.split_whitespace()).current_dir(self.folder.path("")))
        };
        let expected = run(&self.folder.path("reference"), "");
        for host in &self.hosts {
            assert_eq!(run(host, inputs), expected, "{build} in {}", host.display());
        }
    }

    fn compare_c(&self, compiler: &str, flags: &str) {
        let build = format!("{compiler} -Wall -Wextra -Werror {flags} -c $C/c/main.c $C/c/parts.c");
        self.compare(&build, "main.o parts.o libm.so.6");
    }

    fn compare_cxx(&self, compiler: &str, flags: &str) {
        let build = format!(
            "{compiler} -std=c++17 -Wall -Wextra -Werror {flags} -c $C/cxx/main.cpp $C/cxx/shapes.cpp"
        );
        self.compare(&build, "main.o shapes.o libstdc++.so.6");
    }
}

const FLAGS: &[&str] = &[
    "-O0 -fPIE -g",
    "-O2 -fPIE",
    "-O0 -fno-pic",
    "-O2 -fno-pic",
    "-O3 -fPIC -ffunction-sections -fdata-sections -fcommon",
    "-Os -fPIC -fno-plt -fvisibility=hidden -fstack-protector-all",
    "-O1 -fpic -ftls-model=initial-exec",
];

#[cfg(target_arch = "x86_64")]
const CPU_FLAGS: &[&str] = &[
    "-O2 -fPIC -mtls-dialect=gnu2 -fcf-protection",
    "-O2 -fPIC -mcmodel=large",
    "-O2 -fno-pic -mcmodel=large",
    "-O2 -fPIC -mcmodel=medium -Wa,-mrelax-relocations=no",
    "-O2 -fno-pic -mcmodel=medium -fno-plt -march=native",
];

#[cfg(target_arch = "aarch64")]
const CPU_FLAGS: &[&str] = &["-O2 -fPIC -mbranch-protection=standard", "-O2 -fno-pic -mcmodel=tiny"];

fn matrix() -> impl Iterator<Item = &'static str> {
    FLAGS.iter().chain(CPU_FLAGS).copied()
}

#[test]
fn c_from_the_system_compiler() {
    let bench = Bench::new();
    matrix().for_each(|flags| bench.compare_c("cc", flags));
}

#[test]
fn cxx_from_the_system_compiler() {
    let bench = Bench::new();
    matrix().for_each(|flags| bench.compare_cxx("c++", flags));
}

#[test]
fn c_from_clang() {
    if have(&["clang-22"]) {
        let bench = Bench::new();
        matrix()
            .chain(["-O2 -fPIC -femulated-tls -fno-use-init-array"])
            .for_each(|flags| bench.compare_c("clang-22", flags));
    }
}

#[test]
fn cxx_from_clang() {
    if have(&["clang++-22"]) {
        let bench = Bench::new();
        let split_blocks = cfg!(target_arch = "x86_64").then_some("-O2 -fPIC -fbasic-block-sections=all");
        matrix().chain(split_blocks).for_each(|flags| bench.compare_cxx("clang++-22", flags));
    }
}

fn compare_static(source: &str, flags: &str, archive: &str, shared: &str) {
    if let Some(archive) = system_library(archive) {
        let build = format!("cc -O1 -Wall -Wextra -Werror {flags} -c $C/real/{source} -o main.o");
        Bench::new().compare(&build, &format!("main.o {} {shared}", archive.display()));
    }
}

#[test]
fn static_lua() {
    compare_static("lua.c", "", "liblua5.4.a", "libm.so.6");
}

#[test]
fn static_gmp() {
    compare_static("gmp.c", "", "libgmp.a", "libm.so.6");
}

#[test]
fn static_libxml2() {
    let Some(icu) = system_library("libicuuc.so") else { return };
    let shared = format!("{} libz.so.1 liblzma.so.5 libm.so.6", icu.display());
    compare_static("xml.c", "-I/usr/include/libxml2", "libxml2.a", &shared);
}

#[test]
fn static_libstdcxx() {
    compare_static("streams.cpp", "-std=c++17", "libstdc++.a", "libm.so.6");
}

#[test]
fn static_openssl() {
    compare_static("crypto.c", "", "libcrypto.a", "libm.so.6");
}

#[test]
fn coverage_and_profiling_flags() {
    let bench = Bench::new();
    let Some(gcov) = system_library("libgcov.a") else { return };
    for flags in ["--coverage", "-fprofile-generate -fno-pic"] {
        let build = format!("cc -O2 -finstrument-functions {flags} -c $C/c/main.c $C/c/parts.c");
        bench.compare(&build, &format!("main.o parts.o {} libm.so.6", gcov.display()));
    }
}

#[test]
fn in_a_host_with_the_archive_and_its_own_unwinder() {
    let bench =
        Bench::with_hosts(|folder| vec![folder.host_with_archive("tests/c/run_entry.c", "-static-libgcc")]);
    for flags in ["-O2", "-O2 -fno-pic"] {
        bench.compare_c("cc", flags);
        bench.compare_cxx("c++", flags);
    }
}

#[test]
fn sanitized_code_in_a_sanitized_host() {
    let Some(runtime) = system_library("libasan.so").filter(|_| have_real_cpu()) else { return };
    let flags = "-fsanitize=address -Wl,--no-as-needed -lstdc++";
    let bench = Bench::with_hosts(|folder| vec![folder.host("tests/c/run_entry.c", flags)]);
    let build = "c++ -O1 -fsanitize=address -c $C/cxx/main.cpp $C/cxx/shapes.cpp";
    bench.compare(build, &format!("{} main.o shapes.o libstdc++.so.6", runtime.display()));
}

#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use super::*;

    #[test]
    fn a_rust_static_library() {
        let bench = Bench::new();
        for flags in ["-C opt-level=0", "-C opt-level=2 -C relocation-model=static"] {
            bench.compare(
                &format!(
                    "rustc --edition 2024 -D warnings --crate-type staticlib {flags} $C/rust/lib.rs -o rust.a"
                ),
                "rust.a",
            );
        }
    }

    #[test]
    fn the_boehm_collector_keeps_what_linked_variables_hold() {
        for library in ["libgc.a", "libgc.so"] {
            compare_static("collector.c", "", library, "libm.so.6");
        }
    }

    #[test]
    fn types_and_constants_are_those_of_a_shared_library() {
        if !have(&["clang++-22"]) || system_library("libc++abi.so.1").is_none() {
            return;
        }
        let bench = Bench::new();
        for runtime in ["libstdc++.so.6", "libc++abi.so.1"] {
            for flags in ["-fPIC", "-fPIE", "-fno-pic"] {
                let build = format!(
                    "clang++-22 -O1 -fPIC -c $C/identity/library.cpp; cc -shared library.o -l:{runtime} -o library.so
                     clang++-22 -O1 {flags} -c $C/identity/main.cpp"
                );
                bench.compare(&build, &format!("main.o ./library.so {runtime}"));
            }
        }
    }

    #[test]
    fn far_accesses_are_rewritten() {
        let build = "cc -c $C/far/accesses.s $C/far/data_in_code.s; cc -shared -fPIC $C/far/variables.c -o variables.so";
        let bench = Bench::new();
        bench.compare(build, "accesses.o ./variables.so");
        bench.compare("", "data_in_code.o ./variables.so");
    }

    #[test]
    fn relocations_that_only_assembly_uses() {
        Bench::new().compare("cc -c $C/far/rare.s $C/far/rare_parts.s", "rare.o rare_parts.o");
    }
}
