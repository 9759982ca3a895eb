//! Memory and mappings follow what is alive and what has changed. `c/footprint.c` has the checks.

mod support;

use support::{Folder, program};

/// An object with about this many bytes of constants and of variables, whose `entry` touches the latter.
fn source(constants: usize, variables: usize) -> String {
    format!(
        "const char constant[{constants}] __attribute__((aligned(8))) = \"jitcore?\"; char variable[{variables}];
         char *volatile address;
         long entry(void) {{ address = variable; ++*address; return *(const volatile long *)constant; }}"
    )
}

fn check_with(name: &str, sources: &[String], flags: &str, variables: &[(&str, &str)]) {
    let folder = Folder::new();
    let objects =
        sources.iter().enumerate().map(|(n, source)| folder.compile(&format!("{n}.c"), source, flags));
    let mut host = program(folder.host("tests/c/footprint.c", ""));
    let output = host.arg(name).args(objects).envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{variables:?}: {output:?}");
}

fn check(name: &str, sources: &[String]) {
    check_with(name, sources, "-O1 -fPIC", &[]);
}

#[test]
fn forked_processes_and_their_threads_change_code_independently() {
    check("model", &[source(1100, 100), source(9000, 5000), source(70_000, 8), source(1_200_000, 8)]);
}

fn unlocking() -> String {
    let unlock = "const void *unlock(void) {
        void *page = (void *)((long)constant & -getpagesize());
        return mprotect(page, 1, PROT_READ | PROT_WRITE) ? 0 : constant;
    }";
    format!("#include <sys/mman.h>\n#include <unistd.h>\n{}\n{unlock}", source(16, 8))
}

#[test]
fn constants_that_a_library_made_writable_stay_so_and_stay_its_own() {
    check("own-protection", &[unlocking()]);
    // A perf map needs pages of another kind.
    check_with("own-protection", &[unlocking()], "-O1 -fPIC", &[("JITCORE_PERF", "map")]);
}

/// AArch64 is tested in an emulator, whose own memory would be measured.
#[cfg(target_arch = "x86_64")]
mod measured {
    use super::{check, check_with, source};

    #[test]
    fn a_change_after_a_fork_copies_only_its_pages() {
        check("forks", &[source(700, 8)]);
        check("forks-of-a-cache", &[]);
    }

    #[test]
    fn changes_after_forks_take_a_bounded_number_of_mappings() {
        check("mappings", &[source(3700, 8)]);
    }

    #[test]
    fn small_survivors_keep_little_memory() {
        for name in ["survivors", "survivors-of-a-fork"] {
            check(name, &[source(16, 8), source(60_000, 20_000)]);
        }
    }

    #[test]
    fn low_address_space_returns() {
        let sources = [40, 520, 260, 70].map(|mib| source(16, mib << 20));
        check_with("low-space", &sources, "-O1 -fno-pic", &[]);
    }

    #[test]
    fn a_code_caches_address_space_returns() {
        check("caches", &[]);
    }
}
