//! The linker scripts that stand in for libraries, such as glibc's `libm.so`.

/// The paths and `-lNAME` words in a script's `GROUP` and `INPUT` commands. `None` if the bytes are anything else.
pub fn script_inputs(bytes: &[u8]) -> Option<Vec<&str>> {
    let text = std::str::from_utf8(bytes).ok()?.trim_start_matches('\u{feff}');
    let mut pieces = text.split("/*");
    let outside_comments =
        pieces.next().into_iter().chain(pieces.filter_map(|piece| Some(piece.split_once("*/")?.1)));
    let tokens =
        outside_comments.flat_map(|piece| piece.split('"').enumerate()).flat_map(|(index, piece)| {
            let is_bare = move |characters: &'static str| {
                move |found: char| index % 2 == 0 && characters.contains(found)
            };
            (piece.split(is_bare(" \t\r\n,;")).flat_map(move |word| word.split_inclusive(is_bare("()"))))
                .flat_map(move |word| {
                    <[&str; 2]>::from(word.split_at(word.trim_end_matches(is_bare("()")).len()))
                })
                .filter(|token| !token.is_empty())
        });

    let (mut inputs, mut command, mut depth) = (Vec::new(), "", 0usize);
    for token in tokens {
        match (token, depth) {
            ("(", _) => depth += 1,
            (")", _) => depth = depth.checked_sub(1)?,
            ("GROUP" | "INPUT" | "OUTPUT_FORMAT" | "OUTPUT_ARCH", 0) => command = token,
            (_, 0) => return None,
            ("AS_NEEDED", _) => {}
            _ if !command.starts_with("OUTPUT_") => inputs.push(token),
            _ => {}
        }
    }
    (depth == 0 && !inputs.is_empty()).then_some(inputs)
}

#[test]
fn reads_groups_and_refuses_other_scripts() {
    let libm = b"/* GNU ld script\r\n*/\nOUTPUT_FORMAT(elf64-x86-64)\nGROUP ( libm.so.6  AS_NEEDED(libmvec.so.1), -lgcc )";
    assert_eq!(script_inputs(libm), Some(vec!["libm.so.6", "libmvec.so.1", "-lgcc"]));
    let quoted = b"OUTPUT_ARCH(i386:x86-64); INPUT(\"my lib (old).a\" b.o);";
    assert_eq!(script_inputs(quoted), Some(vec!["my lib (old).a", "b.o"]));
    assert_eq!(script_inputs(b"SECTIONS { }"), None);
    assert_eq!(script_inputs(b"GROUP ( a.so"), None);
}
