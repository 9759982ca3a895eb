// Written by bindings/dotnet/declare from include/jitcore.h; do not edit.

namespace Jitcore.Interop;

internal struct JitcoreCodeCache;

internal struct JitcoreCompiled;

internal struct JitcoreDiff;

internal struct JitcoreEngine;

internal struct JitcoreImage;

internal struct JitcoreLibrary;

internal struct JitcoreListing;

internal struct JitcoreNamespace;

internal struct JitcoreStackMap;

internal struct JitcoreStackMapRegistration;

internal struct JitcoreSupply;

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreCodePart
{
    public void* data;
    public nuint len;
    public nuint unwind_len;
    public void* stack_map;
    public nuint stack_map_len;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreTarget
{
    public uint kind;
    public ulong value;
    public JitcoreLibrary* library;
    public sbyte* symbol;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreReference
{
    public uint at;
    public uint kind;
    public JitcoreTarget target;
    public long addend;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreResumePoint
{
    public uint at;
    public JitcoreTarget exit;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreSourceLine
{
    public uint at;
    public uint line;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcorePatchable
{
    public uint at;
    public uint width;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreBlockSafepoint
{
    public uint at;
    public uint root_registers;
    public int* root_slots;
    public nuint root_slot_count;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreCode
{
    public nuint size;
    public JitcoreCodePart inline_part;
    public JitcoreCodePart outlined_part;
    public JitcoreTarget exit;
    public JitcoreReference* references;
    public nuint reference_count;
    public JitcoreResumePoint* resume_points;
    public nuint resume_point_count;
    public uint* objects;
    public nuint object_count;
    public ulong owner;
    public uint bytecode_start;
    public uint bytecode_end;
    public ulong version;
    public sbyte* name;
    public uint stack_map_format;
    public sbyte* source_file;
    public JitcoreSourceLine* lines;
    public nuint line_count;
    public JitcorePatchable* patchable;
    public nuint patchable_count;
    public JitcoreBlockSafepoint* safepoints;
    public nuint safepoint_count;
    public void* data;
    public nuint data_len;
    public uint inline_alignment;
    public uint outlined_alignment;
    public uint data_alignment;
    public uint flags;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreEntry
{
    public ulong id;
    public ulong address;
    public uint refusal;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreBlockInfo
{
    public ulong id;
    public ulong entry;
    public ulong inline_address;
    public ulong inline_len;
    public ulong outlined_address;
    public ulong outlined_len;
    public ulong owner;
    public ulong owner_value;
    public ulong version;
    public uint bytecode_start;
    public uint bytecode_end;
    public bool valid;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreInvalidated
{
    public ulong block;
    public ulong owner;
    public ulong owner_value;
    public ulong version;
    public uint bytecode_start;
    public uint bytecode_end;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreStubCall
{
    public ulong stub;
    public ulong address;
    public ulong value;
    public ulong owner;
    public ulong owner_value;
    public ulong* registers;
    public nuint register_count;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreCacheOptions
{
    public nuint size;
    public ulong code_limit;
    public delegate* unmanaged<void*, JitcoreInvalidated*, nuint, void> on_invalidate;
    public delegate* unmanaged<void*, JitcoreStubCall*, void> compile;
    public void* context;
    public uint debugger;
    public uint perf;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreCacheTotals
{
    public nuint size;
    public ulong code_limit;
    public ulong inline_bytes;
    public ulong outlined_bytes;
    public ulong metadata_bytes;
    public ulong live_blocks;
    public ulong dead_blocks;
    public ulong stubs;
    public ulong owners;
    public ulong assumptions;
    public ulong assumed_keys;
    public ulong published_blocks;
    public ulong invalidated_blocks;
    public ulong freed_blocks;
    public ulong side_exits;
    public ulong compiled_instructions;
    public ulong interpreted_instructions;
    public double compiled_share;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreStubOptions
{
    public nuint size;
    public JitcoreTarget fallback;
    public ulong value;
    public ulong owner;
    public uint threshold;
    public int* root_slots;
    public nuint root_slot_count;
    public uint root_registers;
    public uint entered;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreInput
{
    public uint kind;
    public void* data;
    public nuint len;
    public sbyte* label;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreBufferRelocation
{
    public uint offset;
    public uint size;
    public uint kind;
    public ulong target;
    public long addend;
    public sbyte* symbol;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreBufferPart
{
    public uint kind;
    public ulong address;
    public void* data;
    public nuint len;
    public JitcoreBufferRelocation* relocations;
    public nuint relocation_count;
    public sbyte* name;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreAnnotation
{
    public uint kind;
    public ulong address;
    public ulong size;
    public sbyte* text;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreCodeBuffer
{
    public uint cpu;
    public JitcoreBufferPart* parts;
    public nuint part_count;
    public JitcoreAnnotation* annotations;
    public nuint annotation_count;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreInstruction
{
    public ulong address;
    public ulong target;
    public byte* bytes;
    public sbyte* mnemonic;
    public sbyte* operands;
    public sbyte* comment;
    public sbyte* label;
    public uint length;
    public uint part;
    public uint offset;
    public bool is_data;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreOperand
{
    public ulong value;
    public sbyte* symbol;
    public uint part;
    public uint offset;
    public uint relocation_kind;
    public bool has_relocation;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreDifference
{
    public uint reason;
    public JitcoreInstruction* a;
    public JitcoreInstruction* b;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreOptions
{
    public nuint size;
    public delegate* unmanaged<void*, sbyte*, ulong*, bool> resolver;
    public void* resolver_context;
    public sbyte* llvm;
    public sbyte* extra_llvm;
    public sbyte* passes;
    public sbyte* cpu;
    public sbyte* features;
    public uint level;
    public uint compile_time_limit_ms;
    public uint debugger;
    public uint perf;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreImageOptions
{
    public nuint size;
    public sbyte* label;
    public ulong min_alignment;
    public ulong origin;
    public ulong size_limit;
    public delegate* unmanaged<void*, sbyte*, ulong*, bool> resolver;
    public void* resolver_context;
    public uint selection;
    public uint reserved;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreImageSection
{
    public uint name;
    public uint kind;
    public ulong flags;
    public ulong offset;
    public ulong file_offset;
    public ulong size;
    public uint link;
    public uint info;
    public ulong alignment;
    public ulong entry_size;
    public ulong address;
    public ulong file_size;
    public uint name_len;
    public bool placed;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreImageSymbol
{
    public ulong value;
    public ulong size;
    public uint name;
    public uint kind;
    public uint section;
    public byte info;
    public byte other;
    public bool used;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreImageRelocation
{
    public ulong site;
    public ulong target;
    public uint kind;
    public uint symbol;
    public long addend;
    public uint section;
    public bool implicit_addend;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreImageView
{
    public byte* bytes;
    public nuint len;
    public JitcoreImageSection* sections;
    public nuint section_count;
    public JitcoreImageSymbol* symbols;
    public nuint symbol_count;
    public JitcoreImageRelocation* relocations;
    public nuint relocation_count;
    public sbyte* names;
    public nuint names_len;
    public ulong alignment;
    public ulong entry;
    public uint flags;
    public ushort machine;
    public ushort file_type;
    public bool is_64_bit;
    public bool is_big_endian;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreSymbolInfo
{
    public sbyte* name;
    public ulong address;
    public ulong size;
    public uint kind;
    public bool hidden;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreSymbol
{
    public sbyte* name;
    public ulong address;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreNamespaceOptions
{
    public nuint size;
    public sbyte* name;
    public JitcoreNamespace** dependencies;
    public nuint dependency_count;
    public delegate* unmanaged<void*, sbyte*, ulong*, uint> resolver;
    public delegate* unmanaged<void*, ulong, JitcoreSupply*, void> supplier;
    public delegate* unmanaged<void*, sbyte*, sbyte*, ulong> on_failure;
    public void* context;
    public uint flags;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreDefinition
{
    public sbyte* name;
    public ulong address;
    public uint flags;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreStackMapEntry
{
    public uint pc;
    public uint frame_size;
    public uint* slots;
    public nuint slot_count;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreSafepoint
{
    public JitcoreStackMap* map;
    public ulong address;
    public ulong frame_size;
    public ulong id;
    public ulong function;
    public uint index;
    public uint kind;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcorePlace
{
    public uint kind;
    public uint dwarf_register;
    public long offset;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreRoot
{
    public JitcorePlace place;
    public JitcorePlace @base;
    public uint width;
    public uint kind;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreAddressInfo
{
    public JitcoreLibrary* library;
    public ulong function;
    public ulong function_size;
    public JitcoreSafepoint safepoint;
    public nuint library_name_len;
    public nuint function_name_len;
    public fixed sbyte library_name[128];
    public fixed sbyte function_name[512];
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreWalkOptions
{
    public nuint size;
    public ulong stack_end;
    public ulong pc;
    public ulong sp;
    public ulong fp;
    public ulong* saved_registers;
    public uint flags;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreLocation
{
    public uint kind;
    public ushort size;
    public ushort dwarf_register;
    public long value;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreStatepoint
{
    public uint calling_convention;
    public uint flags;
    public uint deopt_count;
    public uint pair_count;
    public uint alloca_count;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreSlot
{
    public void* address;
    public void* @base;
    public uint width;
    public uint kind;
}

[StructLayout(LayoutKind.Sequential)]
internal unsafe struct JitcoreFrame
{
    public ulong pc;
    public ulong sp;
    public ulong fp;
    public ulong* saved_registers;
    public JitcoreSafepoint safepoint;
    public JitcoreSlot* slots;
    public nuint slot_count;
}
