//! The second tier's text. For a module in which `@f` counts in `@n` and passes its own address on:
//!
//! ```text
//! @first.n = available_externally dso_local externally_initialized global i64 0
//! declare dso_local void @first.f()
//! define hidden void @f() { store i64 1, ptr @first.n   call void @f()   call void @g(ptr @first.f) ... }
//! @bodies = constant [1 x ptr] [ptr @f]
//! ```

use std::collections::HashMap;

use jitcore_base::error::{Error, ErrorKind, Result};
use jitcore_base::room::no_memory;
use jitcore_ir::{GlobalKind, Linkage, Visibility};
use memchr::memmem;

use super::plan::{Exported, Fate, Plan};
use super::text::{Mention, mention, spell, words};

/// Linkage, preemption and visibility.
const BINDING: [&str; 18] = [
    "private",
    "internal",
    "available_externally",
    "linkonce",
    "weak",
    "common",
    "appending",
    "extern_weak",
    "linkonce_odr",
    "weak_odr",
    "external",
    "dso_local",
    "dso_preemptable",
    "default",
    "hidden",
    "protected",
    "dllimport",
    "dllexport",
];

fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|known| known.as_bytes() == word)
}

/// How a global is spelled in each kind of place.
#[derive(Clone)]
struct Spellings {
    own: Vec<u8>,
    import: Vec<u8>,
    call: Vec<u8>,
    address: Vec<u8>,
}

struct Writer<'a> {
    plan: &'a Plan<'a>,
    spellings: Vec<Spellings>,
    out: Vec<u8>,
}

pub fn module(plan: &Plan<'_>, exported: &Exported<'_>) -> Result<Vec<u8>> {
    let mut writer = Writer { plan, spellings: spellings(plan, exported), out: Vec::new() };
    writer.out.try_reserve(plan.text.len() + plan.text.len() / 4).map_err(|_| no_memory())?;
    let mut lines = plan.text.split(|&byte| byte == b'\n').peekable();
    let is_preamble = |line: &&[u8]| {
        line.is_empty() || [&b";"[..], b"source_filename", b"target "].iter().any(|it| line.starts_with(it))
    };
    while let Some(line) = lines.next_if(is_preamble) {
        writer.put(&[line, b"\n"]);
    }
    // LLVM 15 takes pointers to be typed unless it meets this one first.
    writer.put(&[b"@jitcore.opaque = external global ptr\n"]);
    while let Some(line) = lines.next() {
        if line.starts_with(b"@") {
            writer.variable_or_alias(line)?;
        } else if line.starts_with(b"declare ") {
            writer.function(line)?;
        } else if line.starts_with(b"define ") {
            let has_body = writer.function(line)?;
            for line in lines.by_ref().take_while(|line| *line != b"}").filter(|_| has_body) {
                writer.line(line)?;
            }
            writer.put(&[if has_body { b"}\n" } else { b"" }]);
        } else if let Some(at) = memmem::find(line, b"!\"PIE Level\"").filter(|_| line.starts_with(b"!")) {
            // In a program, LLVM would expect the first tier's thread-local variables in static TLS.
            writer.put(&[&line[..at + 2], b"former ", &line[at + 2..], b"\n"]);
        } else if !line.starts_with(b"$") {
            writer.line(line)?;
        }
    }
    let bodies: Vec<_> =
        plan.moved().map(|index| [b"ptr ", &writer.spellings[index].own[..]].concat()).collect();
    let head = format!("@{} = constant [{} x ptr] [", plan.bodies_name(), bodies.len());
    writer.put(&[head.as_bytes(), &bodies.join(&b", "[..]), b"]\n"]);
    Ok(writer.out)
}

fn spellings(plan: &Plan<'_>, exported: &Exported<'_>) -> Vec<Spellings> {
    let globals = &plan.module.globals;
    let of = |index: usize| {
        let (name, import) = (plan.name(index), spell(plan.import_name(index).as_bytes()));
        // LLVM before 18 allows no gap among the numbers of unnamed globals.
        let own = if name.is_empty() { format!("@jitcore.unnamed.{index}").into() } else { spell(name) };
        let is_function = matches!(globals[index].kind, GlobalKind::Function(_));
        let (calls_own, points_to_own) = match plan.fates[index] {
            Fate::Directive => (true, true),
            Fate::Copied => (true, !is_function),
            Fate::Moved => (plan.is_own(index), false),
            Fate::Imported => (plan.keeps_name(index), plan.keeps_name(index) && !exported.contains(name)),
        };
        let [call, address] =
            [calls_own, points_to_own].map(|is_own| if is_own { &own } else { &import }.clone());
        Spellings { own, import, call, address }
    };
    let mut all: Vec<_> = (0..globals.len()).map(of).collect();
    // An alias is its function, so that calls of it are direct and the two addresses compare as equal.
    let functions =
        (0..globals.len()).filter(|&index| matches!(globals[index].kind, GlobalKind::Function(_)));
    let by_address: HashMap<_, _> =
        functions.filter_map(|index| Some((plan.address(index)?, index))).collect();
    for index in (0..globals.len()).filter(|&index| matches!(globals[index].kind, GlobalKind::Alias(_))) {
        if let Some(&function) = plan.address(index).and_then(|address| by_address.get(&address)) {
            (all[index].call, all[index].address) =
                (all[function].call.clone(), all[function].address.clone());
        }
    }
    all
}

impl Writer<'_> {
    fn put(&mut self, pieces: &[&[u8]]) {
        pieces.iter().for_each(|piece| self.out.extend_from_slice(piece));
    }

    fn put_words<'w>(&mut self, words: impl IntoIterator<Item = &'w [u8]>) {
        words.into_iter().for_each(|word| self.put(&[word, b" "]));
    }

    /// `None` for an intrinsic that LLVM put in place of an older one.
    fn index_of(&self, found: &Mention<'_>) -> Result<Option<usize>> {
        match self.plan.index_of(&found.name()) {
            None if !found.spelling.starts_with(b"@llvm.") => Err(unexpected(&format!(
                "added the global {}",
                jitcore_base::text::printable(found.spelling)
            ))),
            index => Ok(index.filter(|&index| self.plan.fates[index] != Fate::Directive)),
        }
    }

    fn line(&mut self, line: &[u8]) -> Result<()> {
        self.renamed(line, false).map(|()| self.out.push(b'\n'))
    }

    fn renamed(&mut self, mut rest: &[u8], only_calls: bool) -> Result<()> {
        while let Some(found) = mention(rest) {
            let spelling = match self.index_of(&found)?.map(|index| &self.spellings[index]) {
                None => found.spelling,
                Some(spellings) if found.before.ends_with(b"blockaddress(") => &spellings.own,
                Some(spellings) if only_calls || found.after.starts_with(b"(") => &spellings.call,
                Some(spellings) => &spellings.address,
            };
            self.out.extend_from_slice(found.before);
            self.out.extend_from_slice(spelling);
            rest = found.after;
        }
        self.out.extend_from_slice(rest);
        Ok(())
    }

    /// Copies the end of a global's line, without its comdat.
    fn properties(&mut self, text: &[u8], only_calls: bool) -> Result<()> {
        let is_comdat = |word: &[u8]| matches!(word, b"comdat" | b"comdat,") || word.starts_with(b"comdat(");
        let mut kept: Vec<&[u8]> = Vec::new();
        for word in words(text) {
            match kept.last_mut() {
                Some(last) if is_comdat(word) && !word.ends_with(b",") => {
                    *last = last.strip_suffix(b",").unwrap_or(last)
                }
                _ if is_comdat(word) => {}
                _ => kept.push(word),
            }
        }
        self.renamed(&kept.join(&b' '), only_calls).map(|()| self.out.push(b'\n'))
    }

    /// Says whether the body, if there is one, is to follow.
    fn function(&mut self, line: &[u8]) -> Result<bool> {
        let found = mention(line).ok_or_else(|| unexpected("printed a function with no name"))?;
        let Some(index) = self.index_of(&found)? else { return self.line(line).map(|()| false) };
        let (plan, Spellings { own, import, .. }) = (self.plan, self.spellings[index].clone());
        let result: Vec<_> =
            words(found.before).skip(1).filter(|word| !is_among(word, &BINDING) && word[0] != b'!').collect();
        let mut declare = |binding: &[u8], name: &[u8]| {
            let mut rest = words(found.after);
            self.put(&[b"declare ", binding]);
            self.put_words(result.iter().copied());
            self.put(&[name, rest.next().unwrap_or_default(), b" "]);
            self.put_words(rest.filter(|word| word[0] == b'#' || word.starts_with(b"addrspace(")));
            self.put(&[b"\n"]);
        };
        let is_null = plan.address(index) == Some(0);
        let binding: &[u8] = if is_null { b"extern_weak " } else { b"" };
        declare(if plan.is_own(index) { b"dso_local " } else { binding }, &import);
        if plan.fates[index] == Fate::Imported {
            if plan.keeps_name(index) {
                declare(binding, &own);
            }
            return Ok(false);
        }
        self.put(&[if plan.is_exported(index) { b"define hidden " } else { b"define internal " }]);
        self.put_words(result);
        self.put(&[&own]);
        // LLVM knows a personality by its name.
        self.properties(found.after, true).map(|()| true)
    }

    fn variable_or_alias(&mut self, line: &[u8]) -> Result<()> {
        let found = mention(line).ok_or_else(|| unexpected("printed a variable with no name"))?;
        let Some(index) = self.index_of(&found)? else { return Ok(()) };
        let (plan, Spellings { own, import, .. }) = (self.plan, self.spellings[index].clone());
        if plan.fates[index] == Fate::Copied {
            self.put(&[&own, b" "]);
            return self.properties(found.after, false);
        }
        let is_keyword = |word: &[u8]| is_among(word, &["global", "constant", "alias", "ifunc"]);
        let prefixes: Vec<_> = words(found.after).take_while(|word| !is_keyword(word)).collect();
        let rest = &found.after[prefixes.iter().map(|word| word.len() + 1).sum()..];
        let has = |list: &[&str]| prefixes.iter().any(|word| is_among(word, list));

        let global = &plan.module.globals[index];
        let (has_initializer, is_constant) = match global.kind {
            GlobalKind::Variable { initializer, is_constant } => (initializer.is_some(), is_constant),
            _ => (false, false),
        };
        // The blocks may be those of a function that the second tier lacks.
        let is_opaque = !matches!(global.kind, GlobalKind::Variable { .. })
            || memmem::find(rest, b"blockaddress(").is_some();
        let linkage: &[u8] = match () {
            () if has_initializer && !is_opaque => b"available_externally ",
            () if global.linkage == Linkage::ExternalWeak => b"extern_weak ",
            () => b"external ",
        };
        let is_final = global.is_final || global.visibility != Visibility::Default;
        let is_near = global.is_defined()
            && (global.linkage.is_local() || global.linkage == Linkage::External && is_final);
        let access: &[u8] = match () {
            () if global.is_thread_local => b"thread_local ",
            () if is_near && !is_opaque => b"dso_local ",
            () => b"",
        };
        self.put(&[&import, b" = ", linkage, access]);
        self.put_words(prefixes.iter().copied().filter(|word| word.starts_with(b"addrspace(")));
        if is_opaque {
            self.put(&[b"global [0 x i8]\n"]);
            return Ok(());
        }
        let may_differ = has(&["weak", "linkonce", "available_externally", "externally_initialized"]);
        if has_initializer && (may_differ || !is_constant) {
            self.put(&[b"externally_initialized"]);
        }
        self.put(&[b" "]);
        if memmem::find(rest, b", comdat").is_some() {
            return self.properties(rest, false);
        }
        self.line(rest)
    }
}

fn unexpected(deed: &str) -> Error {
    ErrorKind::Unsupported(format!("LLVM {deed}")).into()
}
