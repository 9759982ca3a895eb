//! Which members of archives are loaded, and how much of their files is read.

mod handmade;
mod llvm;
mod support;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use handmade::{ADDRESS, GLOBAL, Object, WRITABLE, index, member, member_header};
use jitcore::Engine;
use jitcore::compile::Settings;
use support::{Folder, LinkTrusted, MAIN, assert_refused, call, have_real_cpu, program, stdout_of};

/// Each member puts its number in one section, so this depends on which were loaded, and in what order.
const DIGEST: &str = "extern unsigned long __start_trail[], __stop_trail[];
    unsigned long first __attribute__((section(\"trail\"))) = 1;
    long entry(void) {
        unsigned long digest = 0;
        for (unsigned long *at = __start_trail; at < __stop_trail; at++) digest = digest * 1000003 + *at;
        return digest;
    }";

#[test]
fn members_are_loaded_in_gnu_lds_order() {
    const MEMBERS: usize = 24;
    let (folder, engine, mut random) = (Folder::new(), Engine::new().unwrap(), fastrand::Rng::with_seed(13));
    folder.compile("digest.c", DIGEST, "-fPIC");
    folder.compile("main.c", MAIN, "-fPIC");
    for round in 0..12 {
        // The last two are given as objects.
        for number in 0..MEMBERS + 2 {
            let mut source = format!(".section trail, \"aw\"\n.balign 8\nown: .quad {}\n", number + 2);
            let mut others: Vec<_> = (0..MEMBERS).filter(|&other| other != number).collect();
            random.shuffle(&mut others);
            for defined in [number].into_iter().chain(others.drain(..random.usize(..2))) {
                source += &format!(".weak s{defined}\n.set s{defined}, own\n");
            }
            for used in &others[..random.usize(1..4)] {
                let binding = if random.u8(..6) == 0 { "weak" } else { "globl" };
                source += &format!(".data\n.{binding} s{used}\n.quad s{used}\n");
            }
            folder.write(&format!("{number}.s"), source);
        }
        let mut inputs = ["0.a", "1.a", "2.a", "24.o", "25.o"];
        random.shuffle(&mut inputs);
        folder.shell(&format!(
            "cc -c *.s; rm -f ?.a; for n in 0 1 2; do ar rcs $n.a $(seq -f %g.o $n 3 {}); done
            cc -fuse-ld=bfd -z noexecstack main.o digest.o -Wl,--start-group {} -Wl,--end-group -o oracle",
            MEMBERS - 1,
            inputs.join(" ")
        ));
        let paths: Vec<_> = ["digest.o"].iter().chain(&inputs).map(|name| folder.path(name)).collect();
        let library = paths.iter().fold(engine.library("a"), |builder, path| builder.file(path));
        let digest = call(&library.link_trusted().unwrap(), "entry");
        assert_eq!(format!("{digest}\n"), stdout_of(&mut program(folder.path("oracle"))), "round {round}");
    }
}

#[test]
fn each_of_many_archives_may_need_the_one_before() {
    const COUNT: usize = 20_000;
    let archive = |number: usize| {
        let mut object = Object::new();
        let data = object.section(".data", WRITABLE, 8, &[0; 8]);
        // A default version serves a reference that has none.
        let name = format!("s{number}{}", if number % 7 == 3 { "@@V1" } else { "" });
        object.symbol(&name, GLOBAL, data, 0, 8);
        if let Some(before) = number.checked_sub(1) {
            let before = object.symbol(format!("s{before}"), GLOBAL, 0, 0, 0);
            object.relocate(data, [(0, ADDRESS, before, 0)]);
        }
        [b"!<arch>\n", &index(&[(name, 0)])[..], &member("a.o/", &object.finish())].concat()
    };
    let archives: Vec<_> = (0..COUNT).map(archive).collect();
    let (engine, user) = (Engine::new().unwrap(), user_of([format!("s{}", COUNT - 1)].into_iter()));
    let builder =
        archives.iter().fold(engine.library("a").object(&user), |builder, bytes| builder.object(bytes));
    assert_eq!(builder.link_trusted().unwrap().symbols().count(), COUNT + 1);
}

/// An archive in which `filler` bytes that nothing needs, stored as a hole, come before the member that defines `name`.
fn archive_with_filler(folder: &Folder, name: &str, filler: usize) -> PathBuf {
    let mut object = Object::new();
    let data = object.section(".data", WRITABLE, 8, &[7; 8]);
    object.symbol(name, GLOBAL, data, 0, 8);
    let head =
        [b"!<arch>\n", &index(&[(name.into(), 60 + filler)])[..], &member_header("filler/", filler)].concat();
    let path = folder.write(&format!("{name}.a"), &head);
    let mut file = File::options().append(true).open(&path).unwrap();
    file.set_len((head.len() + filler) as u64).unwrap();
    file.write_all(&member("needed.o/", &object.finish())).unwrap();
    path
}

fn user_of(names: impl Iterator<Item = String>) -> Vec<u8> {
    let mut object = Object::new();
    let data = object.section(".data", WRITABLE, 8, &[0; 8]);
    let uses: Vec<_> = names.map(|name| (0, ADDRESS, object.symbol(name, GLOBAL, 0, 0, 0), 0)).collect();
    object.relocate(data, uses);
    object.with_entry().finish()
}

#[test]
fn large_archives_take_little_memory_and_no_descriptor_each() {
    if !have_real_cpu() {
        return;
    }
    let folder = Folder::new();
    let names = (0..100).map(|number| format!("s{number}"));
    names.clone().for_each(|name| _ = archive_with_filler(&folder, &name, 1 << 30));
    folder.write("user.o", user_of(names));
    let command = support::product("jitcore");
    let script = format!("ulimit -n 16; ulimit -v 900000; {command:?} run --entry entry *.a user.o");
    assert_eq!(folder.shell(&script), "42\n");
}

#[test]
fn an_archive_that_changes_during_a_link_fails_that_link() {
    let changes = [
        "truncate -s 5000 wanted.a",
        "cp wanted.a new; mv new wanted.a",
        "touch -d 2001-02-03 wanted.a",
        "rm wanted.a",
    ];
    let Some(engine) = llvm::engine_with(Settings::default()) else { return };
    let folder = Folder::new();
    // The link waits on this between reading the index and reading the member.
    folder.shell("mkfifo gate");
    let (gate, user) =
        (format!(".include {:?}", folder.path("gate")), user_of(["wanted".into()].into_iter()));
    for change in changes {
        let path = archive_with_filler(&folder, "wanted", 1 << 20);
        let link = || engine.library("a").object(&user).file(&path);
        assert_eq!(call(&link().link_trusted().unwrap(), "entry"), 42);
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| link().assembly(&gate).link_trusted());
            let writer = File::create(folder.path("gate")).unwrap();
            folder.shell(change);
            drop(writer);
            let cause = if path.exists() { "it changed while it was being read" } else { "No such file" };
            assert_refused(waiting.join().unwrap(), &["wanted.a", cause]);
        });
    }
}
