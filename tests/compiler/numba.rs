//! Numba's modules give what Python does, when the built-in compiler's objects take the place of LLVM's.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use crate::harness::built_in;
use crate::support::{Folder, ROOT, have, tool};

#[test]
#[ignore = "it takes long"]
fn kernels_give_what_python_does() {
    if !have(&["jitcore-python"]) {
        return;
    }
    for level in ["0", "3"] {
        let (folder, mut python) = (Folder::new(), tool("jitcore-python"));
        python.arg(format!("{ROOT}/tests/compiler/sources/numba_kernels.py")).env("NUMBA_OPT", level);
        let mut python =
            python.current_dir(folder.path("")).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (mut replies, mut count) = (python.stdin.take().unwrap(), 0);
        for name in BufReader::new(python.stdout.take().unwrap()).lines() {
            folder.write("module.o", built_in(fs::read(folder.path(&name.unwrap())).unwrap()));
            writeln!(replies, "module.o").unwrap();
            count += 1;
        }
        assert!(python.wait().unwrap().success() && count > 10, "after {count} modules");
        println!("{count} modules ran");
    }
}
