//! The files for perf, and what perf makes of them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{emulator, have, have_real_cpu, skip, stdout_of};
use crate::{Stage, assert_in_order, manual_snippet, shell_with_jitcore};

/// Compiles `NAME.o`, whose time goes to a static function of that name.
fn busy_object(stage: &Stage, name: &str) {
    let source = format!(
        "static __attribute__((noipa)) long {name}(void) {{ for (int n = 0; n < 100000000; n++) asm(\"\"); return 0; }}
        long entry(void) {{ return {name}() + 1; }}"
    );
    stage.folder.compile(&format!("{name}.c"), &source, "-O1");
}

fn stage_with_objects() -> Stage {
    let stage = Stage::new();
    ["first", "other"].into_iter().for_each(|name| busy_object(&stage, name));
    stage
}

/// A process's map file, which is removed on drop.
pub struct Map(PathBuf);

impl Map {
    pub fn of(process: &str) -> Self {
        Self(format!("/tmp/perf-{}.map", process.trim()).into())
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.0).unwrap()
    }

    fn names(&self) -> Vec<String> {
        self.text().lines().map(|line| line.splitn(3, ' ').nth(2).unwrap().to_owned()).collect()
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        fs::remove_file(&self.0).ok();
    }
}

/// The names in a process's jitdump file, which must be made of whole records.
fn dumped_names(stage: &Stage, process: &str) -> Vec<String> {
    let dump = fs::read(stage.folder.path(&format!("jit-{}.dump", process.trim()))).unwrap();
    let (mut rest, mut names) = (&dump[40..], Vec::new());
    while !rest.is_empty() {
        let record = rest.split_off(..u32::from_le_bytes(rest[4..8].try_into().unwrap()) as usize).unwrap();
        names.push(std::ffi::CStr::from_bytes_until_nul(&record[56..]).unwrap().to_str().unwrap().to_owned());
    }
    names
}

pub fn perf(stage: &Stage, arguments: &str) -> Command {
    let mut perf = stage.prepare(Command::new("perf"));
    perf.args(arguments.split(' ')).env("HOME", stage.folder.path(""));
    perf
}

/// perf would see only the emulator.
pub fn can_record(stage: &Stage) -> bool {
    have_real_cpu() && have(&["perf"]) && {
        let works = perf(stage, "stat -e cpu-clock:u true").output().unwrap().status.success();
        if !works {
            skip("the right to use perf");
        }
        works
    }
}

/// What the host printed, and a line for each sample: the thread's name, an address, and the symbol.
fn record(stage: &Stage, formats: &str, arguments: &str) -> (String, String) {
    let mut record = perf(stage, "record -q -N --no-bpf-event -e cpu-clock:u -F 2000 -k mono -o perf.data");
    let printed = stdout_of(record.env("JITCORE_PERF", formats).arg(&stage.host).args(arguments.split(' ')));
    if formats.contains("jitdump") {
        stdout_of(&mut perf(stage, "inject --jit -i perf.data -o injected.data"));
        stage.folder.shell("mv injected.data perf.data");
    }
    (printed, stdout_of(&mut perf(stage, "script -F comm,ip,sym")))
}

#[test]
fn perf_names_libraries_and_blocks_in_parent_and_child() {
    let stage = stage_with_objects();
    if !can_record(&stage) {
        return;
    }
    for formats in ["map", "map,jitdump", "jitdump"] {
        let (processes, samples) = record(&stage, formats, "busy first.o other.o");
        let _maps: Vec<_> = processes.split(' ').map(Map::of).collect();
        // Runs of samples in one function. The few in other code are left out.
        let samples: Vec<Vec<_>> = samples.lines().map(|line| line.split_whitespace().collect()).collect();
        let named = samples.iter().map(|words| format!("{} {}", words[0], words[2..].join(" ")));
        let named: Vec<_> = named.collect();
        let mut runs: Vec<_> =
            named.chunk_by(|a, b| a == b).filter(|run| run.len() >= 5).map(|run| &run[0][..]).collect();
        runs.dedup();
        let runs = runs.join("\n");
        assert_in_order(
            &runs,
            &["host hot block", "host block_", "child first", "child other", "child first", "host first"],
        );
    }
    assert_in_order(
        &stdout_of(&mut perf(&stage, "script -F ip,sym,srcline --comms host")),
        &["hot block", "script.rb:5"],
    );
}

#[test]
fn jitdump_tells_apart_code_at_one_address() {
    let stage = stage_with_objects();
    if can_record(&stage) {
        let (_, samples) = record(&stage, "jitdump", "reuse first.o other.o first.o");
        assert_in_order(&samples, &[" first\n", " other\n", " first\n"]);
    }
}

#[test]
fn a_child_that_calls_nothing_has_files_with_the_live_code() {
    let stage = stage_with_objects();
    let printed = stdout_of(stage.play("idle-child first.o other.o").env("OPTION_PERF", "3"));
    let [entry, parent, child] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
        panic!("{printed}")
    };
    for (process, expected) in
        [(parent, &["other", "entry", "first", "entry"][..]), (child, &["first", "entry"])]
    {
        let map = Map::of(process);
        assert_eq!(map.names(), expected);
        assert_eq!(dumped_names(&stage, process), expected);
        assert!(map.text().lines().last().unwrap().starts_with(&format!("{entry} ")));
        assert_eq!(fs::metadata(&map.0).unwrap().permissions().mode() & 0o077, 0);
    }
}

#[test]
fn nothing_is_written_unless_it_is_asked_for() {
    let stage = stage_with_objects();
    let process = stdout_of(&mut stage.play("descriptors first.o other.o"));
    assert!(!Map::of(&process).0.exists() && !stage.folder.shell("ls").contains("jit-"));
    let refusal = stdout_of(stage.play("once").env("JITCORE_PERF", "map,dump"));
    assert_in_order(&refusal, &["JITCORE_PERF has 'dump'", "map,jitdump"]);
}

#[test]
fn the_host_may_reuse_descriptors_and_limit_file_sizes() {
    let stage = stage_with_objects();
    let process = stdout_of(stage.play("descriptors first.o other.o").env("JITCORE_PERF", "map,jitdump"));
    assert_eq!(Map::of(&process).names(), ["first", "entry", "other", "entry"]);
    assert_eq!(dumped_names(&stage, &process), ["first", "entry", "other", "entry"]);

    let process = stdout_of(stage.play("size-limit first.o").env("JITCORE_PERF", "map,jitdump"));
    let map = Map::of(&process);
    assert!(map.text().ends_with(" entry\n") && (200..=300).contains(&map.text().len()));
    assert_eq!(dumped_names(&stage, &process)[..2], ["first", "entry"]);
}

#[test]
fn names_stay_text_and_functions_with_no_size_get_one() {
    let stage = Stage::new();
    let source =
        ".text\n.globl entry, _ZN5space4workEi, line_break\nentry: ret\n.balign 16\n_ZN5space4workEi: ret
        .balign 32\nline_break: .skip 8\n.section .note.GNU-stack,\"\"\n";
    let object = stage.folder.compile("names.s", source, "");
    let mut bytes = fs::read(&object).unwrap();
    let name = bytes.windows(10).position(|window| window == b"line_break").unwrap();
    bytes[name + 4] = b'\n';
    fs::write(object, bytes).unwrap();
    let map = Map::of(&stdout_of(stage.play("reuse names.o").env("JITCORE_PERF", "map")));
    let text = map.text();
    let lines: Vec<_> = text.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(lines, ["10 entry", "10 space::work(int)", "8 line\\nbreak"]);
}

/// Runs the host in a shell's place, after `prepare` has put something at `$file`, for both of its files.
fn after_preparing(stage: &Stage, prepare: &str, variable: (&str, &str)) -> (Map, String) {
    let script =
        format!("echo $$; for file in /tmp/perf-$$.map jit-$$.dump; do {prepare}; done; exec \"$@\"");
    let host = stage.play("once first.o");
    let mut shell = stage.prepare(Command::new("sh"));
    shell
        .args(["-ec", &script, "sh"])
        .arg(host.get_program())
        .args(host.get_args())
        .env(variable.0, variable.1);
    let printed = stdout_of(&mut shell);
    let (process, rest) = printed.split_once('\n').unwrap();
    (Map::of(process), rest.to_owned())
}

#[test]
fn links_pipes_and_other_users_files_are_not_written_through() {
    let stage = stage_with_objects();
    // A hard link cannot cross file systems.
    let precious = tempfile::NamedTempFile::new_in("/tmp").unwrap();
    let path = precious.path().display();
    let mut obstacles = vec![
        format!("ln -s {path} $file"),
        format!("ln {path} $file 2>/dev/null || touch $file"),
        "ln -s $PWD/absent $file".into(),
        "mkfifo $file".into(),
    ];
    if stage.folder.shell("id -u") == "0\n" {
        obstacles.push("touch $file; chmod 666 $file; chown 65534 $file".into());
    }
    for obstacle in &obstacles {
        let (map, printed) = after_preparing(&stage, obstacle, ("JITCORE_PERF", "map,jitdump"));
        assert_eq!(printed, "result 1\n");
        assert_eq!(fs::metadata(&map.0).map_or(0, |metadata| metadata.len()), 0, "{obstacle}");
        let (_map, printed) = after_preparing(&stage, obstacle, ("OPTION_PERF", "1"));
        assert!(printed.starts_with("cannot write the perf map: /tmp/perf-"), "{obstacle}: {printed}");
    }
    assert!(fs::read(precious.path()).unwrap().is_empty() && !stage.folder.path("absent").exists());
    let dumps = stage.folder.shell("find . -name 'jit-*.dump' -type f -size +0");
    assert!(
        dumps.lines().count() == obstacles.len() && dumps.lines().all(|dump| dump.starts_with("./jitcore-"))
    );
}

#[test]
fn another_jits_lines_stay_and_an_earlier_processs_go() {
    let stage = stage_with_objects();
    let (map, _) = after_preparing(&stage, "echo 10 10 theirs >$file", ("JITCORE_PERF", "map"));
    assert_eq!(map.names(), ["theirs", "first", "entry"]);
    // An emulator makes up the time at which the process started.
    if emulator().is_none() {
        let stale = "echo 10 10 theirs >$file; touch -d '1 minute ago' $file";
        assert_eq!(after_preparing(&stage, stale, ("JITCORE_PERF", "map")).0.names(), ["first", "entry"]);
    }
}

#[test]
fn names_outlast_another_jits_writes_and_a_shortage_of_descriptors() {
    let stage = Stage::new();
    let process = stdout_of(stage.play("lost-names").env("JITCORE_PERF", "map,jitdump"));
    let expected = ["a line that is longer than ours", "before", "after", "theirs", "late", "last"];
    assert_eq!(Map::of(&process).names(), expected);
    assert_eq!(dumped_names(&stage, &process), ["before", "after", "late", "last"]);
}

#[test]
fn the_manuals_profiles_work() {
    let stage = Stage::new();
    if !can_record(&stage) {
        return;
    }
    let source = "#include <stdio.h>\n#include <unistd.h>
        static __attribute__((noipa)) void work(void) { for (int n = 0; n < 200000000; n++) asm(\"\"); }
        int main(void) { printf(\"%d\\n\", getpid()); work(); }";
    stage.folder.compile("main.c", source, "-O1");
    for number in [1, 2] {
        let printed =
            stdout_of(shell_with_jitcore(&stage, manual_snippet(number)).env("HOME", stage.folder.path("")));
        let _map = Map::of(printed.lines().next().unwrap());
        assert_in_order(&printed, &["[.] work"]);
    }
}
