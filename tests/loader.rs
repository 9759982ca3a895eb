//! Forks, threads and constructors beside the dynamic loader, on this system's glibc and on the oldest supported.

mod support;

use std::path::{Path, PathBuf};

use support::{Folder, have_real_cpu, program, stdout_of};

/// Runs `checks` of `tests/c/loader.c`, with a library whose thread-local variable is in static TLS.
fn run_checks(folder: &Folder, host: &Path, checks: &[&str]) {
    let source = "#include <pthread.h>\n__thread long v[8] = {41}; long entry(void) { return ++*v; }
        __attribute__((constructor)) static void c(void) { pthread_atfork(0, 0, 0); }
        __attribute__((destructor)) static void d(void) {}";
    let object = folder.compile("a.c", source, "-fPIE -ftls-model=local-exec");
    let plugin = "#include <pthread.h>\nvoid while_loading(void);
        __attribute__((constructor)) void c(void) { pthread_atfork(0, 0, 0); while_loading(); }";
    folder.write("b.c", plugin);
    folder.shell("cc -shared -fPIC b.c -o plugin.so");
    for check in checks {
        stdout_of(program(host).arg(check).arg(&object).arg(folder.path("plugin.so")));
    }
}

fn check(host_flags: &str, checks: &[&str]) {
    let folder = Folder::new();
    run_checks(&folder, &folder.host("tests/c/loader.c", &format!("-rdynamic {host_flags}")), checks);
}

/// The emulator's own locks are not safe across a fork among threads.
fn check_on_real_cpu(host_flags: &str, checks: &[&str]) {
    if have_real_cpu() {
        check(host_flags, checks);
    }
}

#[test]
fn a_child_links_although_other_threads_were_in_the_loader() {
    check_on_real_cpu("", &["fork"]);
    check_on_real_cpu("-DOWN_ALLOCATOR", &["fork"]);
}

#[test]
fn threads_that_link_and_dispose_strand_no_static_tls() {
    check("", &["churn"]);
}

#[test]
fn the_process_exits_while_threads_link() {
    check("", &["exit"]);
}

#[test]
fn a_plugins_constructor_forks_and_links_while_threads_wait_for_the_loader() {
    check("", &["plugin"]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_fork_waits_for_an_inputs_constructor_unless_that_waits_for_the_fork() {
    check("", &["input", "input-slow", "input-joins"]);
}

/// Builds a host that runs on the glibc 2.28 of `scripts/toolchains/old-glibc`.
fn on_old_glibc(folder: &Folder, source: &str) -> Option<PathBuf> {
    let prefix = Path::new(&std::env::var_os("JITCORE_TOOLCHAINS").unwrap_or_default()).join("old-glibc");
    let root = prefix.join("x86_64-conda-linux-gnu/sysroot");
    if !root.exists() {
        support::skip("glibc 2.28");
        return None;
    }
    let (prefix, root) = (prefix.display(), root.display());
    let flags = format!(
        "-rdynamic -fPIE -pie --sysroot={root} -B{root}/usr/lib64 -L{root}/usr/lib64 -L{root}/lib64 -L{prefix}/lib -lutil -lrt \
         -Wl,--dynamic-linker={root}/lib64/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,{root}/lib64:{prefix}/lib"
    );
    Some(folder.host_with_archive(source, &flags))
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the old glibc is for x86-64")]
fn forks_are_as_safe_where_glibc_holds_its_handlers_throughout() {
    let folder = Folder::new();
    let Some(host) = on_old_glibc(&folder, "tests/c/loader.c") else { return };
    run_checks(&folder, &host, &["fork", "plugin", "input", "input-slow", "input-joins"]);
}

#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "the old glibc is for x86-64")]
fn low_code_is_unwound_and_its_data_listed_where_the_loader_ignores_addresses() {
    let folder = Folder::new();
    let Some(host) = on_old_glibc(&folder, "tests/c/run_entry.c") else { return };
    let source = "#define _GNU_SOURCE\n#include <execinfo.h>\n#include <link.h>
        static void *frames[64];
        static int lists(struct dl_phdr_info *object, size_t size, void *address) {
            for (const Elf64_Phdr *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum; at++)
                if (at->p_type == PT_LOAD && at->p_flags & PF_W &&
                    (size_t)address - (object->dlpi_addr + at->p_vaddr) < at->p_memsz) return 1;
            return 0;
        }
        long entry(void) {
            return 100 * ((size_t)frames >> 31 == 0) + 10 * (backtrace(frames, 64) > 2) + dl_iterate_phdr(lists, frames);
        }";
    assert_eq!(stdout_of(program(host).arg(folder.compile("a.c", source, "-fno-pic"))).trim(), "111");
}
