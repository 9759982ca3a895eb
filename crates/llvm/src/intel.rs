//! Intel syntax that LLVM's assembler takes, but reads otherwise than GNU as does.

use memchr::memmem;

/// Before this release, `call [slot]` is assembled as `call slot`.
pub const FIRST_LLVM_WITH_ABSOLUTE_BRANCHES: u32 = 17;

/// For source in Intel syntax that LLVM has rejected.
pub const REMEDY: &str = "LLVM reads only a part of GNU's Intel syntax; compile with -masm=att, or assemble the \
    file with `cc -c`";

/// The first line of each kind that LLVM may misread.
#[derive(Debug, Default, PartialEq)]
pub struct Hazards {
    /// A call or jump through memory that no register addresses.
    pub absolute_branch: Option<usize>,
    /// An operand such as `1 << 2 + 1`. LLVM ranks its operators as C does, and GNU as does not.
    pub mixed_operators: Option<usize>,
}

pub fn is_used(text: &[u8]) -> bool {
    memmem::find(text, b".intel_syntax").is_some()
}

pub fn hazards(text: &[u8]) -> Hazards {
    let (mut hazards, mut is_intel) = (Hazards::default(), false);
    for (line, number) in code_of(text).split('\n').zip(1..) {
        for statement in line.split(';') {
            let (mnemonic, operands) = instruction(statement);
            match mnemonic {
                ".intel_syntax" => is_intel = true,
                ".att_syntax" => is_intel = false,
                _ if !is_intel || mnemonic.starts_with('.') || operands.contains('=') => {}
                _ => {
                    if matches!(mnemonic, "call" | "jmp") && may_be_absolute_memory(operands) {
                        hazards.absolute_branch.get_or_insert(number);
                    }
                    if operands.split(',').any(mixes_operators) {
                        hazards.mixed_operators.get_or_insert(number);
                    }
                }
            }
        }
    }
    hazards
}

/// The text in lower case, without its comments, strings and character constants. Lines keep their numbers.
fn code_of(mut text: &[u8]) -> String {
    let mut code = String::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let len = match text {
            [b'#', ..] | [b'/', b'/', ..] => memchr::memchr(b'\n', text),
            [b'/', b'*', body @ ..] => memmem::find(body, b"*/").map(|end| end + 4),
            [b'\'', b'\\', _, b'\'', ..] => Some(4),
            [b'\'', _, b'\'', ..] => Some(3),
            [b'"', ..] => {
                let mut is_escaped = false;
                let end = rest.iter().position(|&byte| {
                    let is_end = byte == b'"' && !is_escaped;
                    is_escaped = byte == b'\\' && !is_escaped;
                    is_end
                });
                end.map(|end| end + 2)
            }
            _ => {
                code.push(first.to_ascii_lowercase().into());
                text = rest;
                continue;
            }
        };
        let skipped;
        (skipped, text) = text.split_at(len.unwrap_or(text.len()));
        code.push(' ');
        code.extend(memchr::memchr_iter(b'\n', skipped).map(|_| '\n'));
    }
    code
}

fn is_in_word(letter: char) -> bool {
    letter.is_alphanumeric() || "_.$@\\".contains(letter)
}

/// The mnemonic or directive that follows any labels and prefixes, and its operands.
fn instruction(mut statement: &str) -> (&str, &str) {
    loop {
        let start = statement.trim_start();
        let (word, rest) = start.split_at(start.find(|letter| !is_in_word(letter)).unwrap_or(start.len()));
        statement = match rest.trim_start().strip_prefix(':') {
            Some(after_label) => after_label,
            None if matches!(word, "notrack" | "bnd" | "rex64") => rest,
            None => return (word, rest),
        };
    }
}

/// A macro's argument could be anything.
fn may_be_absolute_memory(operand: &str) -> bool {
    let mut words = operand.split(|letter| !is_in_word(letter));
    let is_memory = operand.contains(['[', '\\']) || words.clone().any(|word| word == "ptr");
    let has_segment = operand.contains(':');
    is_memory && !has_segment && !words.any(is_address_register)
}

fn is_address_register(word: &str) -> bool {
    let is_numbered = |name: &str| matches!(name.trim_end_matches('d').parse(), Ok(8..=31u8));
    word.strip_prefix(['r', 'e'])
        .is_some_and(|name| ["ax", "bx", "cx", "dx", "si", "di", "bp", "sp", "ip"].contains(&name))
        || word.strip_prefix('r').is_some_and(is_numbered)
}

/// Whether a shift or a bitwise operator meets another operator with no parentheses to order them.
fn mixes_operators(operand: &str) -> bool {
    let is_bitwise = |operator| "<>|&^".contains(operator);
    // The last operator at each depth of parentheses.
    let mut last = vec![None];
    for letter in operand.chars() {
        match letter {
            '(' => last.push(None),
            ')' if last.len() > 1 => drop(last.pop()),
            '+' | '-' | '*' | '/' | '<' | '>' | '|' | '&' | '^' => {
                let earlier = last.last_mut().and_then(|last| last.replace(letter));
                if earlier
                    .is_some_and(|earlier| earlier != letter && (is_bitwise(earlier) || is_bitwise(letter)))
                {
                    return true;
                }
            }
            _ => {}
        }
    }
    false
}

#[test]
fn only_instructions_in_intel_syntax_are_hazards() {
    let of = |body: &str| hazards(format!(".intel_syntax noprefix\n{body}").as_bytes());
    for harmless in [
        "call f; jmp rax; call [r10d]; jmp [8*R11 + table]; call fs:[8]; call QWORD PTR slot[rip]",
        "# call [slot]\n/* nop\ncall [slot] */ .ascii \"\\\"; call [slot]\"",
        "mov eax, (1 << 2) + 1; or eax, 1 | 2 | 4; lea rax, [rax + 4*rbx - 1]; cmp al, '|' - 1",
        ".long 1 << 2 + 1\nsize = 1 << 2 + 1\n.att_syntax\nmov $1 << 2 + 1, %eax",
    ] {
        assert_eq!(of(harmless), Hazards::default(), "{harmless}");
    }
    assert_eq!(of("/*\n*/ cmp al, '#'; a: b: notrack JMP [slot]").absolute_branch, Some(3));
    assert_eq!(of("nop\nmov eax, 2 * (3 | 4 & 1)").mixed_operators, Some(3));
}
