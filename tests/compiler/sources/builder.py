"""Prints a module with each kind of instruction and constant that llvmlite's IRBuilder writes."""

from llvmlite import ir

i1, i8, i32, i64, double = ir.IntType(1), ir.IntType(8), ir.IntType(32), ir.IntType(64), ir.DoubleType()
module = ir.Module('a "name"')
module.triple = "x86_64-unknown-linux-gnu"
node = module.context.get_identified_type("struct.node")
node.set_body(i32, node.as_pointer(), ir.ArrayType(double, 2))
printf = ir.Function(module, ir.FunctionType(i32, [i8.as_pointer()], var_arg=True), "printf")


def variable(name, value):
    made = ir.GlobalVariable(module, value.type, name)
    made.initializer, made.linkage = value, "internal"
    return made


text = variable("the format", ir.ArrayType(i8, 5)(bytearray(b"%lx\n\0")))
last = variable("last", node([7, None, [0.1, float("inf")]]))
first = variable("first", node([-3, last, [1e-310, -2.5]]))
inner = variable("inner", last.gep([i32(0), i32(2), i32(1)]))

twice = ir.Function(module, ir.FunctionType(double, [ir.FloatType()]), "twice")
twice.calling_convention = "fastcc"
twice.attributes.add("noinline")
b = ir.IRBuilder(twice.append_basic_block())
b.ret(b.fpext(b.fmul(twice.args[0], ir.FloatType()(2.1), flags=["nnan"]), double))

entry = ir.Function(module, ir.FunctionType(i64, []), "entry")
start, loop, end = (entry.append_basic_block(name) for name in ["start", "loop.body", "end"])
b = ir.IRBuilder(start)
cell = b.alloca(i64, size=2)
b.store_atomic(i64(5), cell, "seq_cst", 8)
b.branch(loop)
b.position_at_end(loop)
at = b.phi(node.as_pointer())
n = b.sext(b.load(b.gep(at, [i32(0), i32(0)], inbounds=True)), i64)
x = b.extract_value(b.load(at), [2, 0])
b.assume(b.icmp_signed("!=", n, i64(0)))
lanes = b.insert_element(ir.VectorType(i64, 2)([1, 2]), n, i32(1))
shown = [
    *(
        op(n, i64(3))
        for op in [b.add, b.sub, b.mul, b.sdiv, b.udiv, b.srem, b.urem, b.shl, b.lshr, b.ashr, b.xor]
    ),
    *(op(n) for op in [b.neg, b.not_, b.bswap, b.bitreverse, b.ctpop]),
    *(op(n, i1(0)) for op in [b.ctlz, b.cttz]),
    *(b.bitcast(op(x, double(0.3)), i64) for op in [b.fadd, b.fsub, b.fdiv, b.frem]),
    b.bitcast(b.call(module.declare_intrinsic("llvm.powi", [double]), [b.fma(x, x, x), i32(2)]), i64),
    b.bitcast(b.call(twice, [b.fptrunc(b.fneg(x), ir.FloatType())], cconv="fastcc", tail=True), i64),
    b.bitcast(b.load(b.load(inner)), i64),
    b.zext(b.extract_value(b.umul_with_overflow(n, n), 1), i64),
    b.select(b.fcmp_unordered("<", x, double(0.05)), n, b.fptosi(x, i64)),
    b.atomic_rmw("nand", cell, n, "monotonic"),
    b.extract_value(b.cmpxchg(cell, n, i64(1), "seq_cst"), 0),
    b.extract_element(b.shuffle_vector(b.mul(lanes, lanes), lanes, ir.VectorType(i32, 2)([1, 2])), i32(0)),
    b.load_atomic(cell, "acquire", 8),
]
for value in shown:
    b.call(printf, [text.bitcast(i8.as_pointer()), value])
with b.if_then(b.icmp_signed("<", n, i64(0)), likely=True):
    b.fence("seq_cst")
    b.comment("a comment")
after = b.load(b.gep(at, [i32(0), i32(1)]))
at.add_incoming(first, start)
at.add_incoming(after, b.block)
b.switch(b.ptrtoint(after, i64), loop).add_case(0, end)
b.position_at_end(end)
b.ret(n)
print(module)
