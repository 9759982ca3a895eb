//! Reading one operator, and spelling it as the text format does.

use std::fmt::{self, Write};

use wasmparser::{
    BinaryReader, BlockType, BrTable, Catch, FrameKind, FrameStack, HeapType, Ieee32, Ieee64, MemArg,
    MemArgTarget, Ordering, RefType, ResumeTable, TryTable, V128, ValType, VisitOperator, VisitSimdOperator,
};

pub struct Text<'a> {
    pub mnemonic: &'a mut String,
    pub operands: &'a mut String,
}

/// Gives the length of the operator that starts `bytes`.
pub fn read(bytes: &[u8], text: Option<Text<'_>>) -> Option<usize> {
    // Nesting is not checked, so each operator is told that it is in the block it needs.
    let frame = if bytes.first() == Some(&0x05) { FrameKind::If } else { FrameKind::LegacyTry };
    let mut reader = BinaryReader::new(bytes, 0);
    reader.visit_operator(&mut Visitor { frame, text }).ok()?;
    Some(reader.current_position())
}

struct Visitor<'a> {
    frame: FrameKind,
    text: Option<Text<'a>>,
}

impl FrameStack for Visitor<'_> {
    fn current_frame(&self) -> Option<FrameKind> {
        Some(self.frame)
    }
}

impl Visitor<'_> {
    #[inline(never)]
    fn operator(&mut self, method: &str, immediates: &[&dyn Immediate]) {
        let Some(Text { mnemonic, operands }) = &mut self.text else { return };
        spell_mnemonic(method.trim_start_matches("visit_"), mnemonic);
        for immediate in immediates {
            immediate.spell(operands).ok();
        }
        operands.truncate(operands.trim_end().len());
    }
}

/// `i32_atomic_rmw8_add_u` is `i32.atomic.rmw8.add_u`: a dot follows each leading word that names a group.
fn spell_mnemonic(name: &str, mnemonic: &mut String) {
    const GROUPS: &str = "i32 i64 f32 f64 v128 i8x16 i16x8 i32x4 i64x2 f16x8 f32x4 f64x2 local global memory \
                          table ref data elem struct array any extern i31 cont atomic rmw rmw8 rmw16 rmw32";
    let mut rest = if name.starts_with("typed_select") { "select" } else { name };
    while let Some((group, after)) = rest.split_once('_')
        && !mnemonic.starts_with("ref.")
        && GROUPS.split(' ').any(|known| known == group)
    {
        mnemonic.extend([group, "."]);
        rest = after;
    }
    mnemonic.push_str(rest);
}

macro_rules! visit {
    ($(@$proposal:ident $operator:ident $({ $($name:ident: $kind:ty),* })? => $method:ident ($($arity:tt)*))*) => {
        $(fn $method(&mut self $($(, $name: $kind)*)?) {
            self.operator(stringify!($method), &[$($(&$name),*)?]);
        })*
    };
}

impl<'a> VisitOperator<'a> for Visitor<'_> {
    type Output = ();

    fn simd_visitor(&mut self) -> Option<&mut dyn VisitSimdOperator<'a, Output = ()>> {
        Some(self)
    }

    wasmparser::for_each_visit_operator!(visit);
}

impl VisitSimdOperator<'_> for Visitor<'_> {
    wasmparser::for_each_visit_simd_operator!(visit);
}

trait Immediate {
    /// Writes each word with a space after it.
    fn spell(&self, text: &mut String) -> fmt::Result;
}

macro_rules! immediates {
    ($($($kind:ty),+ => |$value:ident, $text:ident| $spell:expr;)*) => {
        $($(impl Immediate for $kind {
            fn spell(&self, $text: &mut String) -> fmt::Result {
                let $value = self;
                $spell
            }
        })+)*
    };
}

immediates! {
    u8, u32, i32, i64, ValType, RefType => |value, text| write!(text, "{value} ");
    Ordering, ResumeTable => |value, text| write!(text, "{value:?} ");
    [u8; 16], Vec<ValType> => |values, text| values.iter().try_for_each(|value| value.spell(text));
    HeapType => |heap, text| RefType::new(true, *heap).map_or(Ok(()), |kind| kind.spell(text));
    V128 => |value, text| write!(text, "{:#034x} ", value.i128());
    Ieee32 => |value, text| match f32::from_bits(value.bits()) {
        number if number.is_nan() => write!(text, "nan:{:#x} ", value.bits()),
        number => write!(text, "{number:?} "),
    };
    Ieee64 => |value, text| match f64::from_bits(value.bits()) {
        number if number.is_nan() => write!(text, "nan:{:#x} ", value.bits()),
        number => write!(text, "{number:?} "),
    };
    BlockType => |block, text| match block {
        BlockType::Empty => Ok(()),
        BlockType::Type(result) => write!(text, "(result {result}) "),
        BlockType::FuncType(index) => write!(text, "(type {index}) "),
    };
    BrTable<'_> => |table, text| {
        table.targets().flatten().chain([table.default()]).try_for_each(|depth| depth.spell(text))
    };
    TryTable => |table, text| {
        table.ty.spell(text)?;
        table.catches.iter().try_for_each(|catch| match catch {
            Catch::One { tag, label } => write!(text, "(catch {tag} {label}) "),
            Catch::OneRef { tag, label } => write!(text, "(catch_ref {tag} {label}) "),
            Catch::All { label } => write!(text, "(catch_all {label}) "),
            Catch::AllRef { label } => write!(text, "(catch_all_ref {label}) "),
        })
    };
    MemArg => |access, text| {
        match access.target {
            MemArgTarget::Memory(0) => {}
            MemArgTarget::Memory(index) | MemArgTarget::Array(index) => index.spell(text)?,
        }
        if let Some(ordering) = access.ordering {
            write!(text, "{ordering:?} ")?;
        }
        if access.offset != 0 {
            write!(text, "offset={} ", access.offset)?;
        }
        if access.align != access.max_align {
            write!(text, "align={} ", 1u128 << (access.align & 127))?;
        }
        Ok(())
    };
}
