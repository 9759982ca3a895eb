//! A module, its globals and its constants.

use std::ops::{Index, Range};

use crate::{
    Align, Attributes, Error, FloatPredicate, FunctionAttributes, Instruction, Op, Result, Signature, Span,
    Type, Types, Value, ValueKind,
};

pub struct Module {
    pub triple: Span<u8>,
    pub data_layout: Span<u8>,
    /// It was dropped.
    pub has_debug_info: bool,
    pub types: Types,
    pub globals: Vec<Global>,
    pub comdats: Vec<Comdat>,
    pub constants: Vec<Constant>,
    pub instructions: Vec<Instruction>,
    /// Each instruction's offset in the text. Empty for bitcode.
    pub offsets: Vec<u32>,
    pub blocks: Vec<Block>,
    pub operands: Vec<Value>,
    pub calls: Vec<Call>,
    pub attributes: Vec<Attributes>,
    pub function_attributes: Vec<FunctionAttributes>,
    /// Names and data.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug)]
pub struct Global {
    /// Empty if it has none.
    pub name: Span<u8>,
    pub kind: GlobalKind,
    /// Of the variable, or of the function.
    pub ty: Type,
    /// A pointer type, with the global's address space.
    pub address_type: Type,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub is_thread_local: bool,
    /// `dso_local`: no other definition replaces it.
    pub is_final: bool,
    pub align: Option<Align>,
    /// Empty for the usual one.
    pub section: Span<u8>,
    pub comdat: Option<u32>,
    /// In the text.
    pub offset: Option<u32>,
}

impl Global {
    /// An external variable with no name or type.
    pub const BLANK: Self = Self {
        name: Span::EMPTY,
        kind: GlobalKind::Variable { initializer: None, is_constant: false },
        ty: Type::VOID,
        address_type: Type::PTR,
        linkage: Linkage::External,
        visibility: Visibility::Default,
        is_thread_local: false,
        is_final: false,
        align: None,
        section: Span::EMPTY,
        comdat: None,
        offset: None,
    };

    /// Whether the object defines it. An `available_externally` body is only a copy, for inlining.
    #[inline]
    pub fn is_defined(&self) -> bool {
        self.linkage != Linkage::AvailableExternally
            && match &self.kind {
                GlobalKind::Variable { initializer, .. } => initializer.is_some(),
                GlobalKind::Function(function) => !function.blocks.is_empty(),
                GlobalKind::Alias(_) | GlobalKind::IndirectFunction(_) => true,
            }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum GlobalKind {
    Variable {
        initializer: Option<Value>,
        is_constant: bool,
    },
    Function(Function),
    Alias(Value),
    /// With its resolver.
    IndirectFunction(Value),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Function {
    pub signature: Signature,
    pub personality: Option<Value>,
    /// The parameters, and then the blocks in order. Empty in a declaration.
    pub instructions: Span<Instruction>,
    pub blocks: Span<Block>,
}

/// Instructions, by their numbers in the function. Only the last is a terminator.
#[derive(Clone, Copy, Debug, Default)]
pub struct Block {
    pub start: u32,
    pub end: u32,
}

impl Block {
    #[inline]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Linkage {
    External,
    ExternalWeak,
    AvailableExternally,
    /// `linkonce` and `linkonce_odr`.
    LinkOnce,
    /// `weak` and `weak_odr`.
    Weak,
    Common,
    Appending,
    Internal,
    Private,
}

impl Linkage {
    #[inline]
    pub fn is_local(self) -> bool {
        matches!(self, Self::Internal | Self::Private)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Visibility {
    Default,
    Hidden,
    Protected,
}

#[derive(Clone, Copy, Debug)]
pub struct Comdat {
    pub name: Span<u8>,
    /// `any`, as opposed to `nodeduplicate`. ELF has no other kind.
    pub is_deduplicated: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub signature: Signature,
    pub tail: Tail,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    No,
    May,
    Must,
}

#[derive(Clone, Copy, Debug)]
pub struct Constant {
    pub ty: Type,
    pub kind: ConstantKind,
}

#[derive(Clone, Copy, Debug)]
pub enum ConstantKind {
    /// `undef` and `poison`; also any metadata or token.
    Undefined,
    /// `zeroinitializer`, of a type that `Bits` cannot hold.
    Zero,
    /// An integer, a null pointer or a float of up to 64 bits, zero-extended.
    Bits(u64),
    /// The little-endian bytes of a wider scalar, or of an array or a vector of 8, 16, 32 or 64-bit scalars.
    Data(Span<u8>),
    /// The members of a struct, an array or a vector.
    Aggregate(Span<Value>),
    /// A vector with this in every lane.
    Splat(Value),
    Expression(Op, Span<Value>),
    /// Inline assembly with no instructions, which only restrains an optimiser.
    EmptyAssembly,
    BlockAddress {
        function: u32,
        block: u32,
    },
}

impl ConstantKind {
    /// A constrained comparison names its predicate in a string, which becomes its number.
    pub(crate) fn of_metadata_string(text: &[u8]) -> Self {
        let predicate = FloatPredicate::NAMES.iter().position(|name| name.as_bytes() == text);
        predicate.map_or(Self::Undefined, |number| Self::Bits(number as u64))
    }
}

impl Default for Module {
    fn default() -> Self {
        Self {
            triple: Span::EMPTY,
            data_layout: Span::EMPTY,
            has_debug_info: false,
            types: Types::default(),
            globals: Vec::new(),
            comdats: Vec::new(),
            constants: Vec::new(),
            instructions: Vec::new(),
            offsets: Vec::new(),
            blocks: Vec::new(),
            operands: Vec::new(),
            calls: Vec::new(),
            attributes: Vec::new(),
            function_attributes: vec![FunctionAttributes::default()],
            bytes: Vec::new(),
        }
    }
}

impl Module {
    #[inline]
    pub fn add_constant(&mut self, ty: Type, kind: ConstantKind) -> Value {
        self.constants.push(Constant { ty, kind });
        Value::constant(self.constants.len() - 1)
    }

    /// Zeroed words for an integer constant of this width, from the lowest.
    pub(crate) fn words_for(bits: u32) -> Result<Vec<u64>> {
        /// A constant takes all its bytes, however short its spelling.
        const WIDEST: u32 = 4096;
        if bits > WIDEST {
            return Err(Error::declined(format_args!("an integer constant of {bits} bits")));
        }
        Ok(vec![0; bits.div_ceil(64) as usize])
    }

    /// The constant that those words make. It loses what is above its width.
    pub(crate) fn int_of_words(&mut self, mut words: Vec<u64>, bits: u32) -> ConstantKind {
        words[(bits as usize - 1) / 64] &= u64::MAX >> (bits.wrapping_neg() % 64);
        if let [word] = words[..] {
            return ConstantKind::Bits(word);
        }
        let start = self.bytes.len();
        self.bytes.extend(words.iter().flat_map(|word| word.to_le_bytes()).take(bits.div_ceil(8) as usize));
        ConstantKind::Data(Span::since(start, &self.bytes))
    }

    /// `zeroinitializer`, in the one form that its type has for it.
    pub fn zero_kind(&self, ty: Type) -> ConstantKind {
        let is_small_scalar = self.types.lanes(ty).1.is_none() && (1..=64).contains(&self.types.bits(ty));
        if is_small_scalar { ConstantKind::Bits(0) } else { ConstantKind::Zero }
    }

    /// `body` is the instructions of the function that uses the value.
    #[inline]
    pub fn type_of(&self, body: &[Instruction], value: Value) -> Type {
        match value.kind() {
            ValueKind::Local(index) => body[index].ty,
            ValueKind::Constant(index) => self.constants[index].ty,
            ValueKind::Global(index) => self.globals[index].address_type,
            ValueKind::Block(_) => Type::LABEL,
        }
    }

    /// The value's bits, if it is a plain constant of up to 64.
    #[inline]
    pub fn bits_of(&self, value: Value) -> Option<u64> {
        match value.kind() {
            ValueKind::Constant(index) => match self.constants[index].kind {
                ConstantKind::Bits(bits) => Some(bits),
                _ => None,
            },
            _ => None,
        }
    }

    /// The field of a struct that `getelementptr`'s index names. A vector must have it in every lane.
    #[inline]
    pub fn field_number(&self, index: Value) -> Option<u64> {
        let ValueKind::Constant(number) = index.kind() else { return None };
        let same = |first: u64, lane: Option<u64>| lane.filter(|&lane| lane == first);
        match self.constants[number].kind {
            ConstantKind::Bits(bits) => Some(bits),
            ConstantKind::Zero => Some(0),
            ConstantKind::Splat(lane) => self.bits_of(lane),
            ConstantKind::Data(bytes) => {
                let mut lanes = self[bytes].as_chunks().0.iter().map(|&lane| u32::from_le_bytes(lane).into());
                let first = lanes.next()?;
                lanes.map(Some).try_fold(first, same)
            }
            _ => None,
        }
    }

    /// The type that `extractvalue`'s indices lead to.
    pub fn member_type(&self, aggregate: Type, indices: &[Value]) -> Result<Type> {
        let member =
            indices.iter().try_fold(aggregate, |ty, &index| self.types.member(ty, self.bits_of(index)?));
        member.filter(|_| !indices.is_empty()).ok_or_else(|| {
            Error::invalid(format_args!("the indices lead to no member of {}", self.types.name(aggregate)))
        })
    }

    /// The result's type, for an operation that does not state it. `types` are those of the `operands`.
    pub fn result_type(&mut self, op: Op, types: &[Type], operands: Span<Value>) -> Result<Type> {
        match (op, types) {
            (
                Op::Binary(_) | Op::FloatNegate | Op::Freeze | Op::InsertValue | Op::InsertElement,
                &[ty, ..],
            )
            | (Op::Select | Op::AtomicUpdate(..), &[_, ty, ..]) => Ok(ty),
            (Op::IntCompare(_) | Op::FloatCompare(_), &[ty, _]) => self.types.shaped_like(ty, Type::I1),
            (Op::ElementAddress(_), &[base, ..]) => {
                let shape = types.iter().find(|&&ty| self.types.lanes(ty).1.is_some()).unwrap_or(&base);
                self.types.shaped_like(*shape, self.types.lanes(base).0)
            }
            (Op::CompareExchange(_), &[_, ty, _]) => self.types.literal_struct(&[ty, Type::I1], false),
            (Op::ExtractValue, &[aggregate, ..]) => self.member_type(aggregate, &self[operands][1..]),
            (Op::ExtractElement, &[vector, _]) => Ok(self.types.lanes(vector).0),
            (Op::ShuffleVector, &[vector, _, mask]) => {
                self.types.shaped_like(mask, self.types.lanes(vector).0)
            }
            _ => Err(Error::invalid("the operation cannot have these operands")),
        }
    }

    /// Of a function's instructions, and of the constants that are among them.
    pub fn operand_count(&self, function: &Function) -> usize {
        let body = &self[function.instructions];
        let first = self[function.blocks].first().map(|block| &body[block.start as usize]);
        first
            .zip(body.last())
            .map_or(0, |(first, last)| last.operands.range().end - first.operands.range().start)
    }

    /// The bytes that its arrays hold.
    pub fn footprint(&self) -> usize {
        macro_rules! sum {
            ($($array:ident),*) => { 0 $(+ size_of_val(&self.$array[..]))* };
        }
        sum!(globals, comdats, constants, instructions, offsets, blocks, operands, calls, bytes)
            + sum!(attributes, function_attributes)
            + self.types.footprint()
    }

    /// Gives the types their sizes. A reader calls this last.
    pub fn lay_out_types(&mut self) -> Result<()> {
        let layout = &self[self.data_layout];
        let is_older = !layout.is_empty() && memchr::memmem::find(layout, b"i128:128").is_none();
        self.types.lay_out(Align(if is_older { 3 } else { 4 }))
    }
}

macro_rules! index_by_span {
    ($($Item:ty => $array:ident),*) => {$(
        impl Index<Span<$Item>> for Module {
            type Output = [$Item];

            #[inline]
            fn index(&self, span: Span<$Item>) -> &[$Item] {
                span.of(&self.$array)
            }
        }
    )*};
}

index_by_span!(u8 => bytes, Value => operands, Instruction => instructions, Block => blocks, Attributes => attributes);
