//! Types, and their layout in memory on x86-64 and AArch64.

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::{Error, NESTING_LIMIT, Result, Span};

/// Equal types have equal numbers. A named struct is equal only to itself.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Type(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TypeKind {
    Void,
    Label,
    Metadata,
    Token,
    Int(u32),
    /// With its address space.
    Pointer(u32),
    Float(FloatKind),
    Vector {
        element: Type,
        len: u32,
    },
    Array {
        element: Type,
        len: u64,
    },
    Struct {
        fields: Span<Type>,
        is_packed: bool,
    },
    /// A named struct with no body, or none yet.
    Opaque,
    Function {
        result: Type,
        parameters: Span<Type>,
        is_variadic: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    Half,
    Bfloat,
    Single,
    Double,
    X87,
    Quad,
}

impl FloatKind {
    pub fn bits(self) -> u32 {
        match self {
            Self::Half | Self::Bfloat => 16,
            Self::Single => 32,
            Self::Double => 64,
            Self::X87 => 80,
            Self::Quad => 128,
        }
    }
}

/// A power of two, as its exponent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Align(pub u8);

impl Align {
    pub fn from_bytes(bytes: u64) -> Result<Self> {
        if !bytes.is_power_of_two() || bytes > 1 << 32 {
            return Err(Error::invalid(format_args!(
                "the alignment {bytes} is not a power of two up to 2^32"
            )));
        }
        Ok(Self(bytes.trailing_zeros() as u8))
    }

    #[inline]
    pub fn bytes(self) -> u64 {
        1 << self.0
    }
}

macro_rules! common_types {
    ($($name:ident = $kind:expr, $size:literal;)*) => {
        #[allow(clippy::upper_case_acronyms)]
        enum Common { $($name),* }

        impl Type {
            $(pub const $name: Self = Self(Common::$name as u32);)*
        }

        const COMMON: &[Entry] = {
            use {FloatKind::*, TypeKind::*};
            &[$(Entry::common($kind, $size)),*]
        };
    };
}

common_types! {
    VOID = Void, 0; LABEL = Label, 0; METADATA = Metadata, 0; TOKEN = Token, 0;
    I1 = Int(1), 1; I8 = Int(8), 1; I16 = Int(16), 2; I32 = Int(32), 4; I64 = Int(64), 8; PTR = Pointer(0), 8;
    FLOAT = Float(Single), 4; DOUBLE = Float(Double), 8; X87 = Float(X87), 16;
    HALF = Float(Half), 2; BFLOAT = Float(Bfloat), 2; FP128 = Float(Quad), 16; I128 = Int(128), 16;
}

#[derive(Clone, Copy)]
struct Entry {
    kind: TypeKind,
    size: u64,
    align: Align,
    is_sized: bool,
    /// How deeply it nests, from 1. 0 until it is laid out.
    depth: u8,
}

impl Entry {
    const fn common(kind: TypeKind, size: u64) -> Self {
        let align = Align(if size == 0 { 0 } else { size.trailing_zeros() as u8 });
        Self { kind, size, align, is_sized: size != 0, depth: 1 }
    }
}

/// LLVM's own limit.
const WIDEST_INT: u32 = 1 << 23;
/// `splat` fills any number of lanes in a few words.
const LONGEST_VECTOR: u32 = 1 << 16;
/// No address space is as large, and sums of such sizes cannot overflow.
const LARGEST_SIZE: u64 = 1 << 61;

pub struct Types {
    entries: Vec<Entry>,
    /// Fields and parameters.
    lists: Vec<Type>,
    /// Each field's offset, in step with `lists`.
    offsets: Vec<u64>,
    interned: HashTable<(u64, Type)>,
    hasher: RandomState,
}

impl Default for Types {
    fn default() -> Self {
        let mut entries = Vec::with_capacity(2 * COMMON.len());
        entries.extend_from_slice(COMMON);
        let (lists, offsets, interned, hasher) = Default::default();
        Self { entries, lists, offsets, interned, hasher }
    }
}

impl Types {
    #[inline]
    pub fn int(&mut self, bits: u64) -> Result<Type> {
        Ok(match bits {
            1 => Type::I1,
            8 => Type::I8,
            16 => Type::I16,
            32 => Type::I32,
            64 => Type::I64,
            128 => Type::I128,
            _ if bits == 0 || bits > WIDEST_INT.into() => {
                return Err(Error::invalid(format_args!("an integer cannot have {bits} bits")));
            }
            _ => self.intern(TypeKind::Int(bits as u32), &[]),
        })
    }

    pub fn pointer(&mut self, address_space: u64) -> Result<Type> {
        match address_space {
            0 => Ok(Type::PTR),
            1..256 => Ok(self.intern(TypeKind::Pointer(address_space as u32), &[])),
            // x86-64 gives the next ones segments and other sizes.
            _ => Err(Error::declined(format_args!("address space {address_space}"))),
        }
    }

    pub fn vector(&mut self, element: Type, len: u64) -> Result<Type> {
        let is_scalar =
            matches!(self.kind(element), TypeKind::Int(_) | TypeKind::Pointer(_) | TypeKind::Float(_));
        match u32::try_from(len) {
            Ok(len) if len > LONGEST_VECTOR => Err(Error::declined(format_args!("a vector of {len} lanes"))),
            Ok(len @ 1..) if is_scalar => Ok(self.intern(TypeKind::Vector { element, len }, &[])),
            _ => Err(Error::invalid(format_args!("a vector cannot hold {len} of {}", self.name(element)))),
        }
    }

    pub fn array(&mut self, element: Type, len: u64) -> Result<Type> {
        self.check_members(&[element])?;
        Ok(self.intern(TypeKind::Array { element, len }, &[]))
    }

    pub fn literal_struct(&mut self, fields: &[Type], is_packed: bool) -> Result<Type> {
        self.check_members(fields)?;
        Ok(self.intern(TypeKind::Struct { fields: Span::EMPTY, is_packed }, fields))
    }

    pub fn function(&mut self, result: Type, parameters: &[Type], is_variadic: bool) -> Result<Type> {
        let is_bad = |&ty: &Type| matches!(self.kind(ty), TypeKind::Function { .. } | TypeKind::Label);
        if is_bad(&result) || parameters.iter().any(|ty| is_bad(ty) || *ty == Type::VOID) {
            return Err(Error::invalid("a function cannot take or return such a type"));
        }
        Ok(self.intern(TypeKind::Function { result, parameters: Span::EMPTY, is_variadic }, parameters))
    }

    /// A new named struct, which is opaque until it gets a body.
    pub fn named_struct(&mut self) -> Type {
        self.push(TypeKind::Opaque)
    }

    pub fn set_body(&mut self, named: Type, fields: &[Type], is_packed: bool) -> Result<()> {
        self.check_members(fields)?;
        let fields = Span::append(&mut self.lists, fields);
        self.entries[named.0 as usize].kind = TypeKind::Struct { fields, is_packed };
        Ok(())
    }

    fn check_members(&self, members: &[Type]) -> Result<()> {
        let is_bad =
            |ty: &&Type| ty.0 <= Type::TOKEN.0 || matches!(self.kind(**ty), TypeKind::Function { .. });
        match members.iter().find(is_bad) {
            Some(&bad) => Err(Error::invalid(format_args!("an aggregate cannot hold {}", self.name(bad)))),
            None => Ok(()),
        }
    }

    /// `shape` has an empty span in the place of `list`.
    fn intern(&mut self, shape: TypeKind, list: &[Type]) -> Type {
        let with_list = |list| match shape {
            TypeKind::Struct { is_packed, .. } => TypeKind::Struct { fields: list, is_packed },
            TypeKind::Function { result, is_variadic, .. } => {
                TypeKind::Function { result, parameters: list, is_variadic }
            }
            other => other,
        };
        let hash = self.hasher.hash_one((shape, list));
        let is_it = |&(_, ty): &(u64, Type)| {
            let members = self.member_span(ty);
            self.kind(ty) == with_list(members) && members.of(&self.lists) == list
        };
        if let Some(&(_, ty)) = self.interned.find(hash, is_it) {
            return ty;
        }
        let list = Span::append(&mut self.lists, list);
        let ty = self.push(with_list(list));
        self.interned.insert_unique(hash, (hash, ty), |entry| entry.0);
        ty
    }

    fn push(&mut self, kind: TypeKind) -> Type {
        self.entries.push(Entry { kind, size: 0, align: Align(0), is_sized: false, depth: 0 });
        Type(self.entries.len() as u32 - 1)
    }

    /// Gives every type its size, once all are known. LLVM before 18 aligns integers to at most 8 bytes on x86-64.
    pub fn lay_out(&mut self, widest_int_align: Align) -> Result<()> {
        self.offsets.resize(self.lists.len(), 0);
        self.entries[Type::I128.0 as usize].align = widest_int_align;
        (COMMON.len()..self.entries.len())
            .try_for_each(|index| self.lay_out_one(Type(index as u32), 0, widest_int_align).map(drop))
    }

    fn lay_out_one(&mut self, ty: Type, level: u32, widest_int_align: Align) -> Result<Entry> {
        let mut entry = self.entries[ty.0 as usize];
        if level + u32::from(entry.depth) > NESTING_LIMIT {
            return Err(Error::declined(format_args!(
                "a type that holds itself, or nests more than {NESTING_LIMIT} deep"
            )));
        }
        if entry.depth != 0 {
            return Ok(entry);
        }
        let natural = |bytes: u64| Align(bytes.next_power_of_two().trailing_zeros() as u8);
        entry.is_sized = true;
        match entry.kind {
            TypeKind::Int(_) | TypeKind::Pointer(_) | TypeKind::Vector { .. } => {
                entry.size = self.stored_size(ty);
                entry.align = natural(entry.size);
                if matches!(entry.kind, TypeKind::Int(_)) {
                    entry.align = entry.align.min(widest_int_align);
                }
            }
            TypeKind::Array { element, len } => {
                let element = self.lay_out_one(element, level + 1, widest_int_align)?;
                entry = Entry { kind: entry.kind, size: element.size.saturating_mul(len), ..element };
            }
            TypeKind::Struct { fields, is_packed } => {
                for index in fields.range() {
                    let field = self.lay_out_one(self.lists[index], level + 1, widest_int_align)?;
                    let align = if is_packed { Align(0) } else { field.align };
                    self.offsets[index] = entry.size.min(LARGEST_SIZE).next_multiple_of(align.bytes());
                    entry.size = self.offsets[index] + field.size;
                    (entry.align, entry.depth) = (entry.align.max(align), entry.depth.max(field.depth));
                    entry.is_sized &= field.is_sized;
                }
            }
            _ => entry.is_sized = false,
        }
        if entry.size >= LARGEST_SIZE {
            return Err(Error::declined("a type larger than the address space"));
        }
        (entry.size, entry.depth) = (entry.size.next_multiple_of(entry.align.bytes()), entry.depth + 1);
        self.entries[ty.0 as usize] = entry;
        Ok(entry)
    }

    /// The bytes that its tables hold once it is laid out.
    pub(crate) fn footprint(&self) -> usize {
        self.entries.len() * (size_of::<Entry>() + 2 * size_of::<(u64, Type)>())
            + self.lists.len() * (size_of::<Type>() + size_of::<u64>())
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn kind(&self, ty: Type) -> TypeKind {
        self.entries[ty.0 as usize].kind
    }

    #[inline]
    fn member_span(&self, ty: Type) -> Span<Type> {
        match self.kind(ty) {
            TypeKind::Struct { fields: list, .. } | TypeKind::Function { parameters: list, .. } => list,
            _ => Span::EMPTY,
        }
    }

    /// A struct's fields, or a function's parameters.
    #[inline]
    pub fn members(&self, ty: Type) -> &[Type] {
        self.member_span(ty).of(&self.lists)
    }

    /// The type of an aggregate's member number `index`.
    #[inline]
    pub fn member(&self, aggregate: Type, index: u64) -> Option<Type> {
        match self.kind(aggregate) {
            TypeKind::Struct { fields, .. } => fields.of(&self.lists).get(index as usize).copied(),
            TypeKind::Array { element, len } => (index < len).then_some(element),
            _ => None,
        }
    }

    /// The offsets of a struct's fields.
    #[inline]
    pub fn offsets(&self, ty: Type) -> &[u64] {
        &self.offsets[self.member_span(ty).range()]
    }

    /// A vector's element and length. Any other type is its own element.
    #[inline]
    pub fn lanes(&self, ty: Type) -> (Type, Option<u32>) {
        match self.kind(ty) {
            TypeKind::Vector { element, len } => (element, Some(len)),
            _ => (ty, None),
        }
    }

    /// `element`, or a vector of it if `like` is a vector.
    #[inline]
    pub fn shaped_like(&mut self, like: Type, element: Type) -> Result<Type> {
        self.lanes(like).1.map_or(Ok(element), |len| self.vector(element, len.into()))
    }

    /// The width of a scalar or a vector. It is 0 for any other type.
    #[inline]
    pub fn bits(&self, ty: Type) -> u64 {
        let (element, len) = self.lanes(ty);
        let bits = match self.kind(element) {
            TypeKind::Int(bits) => bits,
            TypeKind::Pointer(_) => 64,
            TypeKind::Float(kind) => kind.bits(),
            _ => 0,
        };
        u64::from(bits) * u64::from(len.unwrap_or(1))
    }

    /// The bytes that a store may change.
    #[inline]
    pub fn stored_size(&self, ty: Type) -> u64 {
        Some(self.bits(ty).div_ceil(8)).filter(|&bytes| bytes != 0).unwrap_or_else(|| self.size(ty))
    }

    /// The distance between neighbours in an array.
    #[inline]
    pub fn size(&self, ty: Type) -> u64 {
        self.entries[ty.0 as usize].size
    }

    #[inline]
    pub fn align(&self, ty: Type) -> Align {
        self.entries[ty.0 as usize].align
    }

    #[inline]
    pub fn is_sized(&self, ty: Type) -> bool {
        self.entries[ty.0 as usize].is_sized
    }

    /// For a message. The inside of an aggregate is shown only in part.
    #[cold]
    pub fn name(&self, ty: Type) -> String {
        self.name_to_depth(ty, 3)
    }

    fn name_to_depth(&self, ty: Type, depth: u32) -> String {
        const MEMBERS_SHOWN: usize = 6;
        let inner = |ty| if depth == 0 { "...".into() } else { self.name_to_depth(ty, depth - 1) };
        let members = || {
            let shown = self.members(ty).iter().take(MEMBERS_SHOWN).map(|&member| inner(member));
            let rest = (self.members(ty).len() > MEMBERS_SHOWN).then(|| "...".into());
            shown.chain(rest).collect::<Vec<_>>().join(", ")
        };
        match self.kind(ty) {
            TypeKind::Void => "void".into(),
            TypeKind::Label => "label".into(),
            TypeKind::Metadata => "metadata".into(),
            TypeKind::Token => "token".into(),
            TypeKind::Opaque => "opaque".into(),
            TypeKind::Int(bits) => format!("i{bits}"),
            TypeKind::Pointer(0) => "ptr".into(),
            TypeKind::Pointer(space) => format!("ptr addrspace({space})"),
            TypeKind::Float(kind) => {
                ["half", "bfloat", "float", "double", "x86_fp80", "fp128"][kind as usize].into()
            }
            TypeKind::Vector { element, len } => format!("<{len} x {}>", self.name(element)),
            TypeKind::Array { element, len } => format!("[{len} x {}]", inner(element)),
            TypeKind::Struct { .. } => format!("{{ {} }}", members()),
            TypeKind::Function { result, .. } => format!("{} ({})", inner(result), members()),
        }
    }
}
