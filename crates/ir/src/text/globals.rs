//! What stands at the top level: variables, aliases, functions' headers, comdats and metadata.

use super::Reader;
use super::cursor::unescape;
use super::keywords::opcode;
use super::names::Name;
use crate::{
    Comdat, Error, Function, Global, GlobalKind, Linkage, Result, Signature, Span, Type, Visibility,
};

impl<'a> Reader<'a> {
    pub(super) fn top_level(&mut self) -> Result<()> {
        match self.at.peek() {
            b'%' => return self.type_definition(),
            b'@' => return self.variable_or_alias(),
            b'$' => return self.comdat_definition(),
            b'!' => return self.metadata_definition(),
            b'^' => return self.summary_entry(),
            _ => {}
        }
        let (before, word) = (self.at, self.at.word());
        self.at.advance(word.len());
        match word {
            b"define" | b"declare" => self.function(word == b"define", before.offset()),
            b"attributes" => self.group_definition(),
            b"source_filename" => self.at.expect(b'=').and_then(|()| self.at.quoted().map(drop)),
            b"target" => {
                let is_triple = self.at.eat_word(b"triple");
                if !is_triple {
                    self.at.expect_word(b"datalayout")?;
                }
                self.at.expect(b'=')?;
                *(if is_triple { &mut self.module.triple } else { &mut self.module.data_layout }) =
                    self.string()?;
                Ok(())
            }
            b"module" => {
                self.at.expect_word(b"asm")?;
                let is_blank = self.at.quoted()?.trim_ascii().is_empty();
                if is_blank { Ok(()) } else { Err(Error::declined("inline assembly").at(before.offset())) }
            }
            b"uselistorder" | b"uselistorder_bb" => self.skip_use_list_order(),
            _ => Err(before.expected("a definition or a declaration")),
        }
    }

    /// The order of uses, which ends in `{ 1, 0 }`, changes nothing.
    pub(super) fn skip_use_list_order(&mut self) -> Result<()> {
        let rest = self.at.rest();
        let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        self.at.advance(memchr::memrchr(b'}', line).ok_or_else(|| self.at.expected("a list of uses"))? + 1);
        Ok(())
    }

    fn metadata_definition(&mut self) -> Result<()> {
        let name = self.at.name(1)?;
        self.module.has_debug_info |= name == Name::Text(b"llvm.dbg.cu");
        self.at.expect(b'=')?;
        self.at.eat_word(b"distinct");
        self.at.skip_metadata()
    }

    /// ThinLTO's `^3 = kind: (...)`.
    fn summary_entry(&mut self) -> Result<()> {
        self.at.name(1)?;
        self.at.expect(b'=')?;
        self.at.name(0)?;
        self.at.expect(b':')?;
        if self.at.peek() == b'(' { self.at.skip_brackets() } else { self.at.number().map(drop) }
    }

    fn symbol_name(&mut self, name: Name<'_>) -> Span<u8> {
        let start = self.module.bytes.len();
        if let Name::Text(text) = name {
            unescape(text, &mut self.module.bytes);
        }
        Span::since(start, &self.module.bytes)
    }

    fn comdat_number(&mut self, name: Name<'a>, offset: u32) -> u32 {
        let next = self.module.comdats.len() as u32;
        let number = *self.comdats.item(name, offset, || next);
        if number == next {
            let name = self.symbol_name(name);
            self.module.comdats.push(Comdat { name, is_deduplicated: true });
        }
        number
    }

    fn comdat_definition(&mut self) -> Result<()> {
        let (offset, name) = (self.at.offset(), self.at.name(1)?);
        let number = self.comdat_number(name, offset);
        self.comdats.define(name, offset, || number)?;
        self.at.expect(b'=')?;
        self.at.expect_word(b"comdat")?;
        let is_deduplicated = self.at.eat_known(|word| match word {
            b"any" => Some(true),
            b"nodeduplicate" => Some(false),
            _ => None,
        });
        self.module.comdats[number as usize].is_deduplicated = is_deduplicated
            .ok_or_else(|| self.at.expected("'any' or 'nodeduplicate', which are all that ELF has"))?;
        Ok(())
    }

    /// Linkage, visibility and the like. Gives whether the linkage says that there is no initializer.
    fn prefixes(&mut self, global: &mut Global) -> Result<bool> {
        let mut is_external = false;
        loop {
            let word = self.at.word();
            match word {
                b"external" => is_external = true,
                b"extern_weak" => (global.linkage, is_external) = (Linkage::ExternalWeak, true),
                b"private" => global.linkage = Linkage::Private,
                b"internal" => global.linkage = Linkage::Internal,
                b"available_externally" => global.linkage = Linkage::AvailableExternally,
                b"linkonce" | b"linkonce_odr" => global.linkage = Linkage::LinkOnce,
                b"weak" | b"weak_odr" => global.linkage = Linkage::Weak,
                b"common" => global.linkage = Linkage::Common,
                b"appending" => global.linkage = Linkage::Appending,
                b"hidden" => global.visibility = Visibility::Hidden,
                b"protected" => global.visibility = Visibility::Protected,
                b"thread_local" => global.is_thread_local = true,
                b"addrspace" => {
                    global.address_type = self.address_space()?;
                    continue;
                }
                b"dso_local" => global.is_final = true,
                b"default"
                | b"dso_preemptable"
                | b"dllimport"
                | b"dllexport"
                | b"unnamed_addr"
                | b"local_unnamed_addr"
                | b"externally_initialized" => {}
                _ => return Ok(is_external),
            }
            self.at.advance(word.len());
            // The general model serves for every other.
            if word == b"thread_local" && self.at.peek() == b'(' {
                self.at.skip_brackets()?;
            }
        }
    }

    /// Takes a section, a comdat, an alignment or a thing of no consequence, if one is here.
    fn property(&mut self, global: &mut Global, name: Name<'a>) -> Result<bool> {
        let (offset, word) = (self.at.offset(), self.at.word());
        if !is_property(word) {
            return Ok(false);
        }
        self.at.advance(word.len());
        match word {
            b"section" => global.section = self.string()?,
            b"align" => global.align = Some(self.alignment()?),
            b"comdat" if self.at.eat(b'(') => {
                let comdat = self.at.name(1)?;
                global.comdat = Some(self.comdat_number(comdat, offset));
                self.at.expect(b')')?;
            }
            b"comdat" => global.comdat = Some(self.comdat_number(name, offset)),
            b"partition" | b"code_model" => _ = self.at.quoted()?,
            b"gc" => return Err(Error::declined("a garbage collector's statepoints").at(offset)),
            b"prefix" | b"prologue" => {
                return Err(Error::declined("data before a function's code").at(offset));
            }
            _ => {}
        }
        Ok(true)
    }

    /// Enters a global under its name, and gives its number.
    fn define_global(&mut self, name: Name<'a>, address_type: Type, offset: u32) -> Result<usize> {
        let globals = &mut self.module.globals;
        let index = *self.globals.define(name, offset, || {
            globals.push(Global { address_type, ..Global::BLANK });
            globals.len() as u32 - 1
        })? as usize;
        self.check_type(address_type, self.module.globals[index].address_type, offset).map(|()| index)
    }

    /// An intrinsic needs no declaration. Only its calls' types matter, so it is given none of its own.
    pub(super) fn declare_intrinsics(&mut self) -> Result<()> {
        for index in 0..self.globals.entries.len() {
            let entry = &mut self.globals.entries[index];
            if !entry.is_defined && matches!(entry.name, Name::Text(text) if text.starts_with(b"llvm.")) {
                entry.is_defined = true;
                let (name, number) = (entry.name, entry.item as usize);
                self.module.globals[number] = Global {
                    name: self.symbol_name(name),
                    kind: GlobalKind::Function(Function::default()),
                    ty: self.module.types.function(Type::VOID, &[], false)?,
                    ..self.module.globals[number]
                };
            }
        }
        Ok(())
    }

    fn variable_or_alias(&mut self) -> Result<()> {
        let (offset, name) = (self.at.offset(), self.at.name(1)?);
        let mut global = Global { name: self.symbol_name(name), offset: Some(offset), ..Global::BLANK };
        self.at.expect(b'=')?;
        let is_external = self.prefixes(&mut global)?;
        let keyword = self.at.word();
        if !matches!(keyword, b"global" | b"constant" | b"alias" | b"ifunc") {
            return Err(self.at.expected("'global', 'constant', 'alias' or 'ifunc'"));
        }
        self.at.advance(keyword.len());
        global.ty = self.ty()?;
        global.kind = if let b"alias" | b"ifunc" = keyword {
            self.at.expect(b',')?;
            let has_type = opcode(self.at.word()).is_none();
            let target = if has_type { self.typed_constant() } else { self.expression() }?;
            global.address_type = self.module.type_of(&[], target);
            if keyword == b"alias" { GlobalKind::Alias(target) } else { GlobalKind::IndirectFunction(target) }
        } else {
            let initializer = if is_external { None } else { Some(self.constant(global.ty)?) };
            GlobalKind::Variable { initializer, is_constant: keyword == b"constant" }
        };
        while self.at.eat(b',') {
            if self.at.peek() == b'!' {
                self.at.skip_attachment()?;
            } else if !self.property(&mut global, name)? {
                return Err(self.at.expected("a property of the variable"));
            }
        }
        if matches!(self.at.peek(), b'#' | b'"') {
            self.function_attributes(|reader, _| reader.at.peek() != b'"')?;
        }
        let index = self.define_global(name, global.address_type, offset)?;
        self.module.globals[index] = global;
        Ok(())
    }

    fn function(&mut self, has_body: bool, offset: u32) -> Result<()> {
        let mut global = Global { offset: Some(offset), ..Global::BLANK };
        while self.at.peek() == b'!' {
            self.at.skip_attachment()?;
        }
        self.prefixes(&mut global)?;
        let convention = self.convention()?;
        let result_flags = self.value_attributes(Self::is_type)?.flags;
        let result = self.ty()?;
        if self.at.peek() != b'@' {
            return Err(self.at.expected("the function's name"));
        }
        let name = self.at.name(1)?;
        global.name = self.symbol_name(name);

        let (first_attribute, mut is_variadic) = (self.module.attributes.len(), false);
        self.begin_body();
        self.at.expect(b'(')?;
        self.list(b')', |reader| {
            if reader.eat_ellipsis(&mut is_variadic)? {
                return Ok(());
            }
            let (ty, attributes) = (reader.ty()?, reader.value_attributes(|_| false)?);
            reader.keep_attributes(reader.type_stack.len(), attributes);
            reader.type_stack.push(ty);
            let (offset, is_named) = (reader.at.offset(), reader.at.peek() == b'%');
            let name = if is_named { Some(reader.at.name(1)?) } else { None };
            if has_body { reader.parameter(name, ty, offset) } else { Ok(()) }
        })?;
        global.ty = self.module.types.function(result, &self.type_stack, is_variadic)?;
        self.type_stack.clear();
        let parameters = Span::since(first_attribute, &self.module.attributes);

        _ = self.at.eat_word(b"unnamed_addr") || self.at.eat_word(b"local_unnamed_addr");
        global.address_type = self.address_space()?;
        let attributes = self.function_attributes(|_, word| {
            is_property(word) || word == b"personality" || starts_top_level(word)
        })?;
        let signature = Signature { convention, is_variadic, result: result_flags, parameters, attributes };
        let mut function = Function { signature, ..Function::default() };
        while self.property(&mut global, name)? {}
        if self.at.eat_word(b"personality") {
            function.personality = Some(self.typed_constant()?);
        }
        let index = self.define_global(name, global.address_type, offset)?;
        if has_body {
            while self.at.peek() == b'!' {
                self.at.skip_attachment()?;
            }
            (function.instructions, function.blocks) = self.function_body(index as u32)?;
        }
        self.module.globals[index] = Global { kind: GlobalKind::Function(function), ..global };
        Ok(())
    }
}

fn is_property(word: &[u8]) -> bool {
    matches!(
        word,
        b"section"
            | b"align"
            | b"comdat"
            | b"partition"
            | b"code_model"
            | b"gc"
            | b"prefix"
            | b"prologue"
            | b"no_sanitize_address"
            | b"no_sanitize_hwaddress"
            | b"sanitize_address_dyninit"
    )
}

fn starts_top_level(word: &[u8]) -> bool {
    matches!(
        word,
        b"define"
            | b"declare"
            | b"attributes"
            | b"source_filename"
            | b"target"
            | b"module"
            | b"uselistorder"
            | b"uselistorder_bb"
    )
}
