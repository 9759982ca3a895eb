//! `jitcore diff` on a terminal.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::Read;
use std::os::fd::FromRawFd;
use std::ptr::{null, null_mut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::sleep;
use std::time::Duration;

use crate::support::{self, Folder};

/// The end that a person reads, and the end that a program writes.
fn terminal() -> (File, File) {
    let (mut near, mut far) = (0, 0);
    // SAFETY: the call gives two descriptors that nothing else owns.
    unsafe {
        assert_eq!(libc::openpty(&raw mut near, &raw mut far, null_mut(), null(), null()), 0);
        for descriptor in [near, far] {
            libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
        }
        (File::from_raw_fd(near), File::from_raw_fd(far))
    }
}

/// What is left to read once each return and erasure has had its effect.
fn screen(written: &str) -> String {
    let lines = written.split("\r\n").map(|line| line.rsplit_once('\r').map_or(line, |(_, last)| last));
    lines
        .map(|line| {
            line.rsplit_once("\x1b[K").map_or(line.into(), |(before, after)| format!("{before}{after}"))
        })
        .collect::<Vec<_>>()
        .join("\n")
}

#[test]
fn progress_is_shown_and_leaves_no_trace() {
    let folder = Folder::new();
    for (name, value) in [("a.s", 1), ("b.s", 2)] {
        let item = |index| format!(".globl item{index}\nitem{index}: .fill 8, 8, {value}\n");
        folder.compile(name, &format!(".data\n{}", (0..6000).map(item).collect::<String>()), "");
    }
    let command = || {
        let mut command = support::jitcore();
        command
            .current_dir(folder.path(""))
            .args(["diff", "--color=never", "a.o", "b.o"])
            .env("TERM", "xterm");
        command
    };
    let (mut near, far) = terminal();
    let mut child = command().stdout(far.try_clone().unwrap()).stderr(far).spawn().unwrap();
    let (mut written, has_progress) = (Vec::new(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut block = [0; 4096];
            while let Ok(len @ 1..) = near.read(&mut block) {
                has_progress.fetch_or(block[..len].contains(&0x1b), Relaxed);
                written.extend(&block[..len]);
            }
        });
        // Holding it back makes the run long on any machine.
        while !has_progress.load(Relaxed) && !reader.is_finished() {
            for (signal, milliseconds) in [(libc::SIGSTOP, 110), (libc::SIGCONT, 1)] {
                // SAFETY: the child has not been waited for, so the id is still its own.
                unsafe { libc::kill(child.id() as i32, signal) };
                sleep(Duration::from_millis(milliseconds));
            }
        }
    });
    assert_eq!(child.wait().unwrap().code(), Some(1));
    let written = String::from_utf8(written).unwrap();
    assert!(["\rreading ", "\rcomparing ", "\rlisting "].iter().any(|step| written.contains(step)));
    let piped = command().output().unwrap();
    assert!(piped.stderr.is_empty() && screen(&written).as_bytes() == piped.stdout);
}
