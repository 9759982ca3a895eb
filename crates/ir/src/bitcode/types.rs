//! The table of types.

use foldhash::HashMap;

use super::codes::ty;
use super::stream::{Block, Fields, Record, Stream};
use super::{Reader, damaged, unknown};
use crate::{Error, Result, Type, TypeKind};

#[derive(Default)]
pub struct TypeTable {
    by_number: Vec<Type>,
    /// Named structs that are used before their records.
    awaited: HashMap<u64, Type>,
    members: Vec<Type>,
}

impl Reader {
    #[inline(always)]
    pub(super) fn ty(&self, number: u64) -> Result<Type> {
        self.types.by_number.get(number as usize).copied().ok_or_else(|| damaged("a type is missing"))
    }

    pub(super) fn is_pointer(&self, ty: Type) -> bool {
        matches!(self.module.types.kind(ty), TypeKind::Pointer(_))
    }

    #[inline(always)]
    pub(super) fn is_float(&self, ty: Type) -> bool {
        let types = &self.module.types;
        matches!(types.kind(types.lanes(ty).0), TypeKind::Float(_))
    }

    pub(super) fn type_table(&mut self, stream: &mut Stream, block: Block) -> Result<()> {
        self.types.by_number.reserve(32);
        stream.records(block, |code, record| {
            if !matches!(code, ty::COUNT | ty::STRUCT_NAME) {
                self.pace()?;
                let ty = self.type_record(code, record)?;
                self.types.by_number.push(ty);
            }
            Ok(())
        })?;
        if self.types.awaited.is_empty() { Ok(()) } else { Err(damaged("a type is missing")) }
    }

    fn type_record(&mut self, code: u64, mut record: Record) -> Result<Type> {
        let declined = |name| Err(Error::declined(format_args!("the type '{name}'")));
        match code {
            ty::VOID => Ok(Type::VOID),
            ty::LABEL => Ok(Type::LABEL),
            ty::METADATA => Ok(Type::METADATA),
            ty::TOKEN => Ok(Type::TOKEN),
            ty::HALF => Ok(Type::HALF),
            ty::BFLOAT => Ok(Type::BFLOAT),
            ty::FLOAT => Ok(Type::FLOAT),
            ty::DOUBLE => Ok(Type::DOUBLE),
            ty::X87 => Ok(Type::X87),
            ty::FP128 => Ok(Type::FP128),
            ty::INTEGER => self.module.types.int(record.field()?),
            ty::POINTER => self.module.types.pointer(record.field()?),
            ty::TYPED_POINTER => self.module.types.pointer(record.nth(1).unwrap_or(0)),
            ty::ARRAY | ty::VECTOR => {
                let [len, element] = record.fields()?;
                let element = self.member_type(element)?;
                match (code, record.next()) {
                    (ty::ARRAY, _) => self.module.types.array(element, len),
                    (_, None | Some(0)) => self.module.types.vector(element, len),
                    _ => Err(Error::declined("a scalable vector")),
                }
            }
            ty::FUNCTION => {
                let [is_variadic, result] = record.fields()?;
                let result = self.member_type(result)?;
                self.member_types(record)?;
                self.module.types.function(result, &self.types.members, is_variadic != 0)
            }
            ty::LITERAL_STRUCT => {
                let is_packed = record.field()? != 0;
                self.member_types(record)?;
                self.module.types.literal_struct(&self.types.members, is_packed)
            }
            ty::NAMED_STRUCT => {
                let is_packed = record.field()? != 0;
                self.member_types(record)?;
                let named = self.named_struct();
                self.module.types.set_body(named, &self.types.members, is_packed).map(|()| named)
            }
            ty::OPAQUE => Ok(self.named_struct()),
            ty::PPC_FP128 => declined("ppc_fp128"),
            ty::MMX => declined("x86_mmx"),
            ty::AMX => declined("x86_amx"),
            ty::TARGET => declined("target"),
            _ => Err(unknown("type", code)),
        }
    }

    fn named_struct(&mut self) -> Type {
        let awaited = self.types.awaited.remove(&(self.types.by_number.len() as u64));
        awaited.unwrap_or_else(|| self.module.types.named_struct())
    }

    #[inline]
    fn member_type(&mut self, number: u64) -> Result<Type> {
        const BYTES_PER_AWAITED: usize = 96;
        if let Some(&ty) = self.types.by_number.get(number as usize) {
            return Ok(ty);
        }
        self.meter.take(BYTES_PER_AWAITED)?;
        Ok(*self.types.awaited.entry(number).or_insert_with(|| self.module.types.named_struct()))
    }

    fn member_types(&mut self, record: Record) -> Result<()> {
        self.types.members.clear();
        for number in record {
            let member = self.member_type(number)?;
            self.types.members.push(member);
        }
        Ok(())
    }
}
