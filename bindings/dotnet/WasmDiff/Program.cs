// Compares wasm32 code from two builds of a compiler, as a replay tool would. Each build numbers its functions and
// places its data in its own way, so the bytes differ; the relocations that it recorded say what they mean.

using Jitcore;

// The relocation kinds are the host's own. These are the numbers that wasm object files use.
const uint FunctionIndex = 0, MemoryAddress = 4;

CodeBuffer baseline = Compile(callee: "allocate", calleeIndex: 7, tableAddress: 0x1000);
Report("renumbered", Compile(callee: "allocate", calleeIndex: 300, tableAddress: 0x52340));
Report("another callee", Compile(callee: "allocate_pinned", calleeIndex: 7, tableAddress: 0x1000));

void Report(string title, CodeBuffer candidate)
{
    using Diff diff = Diff.Compare(baseline, candidate);
    Console.WriteLine($"{title}: {(diff.IsEquivalent ? "equivalent" : "different")}");
    foreach (var (reason, a, b) in diff.Differences) Console.WriteLine($"  {reason}: {a} -> {b}");
}

// The body of `callee(argument + &method_table)`.
static CodeBuffer Compile(string callee, int calleeIndex, int tableAddress)
{
    List<byte> code = [0, 0]; // The length, which is filled in below, and no locals.
    List<BufferRelocation> relocations = [];

    // A relocated operand is padded to five bytes, so that any value fits later.
    void EmitRelocated(byte opcode, int value, uint kind, string symbol)
    {
        code.Add(opcode);
        relocations.Add(new(code.Count, kind, Symbol: symbol));
        for (int shift = 0; shift < 35; shift += 7) code.Add((byte)(value >> shift & 0x7f | (shift < 28 ? 0x80 : 0)));
    }

    code.AddRange([0x20, 0]); // local.get 0
    EmitRelocated(0x41, tableAddress, MemoryAddress, "method_table"); // i32.const
    code.Add(0x6a); // i32.add
    EmitRelocated(0x10, calleeIndex, FunctionIndex, callee); // call
    code.Add(0x0b); // end
    code[0] = (byte)(code.Count - 1);
    return new(Cpu.Wasm32, new BufferPart(PartKind.Hot, code.ToArray()) { Relocations = [.. relocations] });
}
