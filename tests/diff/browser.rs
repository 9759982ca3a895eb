//! The report page, in a real browser.

use crate::command::run;
use crate::support::{Folder, have};

const HOSTILE: &str = "</script><img src=x onerror=document.title=1><!--";

/// Functions f0 and so on, of which each grows by its number modulo 50, and one with a hostile name.
fn page(functions: usize) -> Option<Folder> {
    if !have(&["chromium", "llvm-mc-22"]) {
        return None;
    }
    let folder = Folder::new();
    for (side, name) in ["a", "b"].into_iter().enumerate() {
        let names = (0..functions).map(|number| format!("f{number}")).chain([format!("\"{HOSTILE}\"")]);
        let source = names.enumerate().map(|(number, name)| {
            let (growth, constant) = (side * (number % 50), 0x1110 + side);
            let body = format!("1: add ${constant}, %ecx\ndec %edi\njne 1b\n.fill {growth},1,0x50\nret");
            format!(".globl {name}\n.type {name},@function\n{name}:\n{body}\n.size {name},.-{name}\n")
        });
        folder.write("a.s", source.collect::<String>());
        folder.shell(&format!("llvm-mc-22 -triple=x86_64-linux-gnu -filetype=obj a.s -o {name}.o"));
    }
    assert_eq!(run(&folder, "diff -s --html page.html a.o b.o").0, 1);
    Some(folder)
}

/// What the browser has drawn for a view, without the data.
fn drawn(folder: &Folder, view: &str) -> String {
    let document = folder.shell(&format!(
        "chromium --headless --disable-background-networking --disable-component-update --no-first-run \
         --host-resolver-rules='MAP * ~NOTFOUND' --user-data-dir=profile $([ $(id -u) != 0 ] || echo --no-sandbox) \
         --dump-dom \"file://$PWD/page.html#{view}\" 2>/dev/null"
    ));
    assert!(!document.contains("<img") && document.contains("<title>jitcore diff: a.o and b.o</title>"));
    document[..document.find("<style>").unwrap()].to_owned()
}

fn names(drawn: &str) -> Vec<&str> {
    drawn.split("</b><code>").skip(1).map(|rest| rest.split_once('<').unwrap().0).collect()
}

#[test]
fn a_hostile_name_stays_text_and_its_listing_is_marked() {
    let Some(folder) = page(3) else { return };
    let drawn = drawn(&folder, "filter=IMG");
    assert_eq!(names(&drawn), [HOSTILE.replace('<', "&lt;").replace('>', "&gt;")]);
    for wanted in
        ["add", "ecx", "<mark>0x1111</mark>", "┌►", "└─", "% similar", "1 of 4", "class=\"larger\"><i"]
    {
        assert!(drawn.contains(wanted), "no {wanted} in {drawn}");
    }
    assert!(!drawn.contains("<mark>ecx"));
}

#[test]
fn ten_thousand_functions_are_sorted_and_drawn_a_page_at_a_time() {
    let Some(folder) = page(10_000) else { return };
    let drawn = drawn(&folder, "sort=growth");
    assert_eq!(names(&drawn), Vec::from_iter((0..200).map(|number| format!("f{}", number * 50 + 49))));
    assert!(drawn.contains("10001 of 10001") && !drawn.contains("class=\"listing\""));
}
