//! A module as lines of text that do not depend on how a reader numbered its globals, constants and types.

use jitcore_ir::{
    Attributes, Constant, ConstantKind, FunctionAttributes, Global, GlobalKind, Linkage, Module, Op,
    Signature, Span, Type, TypeKind, Value, ValueKind, Visibility,
};

pub fn listing(module: &Module) -> Vec<String> {
    let printer = Printer(module);
    let mut globals: Vec<_> = module.globals.iter().map(|global| printer.global(global)).collect();
    globals.sort();
    let (triple, layout) = (printer.text(module.triple), printer.text(module.data_layout));
    [vec![format!("{triple} {layout} {}", module.has_debug_info)], globals.concat()].concat()
}

struct Printer<'a>(&'a Module);

impl Printer<'_> {
    fn text(&self, span: Span<u8>) -> String {
        self.0[span].escape_ascii().to_string()
    }

    fn ty(&self, ty: Type) -> String {
        let types = &self.0.types;
        match types.kind(ty) {
            TypeKind::Struct { .. } => format!("{}{:?}{}", types.name(ty), types.offsets(ty), types.size(ty)),
            TypeKind::Array { .. } => format!("{}{}", types.name(ty), types.size(ty)),
            _ => types.name(ty),
        }
    }

    fn global(&self, global: &Global) -> Vec<String> {
        let (module, Global { linkage, visibility, is_thread_local, align, .. }) = (self.0, *global);
        // Text leaves `dso_local` out where it goes without saying.
        let is_final = global.is_final
            || linkage.is_local()
            || visibility != Visibility::Default && linkage != Linkage::ExternalWeak;
        let comdat = global.comdat.map(|index| module.comdats[index as usize]);
        let comdat = comdat.map(|comdat| (self.text(comdat.name), comdat.is_deduplicated));
        let names = [global.name, global.section].map(|span| self.text(span));
        let types = [global.ty, global.address_type].map(|ty| self.ty(ty));
        let head = (names, types, linkage, visibility, is_thread_local, is_final, align, comdat);
        let mut lines = vec![format!("{head:?}")];
        match global.kind {
            GlobalKind::Variable { initializer, is_constant } => {
                lines.push(format!("{is_constant} {}", self.values(initializer.as_slice())));
            }
            GlobalKind::Alias(target) => lines.push(format!("alias {}", self.value(target))),
            GlobalKind::IndirectFunction(resolver) => lines.push(format!("ifunc {}", self.value(resolver))),
            GlobalKind::Function(function) => {
                lines.extend([
                    self.signature(function.signature),
                    self.values(function.personality.as_slice()),
                ]);
                lines.push(format!("{:?}", &module[function.blocks]));
                let body = module[function.instructions].iter();
                lines.extend(
                    body.map(|it| format!("{} {}", self.ty(it.ty), self.operation(it.op, it.operands))),
                );
            }
        }
        lines
    }

    fn signature(&self, signature: Signature) -> String {
        let parameter = |it: &Attributes| (it.index, it.flags, it.align, self.ty(it.pointee));
        let parameters: Vec<_> = self.0[signature.parameters].iter().map(parameter).collect();
        let all = self.0.function_attributes[signature.attributes as usize];
        let strings = [all.cpu, all.features].map(|span| span.map(|span| self.text(span)));
        let rest = FunctionAttributes { cpu: None, features: None, ..all };
        format!(
            "{:?}",
            (signature.convention, signature.is_variadic, signature.result, parameters, strings, rest)
        )
    }

    fn operation(&self, op: Op, operands: Span<Value>) -> String {
        let name = match op {
            Op::ElementAddress(source) => format!("getelementptr {}", self.ty(source)),
            Op::Alloca { allocated, align } => format!("alloca {} {align:?}", self.ty(allocated)),
            Op::Call(index) | Op::Invoke(index) => {
                let call = self.0.calls[index as usize];
                format!("call {} {:?} {}", op.is_terminator(), call.tail, self.signature(call.signature))
            }
            _ => format!("{op:?}"),
        };
        format!("{name} ({})", self.values(&self.0[operands]))
    }

    fn values(&self, values: &[Value]) -> String {
        values.iter().map(|&value| self.value(value)).collect::<Vec<_>>().join(", ")
    }

    fn value(&self, value: Value) -> String {
        match value.kind() {
            ValueKind::Global(index) => format!("@{}", self.text(self.0.globals[index].name)),
            ValueKind::Constant(index) => self.constant(self.0.constants[index]),
            other => format!("{other:?}"),
        }
    }

    /// A table is listed by its members, however it is kept.
    fn constant(&self, Constant { ty, kind }: Constant) -> String {
        let types = &self.0.types;
        let contents = match (kind, types.kind(ty)) {
            (
                ConstantKind::Data(bytes),
                TypeKind::Array { element, .. } | TypeKind::Vector { element, .. },
            ) => {
                let member = |bytes: &[u8]| {
                    let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
                    self.constant(Constant { ty: element, kind: ConstantKind::Bits(bits) })
                };
                self.0[bytes].chunks(types.size(element) as usize).map(member).collect::<Vec<_>>().join(", ")
            }
            (ConstantKind::Data(bytes), _) => self.text(bytes),
            (ConstantKind::Splat(lane), TypeKind::Vector { len, .. }) => {
                self.values(&vec![lane; len as usize])
            }
            (ConstantKind::Aggregate(members), _) => self.values(&self.0[members]),
            (ConstantKind::Expression(op, operands), _) => self.operation(op, operands),
            (ConstantKind::BlockAddress { function, block }, _) => {
                format!("block {block} of {}", self.value(Value::global(function as usize)))
            }
            _ => format!("{kind:?}"),
        };
        format!("{} [{contents}]", self.ty(ty))
    }
}
