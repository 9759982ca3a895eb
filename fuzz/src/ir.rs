//! Reading, verifying and compiling IR.

use std::hint::black_box;

use fastrand::Rng;
use jitcore_codegen::Target;
use jitcore_link::arch::Arch;
use jitcore_link::arch::x86_64::X86_64;
use jitcore_link::input::{Label, Object};

use crate::accepted;
use crate::paper::{Outside, link_on_paper};

/// A link may fail for want of a symbol, but the object must be well formed.
pub fn compile(source: &[u8]) {
    let cpu = if source.len().is_multiple_of(2) { "" } else { "x86-64-v4" };
    let compile = |module| jitcore_codegen::compile(&module, Target { cpu, features: "" });
    match jitcore_ir::read(source).and_then(compile) {
        Ok(object) => {
            Object::parse(&object, Label::default(), X86_64::MACHINE).unwrap();
            accepted(link_on_paper::<X86_64>(&[object], None, true, Outside { has_dependencies: true }));
        }
        Err(error) => _ = black_box((error.message(), error.place(source))),
    }
}

/// Words that can often stand for each other.
const KINDS: &[&str] = &[
    "i1,i2,i7,i8,i16,i24,i32,i33,i63,i64,i65,i96,i127,i128,i129,i4096,<1 x i8>,<3 x i1>,<16 x i1>,<5 x i7>,<8 x i8>,\
     <4 x i32>,<2 x i128>,<8 x i64>,<300 x i16>",
    "half,bfloat,float,double,x86_fp80,fp128,<1 x double>,<3 x float>,<4 x half>,<2 x x86_fp80>,<8 x double>",
    "ptr,i8,i32,i64,double,ptr addrspace(1),<2 x ptr>,{},[0 x i8],{ i8 },[3 x double],[2 x { i128 }],[40 x ptr],\
     [3000000000 x i8],[4000000000 x {}]",
    "0,1,2,3,7,8,16,31,32,63,64,65,128,255,4096,65536,2147483647,2147483648,4294967296,9223372036854775807,-1,\
     -2147483648,-9223372036854775808,undef,zeroinitializer",
    "add,sub,mul,udiv,sdiv,urem,srem,shl,lshr,ashr,and,or,xor",
    "fadd,fsub,fmul,fdiv,frem",
    "xchg,add,nand,max,umin,fadd,fmax,uinc_wrap,usub_sat",
    "eq,ne,ugt,uge,ult,ule,sgt,sge,slt,sle",
    "oeq,one,olt,oge,ord,uno,ueq,une,true,false",
    "trunc,zext,sext,bitcast,ptrtoint,inttoptr,fptoui,fptosi,uitofp,sitofp,fpext,fptrunc",
    "call,tail call,musttail call,call fastcc,call coldcc",
    "noundef,zeroext,signext,nest,byval(i8),byval([99 x i64]) align 64,sret(i8)",
    "dso_local,internal,private,weak,linkonce_odr,common,appending,available_externally,hidden,thread_local",
];

/// A change to text that is likely to leave it valid, so that it gets to the back end.
pub fn mutate(text: &str, seed: u32) -> Option<String> {
    let mut random = Rng::with_seed(seed.into());
    if random.u8(..5) == 0 {
        let mut lines: Vec<_> = text.lines().collect();
        let (from, to) = (random.choice(0..lines.len())?, random.usize(..lines.len()));
        let line = lines.remove(from);
        if random.bool() {
            lines.insert(to, line);
        }
        return Some(lines.join("\n"));
    }
    let is_gap = |letter: char| !letter.is_ascii_alphanumeric() && !"%@_.-".contains(letter);
    let pieces: Vec<_> =
        text.split_inclusive(is_gap).map(|it| it.split_at(it.trim_end_matches(is_gap).len())).collect();
    let (place, new) = (0..50).find_map(|_| {
        let place = random.choice(0..pieces.len())?;
        let old = pieces[place].0;
        let choices: Vec<_> = if old.starts_with(['%', '@']) {
            let names = pieces.iter().map(|piece| piece.0).filter(|word| word.starts_with(&old[..1]));
            names.chain(["0", "-1", "undef", "null"]).collect()
        } else {
            let kinds = KINDS.iter().map(|kind| kind.split(','));
            kinds.filter(|kind| kind.clone().any(|word| word == old)).flatten().collect()
        };
        Some((place, random.choice(choices)?))
    })?;
    let is_everywhere = random.bool();
    let changed = pieces.iter().enumerate().map(|(index, &(word, gap))| {
        [if index == place || is_everywhere && word == pieces[place].0 { new } else { word }, gap]
    });
    Some(changed.flatten().collect())
}
