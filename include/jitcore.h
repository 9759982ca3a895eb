/* jitcore: the runtime half of a JIT compiler. Generated from crates/capi by `make header`; do not edit.
 *
 * Conventions, which hold for every function unless it says otherwise:
 *
 * Failure    A function fails by returning NULL or false. It then stores a message in `*error`, which the
 *            caller frees with jitcore_string_dispose, and writes no other output. On success `*error` is set
 *            to NULL. `error` itself may be NULL. jitcore_error_kind says what kind of failure a message is about.
 * NULL       A NULL handle or name is an error. Disposing of NULL does nothing. An empty array may be NULL.
 * Outputs    Pass NULL for an output that you do not want. A function that lists things fills its array as far as
 *            `capacity` allows, and gives the total number, so a first call with a NULL array finds the size.
 * Ownership  Arguments are borrowed for the call only. A returned handle is the caller's, to dispose of once.
 * Threads    Any handle may be used from any thread, and from several at once, until it is disposed of.
 * Fork       Parent and child each go on using every handle, without affecting each other. docs/linking.md has
 *            the few rules that a host with threads must keep to.
 *
 * jitcore does not exit, print or install a signal handler. It does not abort, except in the cases of running out of
 * memory that docs/memory.md lists. Linked code has all the rights of the process.
 */

#ifndef JITCORE_H
#define JITCORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * The call succeeded.
 */
#define JITCORE_REFUSAL_NONE 0

/**
 * The code limit is reached. Invalidate or free something, reclaim, and try again.
 */
#define JITCORE_REFUSAL_CODE_LIMIT 1

/**
 * An assumption, or a block that is a target, has been invalidated. Compile again.
 */
#define JITCORE_REFUSAL_INVALIDATED 2

/**
 * The call named a block, draft, owner or stub that has been freed.
 */
#define JITCORE_REFUSAL_STALE 3

/**
 * Any other failure.
 */
#define JITCORE_REFUSAL_OTHER 4

/**
 * A position in a block is an offset into its inline bytes, or this plus an offset into its outlined bytes.
 */
#define JITCORE_OUTLINED 2147483648

/**
 * No target.
 */
#define JITCORE_TARGET_NONE 0

/**
 * `value` is a position in the same block.
 */
#define JITCORE_TARGET_OWN 1

/**
 * `value` is an address, which the host keeps valid.
 */
#define JITCORE_TARGET_ADDRESS 2

/**
 * `symbol`, which is not hidden, in `library`. The library stays loaded until the code is reclaimed.
 */
#define JITCORE_TARGET_SYMBOL 3

/**
 * `value` is a valid block.
 */
#define JITCORE_TARGET_BLOCK 4

/**
 * `value` is a stub.
 */
#define JITCORE_TARGET_STUB 5

/**
 * `value` is an offset into the same block's writable data. Only an absolute or a relative reference can lead there.
 */
#define JITCORE_TARGET_DATA 6

/**
 * Eight bytes, at any alignment.
 */
#define JITCORE_REFERENCE_ABSOLUTE 0

/**
 * On x86-64, the 32-bit displacement of a `jmp`, `jcc` or `call`. On AArch64, a `b`, `bl`, `b.cond`, `cbz`, `cbnz`,
 * `tbz` or `tbnz`. A target out of reach is an error.
 */
#define JITCORE_REFERENCE_BRANCH 1

/**
 * As `JITCORE_REFERENCE_BRANCH`, but a far target is reached through a veneer, which on AArch64 may overwrite `x16`
 * and `x17`.
 */
#define JITCORE_REFERENCE_CALL 2

/**
 * On x86-64, a 32-bit displacement from the end of the field; subtract the size of any immediate that follows it
 * in the addend. On AArch64, an `adrp` and the `add` after it.
 */
#define JITCORE_REFERENCE_RELATIVE 3

/**
 * An entry of a jump table: eight bytes at a multiple of 8. jitcore updates it as it does a branch: to skip a stub
 * that has a target, and to leave a block that is invalidated. So code must jump at once to the address that it reads
 * there, and must not store it.
 */
#define JITCORE_REFERENCE_TABLE_ENTRY 4

/**
 * Lets unwinders pass through each part that has no unwind table. It is a promise about every call in the block: the
 * frame pointer points at the saved frame pointer and the return address, those are the top of the frame, and the
 * frame has saved no other register of its caller's. Another block may have made the frame.
 */
#define JITCORE_CODE_KEEPS_FRAME_POINTER 1

/**
 * The references in code, including dead code that has not been reclaimed.
 */
#define JITCORE_OBJECTS_EMBEDDED 1

/**
 * The keys of assumptions, for the kinds whose keys are objects. To visit them, `owner` must be 0.
 */
#define JITCORE_OBJECTS_KEYS 2

/**
 * Owners' values that are objects.
 */
#define JITCORE_OBJECTS_OWNERS 4

/**
 * A counter that the statistics only list.
 */
#define JITCORE_COUNTER_PLAIN 0

/**
 * A counter of side exits, whose name is the reason.
 */
#define JITCORE_COUNTER_SIDE_EXIT 1

/**
 * A counter of instructions run in compiled code. The statistics add up all such counters.
 */
#define JITCORE_COUNTER_COMPILED_INSTRUCTIONS 2

/**
 * A counter of instructions run in the interpreter. The statistics add up all such counters.
 */
#define JITCORE_COUNTER_INTERPRETED_INSTRUCTIONS 3

/**
 * An aligned table for people.
 */
#define JITCORE_REPORT_TABLE 0

/**
 * One JSON object: the fields of `JitcoreCacheTotals`, and the arrays `invalidations`, `exit_reasons` and `counters`,
 * of objects with a `name` and a `value`.
 */
#define JITCORE_REPORT_JSON 1

/**
 * jitcore does not know which frame led to the stub, so a stack walk in the `compile` callback fails.
 */
#define JITCORE_ENTERED_UNKNOWN 0

/**
 * Code calls the stub, or jumps to it after removing its own frame, as for a method's entry. The roots are all in
 * registers.
 */
#define JITCORE_ENTERED_CALLED 1

/**
 * Code jumps to the stub with its frame in place and keeps the frame pointer, as for a lazy branch.
 */
#define JITCORE_ENTERED_IN_FRAME 2

/**
 * jitcore's own compiler.
 */
#define JITCORE_COMPILER_BUILT_IN 1

/**
 * LLVM.
 */
#define JITCORE_COMPILER_LLVM 2

/**
 * For a module's `target triple`.
 */
#define JITCORE_PROPERTY_TRIPLE 0

/**
 * For a module's `target datalayout`.
 */
#define JITCORE_PROPERTY_DATA_LAYOUT 1

/**
 * The CPU that code is generated for.
 */
#define JITCORE_PROPERTY_CPU 2

/**
 * The features that are added to and taken from that CPU's.
 */
#define JITCORE_PROPERTY_FEATURES 3

/**
 * The major version of the LLVM in use, in decimal, or 0 if there is none.
 */
#define JITCORE_PROPERTY_LLVM_VERSION 4

/**
 * The library has nothing that was compiled in tiers, so its code never changes.
 */
#define JITCORE_TIER_FIXED 0

/**
 * It runs the built-in compiler's code, which is not hot yet.
 */
#define JITCORE_TIER_FIRST 1

/**
 * It is hot, and runs the built-in compiler's code until LLVM has finished.
 */
#define JITCORE_TIER_COMPILING 2

/**
 * Calls reach LLVM's code.
 */
#define JITCORE_TIER_OPTIMIZED 3

/**
 * LLVM failed or is missing, so the first code stays. jitcore_library_optimize gives the cause.
 */
#define JITCORE_TIER_FAILED 4

/**
 * The CPU that this library runs on.
 */
#define JITCORE_CPU_HOST 0

/**
 * x86-64, listed in Intel syntax.
 */
#define JITCORE_CPU_X86_64 1

/**
 * AArch64.
 */
#define JITCORE_CPU_AARCH64 2

/**
 * WebAssembly: a run of function bodies, each with its length and its locals.
 */
#define JITCORE_CPU_WASM32 3

/**
 * The main code. There is exactly one such part.
 */
#define JITCORE_PART_HOT 0

/**
 * Code that was moved out of line. There is at most one such part.
 */
#define JITCORE_PART_COLD 1

/**
 * Read-only data. Each constant in it runs from one place that is referred to up to the next.
 */
#define JITCORE_PART_DATA 2

/**
 * Read-only data that is all one constant.
 */
#define JITCORE_PART_CONSTANT 3

/**
 * A side table, such as a stack map. It is matched by name and compared exactly, apart from its relocations.
 */
#define JITCORE_PART_TABLE 4

/**
 * Labels its address, and names the operands that lead there.
 */
#define JITCORE_ANNOTATION_SYMBOL 0

/**
 * A comment on the instruction that holds its address.
 */
#define JITCORE_ANNOTATION_NOTE 1

/**
 * A comment on the call that returns to its address.
 */
#define JITCORE_ANNOTATION_SAFEPOINT 2

/**
 * Only B has the line.
 */
#define JITCORE_DIFFERENCE_ADDED 0

/**
 * Only A has the line.
 */
#define JITCORE_DIFFERENCE_REMOVED 1

/**
 * They are different instructions.
 */
#define JITCORE_DIFFERENCE_OPCODE 2

/**
 * A register or a constant differs.
 */
#define JITCORE_DIFFERENCE_OPERAND 3

/**
 * An operand leads somewhere else.
 */
#define JITCORE_DIFFERENCE_TARGET 4

/**
 * A relocation is on one side only, or is of another kind.
 */
#define JITCORE_DIFFERENCE_RELOCATION 5

/**
 * Data differs: the line itself, or the constant that it refers to.
 */
#define JITCORE_DIFFERENCE_DATA 6

/**
 * There is no error.
 */
#define JITCORE_ERROR_NONE 0

/**
 * An argument or a setting is wrong, such as a NULL handle.
 */
#define JITCORE_ERROR_INVALID_ARGUMENT 1

/**
 * An input is damaged or invalid, or is not what the call takes.
 */
#define JITCORE_ERROR_BAD_INPUT 2

/**
 * The input is for another machine, or needs something that jitcore does not offer.
 */
#define JITCORE_ERROR_UNSUPPORTED 3

/**
 * A file is missing or cannot be read.
 */
#define JITCORE_ERROR_UNREADABLE_FILE 4

/**
 * Nothing defines a symbol that the code uses, or that was looked up.
 */
#define JITCORE_ERROR_UNDEFINED_SYMBOL 5

/**
 * Two inputs or modules define one symbol.
 */
#define JITCORE_ERROR_DUPLICATE_SYMBOL 6

/**
 * A relocation cannot be applied.
 */
#define JITCORE_ERROR_RELOCATION 7

/**
 * The engine has a live library of that name.
 */
#define JITCORE_ERROR_NAME_IN_USE 8

/**
 * The engine has no live library of that name.
 */
#define JITCORE_ERROR_NO_SUCH_LIBRARY 9

/**
 * The dynamic loader could not load a shared library.
 */
#define JITCORE_ERROR_LOADER 10

/**
 * A constructor or destructor threw an exception that nothing caught.
 */
#define JITCORE_ERROR_THROWN 11

/**
 * One of the host's callbacks failed.
 */
#define JITCORE_ERROR_CALLBACK 12

/**
 * The work needs LLVM, and none can be loaded.
 */
#define JITCORE_ERROR_COMPILER_UNAVAILABLE 13

/**
 * The process that runs LLVM ended. The next compilation starts another.
 */
#define JITCORE_ERROR_COMPILER_CRASHED 14

/**
 * A compilation took longer than the time limit.
 */
#define JITCORE_ERROR_TIME_LIMIT 15

/**
 * The thread's cancel check ended a compilation or a wait.
 */
#define JITCORE_ERROR_CANCELLED 16

/**
 * A size or a count is past one of jitcore's limits.
 */
#define JITCORE_ERROR_LIMIT 17

/**
 * There is not enough memory or address space.
 */
#define JITCORE_ERROR_OUT_OF_MEMORY 18

/**
 * A system call failed for another reason, such as a lack of file descriptors.
 */
#define JITCORE_ERROR_SYSTEM_FAILURE 19

/**
 * A cache's code limit is reached. Invalidate or free something, reclaim, and try again.
 */
#define JITCORE_ERROR_CODE_LIMIT 20

/**
 * An assumption, or a block that is a target, has been invalidated. Compile again.
 */
#define JITCORE_ERROR_INVALIDATED 21

/**
 * The call names something that has been freed, such as a block, a stub or an owner.
 */
#define JITCORE_ERROR_STALE 22

/**
 * A stack walk met a frame that it cannot read.
 */
#define JITCORE_ERROR_UNREADABLE_FRAME 23

/**
 * jitcore has a bug. Please report it.
 */
#define JITCORE_ERROR_INTERNAL 24

/**
 * Place the sections that a program has in memory, and other PROGBITS such as debug information.
 */
#define JITCORE_IMAGE_SELECT_ALL 0

/**
 * Place only the sections that a program has in memory.
 */
#define JITCORE_IMAGE_SELECT_ALLOCATED 1

/**
 * As tinygrad does: place every PROGBITS section, and list no relocations for `.eh_frame`. Also place `.bss`
 * and the constructor arrays.
 */
#define JITCORE_IMAGE_SELECT_PROGBITS 2

/**
 * The value is an offset in the image.
 */
#define JITCORE_IMAGE_SYMBOL_PLACED 0

/**
 * The value is a number that does not move with the image.
 */
#define JITCORE_IMAGE_SYMBOL_ABSOLUTE 1

/**
 * The value is 0, since no resolver has given an address.
 */
#define JITCORE_IMAGE_SYMBOL_UNDEFINED 2

/**
 * The value is the address that the resolver gave.
 */
#define JITCORE_IMAGE_SYMBOL_RESOLVED 3

/**
 * The value is `st_value`, of something that is not in the image.
 */
#define JITCORE_IMAGE_SYMBOL_UNPLACED 4

/**
 * Code.
 */
#define JITCORE_SYMBOL_FUNCTION 0

/**
 * A variable or a constant.
 */
#define JITCORE_SYMBOL_DATA 1

/**
 * A thread-local variable. Its address is the calling thread's instance.
 */
#define JITCORE_SYMBOL_THREAD_LOCAL 2

/**
 * A number rather than a place in the library.
 */
#define JITCORE_SYMBOL_ABSOLUTE 3

/**
 * An address that the host imported.
 */
#define JITCORE_SYMBOL_IMPORT 4

/**
 * LLVM IR, as text or bitcode. Text needs no final NUL.
 */
#define JITCORE_INPUT_IR 0

/**
 * Native assembly text, in GNU syntax.
 */
#define JITCORE_INPUT_ASSEMBLY 1

/**
 * The bytes of an ELF object or an archive, at any alignment.
 */
#define JITCORE_INPUT_OBJECT 2

/**
 * The name of a live library in this engine, to link against and keep alive.
 */
#define JITCORE_INPUT_LIBRARY 3

/**
 * No data: lets the code see the symbols of the process.
 */
#define JITCORE_INPUT_PROCESS 4

/**
 * The path of an object, an archive or a shared library, or a `.ll`, `.bc` or `.s` file; or the soname of a
 * shared library.
 */
#define JITCORE_INPUT_FILE 5

/**
 * It is a function. Only those can be called lazily, or redefined.
 */
#define JITCORE_DEFINITION_FUNCTION 1

/**
 * It is weak, COMDAT or common: other modules may define it too.
 */
#define JITCORE_DEFINITION_WEAK 2

/**
 * Dependent namespaces do not see it.
 */
#define JITCORE_DEFINITION_HIDDEN 4

/**
 * The code may use the symbols of the process.
 */
#define JITCORE_NAMESPACE_PROCESS 1

/**
 * A module may define a function again, and existing callers then reach the new one. It needs `on_failure`.
 */
#define JITCORE_NAMESPACE_REDEFINABLE 2

/**
 * Only `jitcore_namespace_initialize` runs constructors.
 */
#define JITCORE_NAMESPACE_DEFER_CONSTRUCTORS 4

/**
 * A module may define any name again. Lookups and later links get the newest, and linked code keeps what it has.
 */
#define JITCORE_NAMESPACE_SHADOWING 8

/**
 * The resolver has no address for the name. The search goes on, and finds any module that the resolver has added.
 */
#define JITCORE_RESOLVED_NOTHING 0

/**
 * The resolver has stored the address. The namespace does not remember it, and asks again the next time.
 */
#define JITCORE_RESOLVED_ADDRESS 1

/**
 * The resolver has failed. So does the lookup, since going on might find another definition than the host's.
 */
#define JITCORE_RESOLVED_FAILURE 2

/**
 * The built-in compiler. LLVM is used instead, as in `llc -O0`, for a module that the built-in compiler declines or
 * that has debug information, and for every module if `passes` is set.
 */
#define JITCORE_LEVEL_O0 1

/**
 * LLVM, as in `llc -O1`.
 */
#define JITCORE_LEVEL_O1 2

/**
 * LLVM, as in `llc -O2`.
 */
#define JITCORE_LEVEL_O2 3

/**
 * LLVM, as in `llc -O3`.
 */
#define JITCORE_LEVEL_O3 4

/**
 * The built-in compiler at once, and LLVM at O2, with any `passes`, once a library is hot.
 */
#define JITCORE_LEVEL_TIERED 5

/**
 * The contents of a `.wasmtime.stackmap` section.
 */
#define JITCORE_STACK_MAP_WASMTIME 0

/**
 * The contents of a `.llvm_stackmaps` section, version 3: one table or several.
 */
#define JITCORE_STACK_MAP_LLVM 1

/**
 * An entry of a Wasmtime map.
 */
#define JITCORE_SAFEPOINT_WASMTIME 0

/**
 * An LLVM record. If `jitcore_safepoint_statepoint` fails for it, it is a patchpoint's or a `stackmap` call's.
 */
#define JITCORE_SAFEPOINT_LLVM 1

/**
 * The `frame_size` of a frame whose size varies.
 */
#define JITCORE_FRAME_SIZE_VARIABLE 18446744073709551615ull

/**
 * A reference to an object, or null.
 */
#define JITCORE_ROOT_REFERENCE 0

/**
 * A pointer that keeps its distance from its base when the object moves.
 */
#define JITCORE_ROOT_DERIVED 1

/**
 * The start of an alloca that holds references. LLVM does not record its size.
 */
#define JITCORE_ROOT_ALLOCA 2

/**
 * Stands in place of a DWARF register number, for the stack pointer of a Wasmtime frame.
 */
#define JITCORE_REGISTER_SP 65535

/**
 * The value is in the register.
 */
#define JITCORE_LOCATION_REGISTER 1

/**
 * The value is the register plus `value`: the address of an alloca.
 */
#define JITCORE_LOCATION_DIRECT 2

/**
 * The value is stored at the register plus `value`.
 */
#define JITCORE_LOCATION_INDIRECT 3

/**
 * The value is `value`.
 */
#define JITCORE_LOCATION_CONSTANT 4

/**
 * The value is `value`, which was fetched from the table of large constants.
 */
#define JITCORE_LOCATION_CONSTANT_INDEX 5

/**
 * `pc` is where a signal stopped the first frame, and not a return address.
 */
#define JITCORE_WALK_INTERRUPTED 1

/**
 * A promise about code that has neither unwind information nor a stack map: it has no roots, and it keeps the saved
 * frame pointer and the return address at the top of its frame. If that is not so, the walk may skip a frame.
 */
#define JITCORE_WALK_TRUST_FRAME_POINTERS 2

/**
 * The default, unless `JITCORE_DEBUGGER` is `always` or `never`: debuggers are told of code that has debug
 * information, and of all code that is added while one is attached.
 */
#define JITCORE_DEBUGGER_AUTO 0

/**
 * Debuggers are told of all code, for one that attaches later or reads a core file.
 */
#define JITCORE_DEBUGGER_ALWAYS 1

/**
 * Debuggers are told nothing, which saves copying the debug information.
 */
#define JITCORE_DEBUGGER_NEVER 2

/**
 * Names code in `/tmp/perf-PID.map`, as `JITCORE_PERF=map` does.
 */
#define JITCORE_PERF_MAP 1

/**
 * Writes code to `jit-PID.dump` for `perf inject --jit`, as `JITCORE_PERF=jitdump` does.
 */
#define JITCORE_PERF_JITDUMP 2

/**
 * Blocks of emitted code, with their stubs and counters, all within reach of each other. Blocks, drafts, owners and
 * stubs are named by 64-bit ids, which are never 0. It is an error to use the id of something that has been freed. A
 * function that returns an id or an address fails by returning 0.
 */
typedef struct JitcoreCodeCache JitcoreCodeCache;

/**
 * The ELF object that some IR or assembly compiled to.
 */
typedef struct JitcoreCompiled JitcoreCompiled;

/**
 * The outcome of a near-diff. It holds copies, so it outlives what was compared.
 */
typedef struct JitcoreDiff JitcoreDiff;

/**
 * A set of named libraries, with the settings for compiling and linking.
 */
typedef struct JitcoreEngine JitcoreEngine;

/**
 * An ELF file laid out as one flat image. It never changes, and needs no engine.
 */
typedef struct JitcoreImage JitcoreImage;

/**
 * A handle that keeps a linked library alive.
 */
typedef struct JitcoreLibrary JitcoreLibrary;

/**
 * Disassembled code. It holds copies, so it outlives what it was made from.
 */
typedef struct JitcoreListing JitcoreListing;

/**
 * Modules that see each other's names, and are compiled and linked as they are needed.
 */
typedef struct JitcoreNamespace JitcoreNamespace;

/**
 * A checked stack-map section, with an index by address. Reading one takes no lock.
 */
typedef struct JitcoreStackMap JitcoreStackMap;

/**
 * Keeps a map registered for code that the host placed.
 */
typedef struct JitcoreStackMapRegistration JitcoreStackMapRegistration;

/**
 * A request for a module's content. It is valid during one call of the supplier, on that thread.
 */
typedef struct JitcoreSupply JitcoreSupply;

/**
 * A block's inline or outlined bytes.
 */
typedef struct JitcoreCodePart {
  /**
   * The bytes.
   */
  const void *data;
  /**
   * How many there are.
   */
  size_t len;
  /**
   * The size of an `.eh_frame` table that ends the bytes and describes the code before it, or 0.
   */
  size_t unwind_len;
  /**
   * A stack map whose addresses are offsets into the bytes, or NULL.
   */
  const void *stack_map;
  /**
   * Its size.
   */
  size_t stack_map_len;
} JitcoreCodePart;

/**
 * Where a reference, an exit or a stub leads.
 */
typedef struct JitcoreTarget {
  /**
   * A `JITCORE_TARGET_` constant.
   */
  uint32_t kind;
  /**
   * A position, an address or an id.
   */
  uint64_t value;
  /**
   * For `JITCORE_TARGET_SYMBOL`: the library that defines it.
   */
  const struct JitcoreLibrary *library;
  /**
   * For `JITCORE_TARGET_SYMBOL`: its name.
   */
  const char *symbol;
} JitcoreTarget;

/**
 * A field in a block's bytes that jitcore fills in.
 */
typedef struct JitcoreReference {
  /**
   * The position of the field.
   */
  uint32_t at;
  /**
   * A `JITCORE_REFERENCE_` constant.
   */
  uint32_t kind;
  /**
   * Where it leads.
   */
  struct JitcoreTarget target;
  /**
   * Added to the target's address. A branch to a block or a stub can have none.
   */
  int64_t addend;
} JitcoreReference;

/**
 * A place, usually just after a call, where a frame leaves an invalidated block.
 */
typedef struct JitcoreResumePoint {
  /**
   * The position of a no-op that the host emitted: `0f 1f 44 00 00` on x86-64, `nop` on AArch64. It does not
   * keep the condition flags.
   */
  uint32_t at;
  /**
   * Where it leads once the block is invalid.
   */
  struct JitcoreTarget exit;
} JitcoreResumePoint;

/**
 * Where the code for a line of source starts. It lasts until the next line's start, or the end of its part.
 */
typedef struct JitcoreSourceLine {
  /**
   * The position of the first instruction.
   */
  uint32_t at;
  /**
   * Counting from 1.
   */
  uint32_t line;
} JitcoreSourceLine;

/**
 * A field that can be changed while the block runs. It is the reference or the object that the block lists at that
 * position, or a constant if it lists neither.
 *
 * A branch or a call can be anywhere. On x86-64, any other field must not cross a multiple of 16 in its part. On
 * AArch64 it must be at a multiple of its size, and be data that the code loads.
 */
typedef struct JitcorePatchable {
  /**
   * Its position.
   */
  uint32_t at;
  /**
   * In bytes: 1, 2, 4 or 8.
   */
  uint32_t width;
} JitcorePatchable;

/**
 * A call during which the collector may run, and where the frame then keeps 64-bit references.
 */
typedef struct JitcoreBlockSafepoint {
  /**
   * The position of the return address.
   */
  uint32_t at;
  /**
   * A bit for each register that holds a reference, numbered as instructions encode it. Each must be callee-saved.
   */
  uint32_t root_registers;
  /**
   * Offsets from the frame pointer: multiples of 8, in any order.
   */
  const int32_t *root_slots;
  /**
   * How many there are.
   */
  size_t root_slot_count;
} JitcoreBlockSafepoint;

/**
 * A block to publish. Zero the struct, set `size` and `inline_part`, then set what you need.
 */
typedef struct JitcoreCode {
  /**
   * `sizeof(JitcoreCode)`.
   */
  size_t size;
  /**
   * The main path, which is entered at its first byte.
   */
  struct JitcoreCodePart inline_part;
  /**
   * Cold code, which is placed apart.
   */
  struct JitcoreCodePart outlined_part;
  /**
   * Where the entry leads once the block is invalid. A block with no exit can assume nothing.
   */
  struct JitcoreTarget exit;
  /**
   * The fields to fill in.
   */
  const struct JitcoreReference *references;
  /**
   * How many there are.
   */
  size_t reference_count;
  /**
   * Where frames on the stack leave the block once it is invalid.
   */
  const struct JitcoreResumePoint *resume_points;
  /**
   * How many there are.
   */
  size_t resume_point_count;
  /**
   * The positions of 8-byte references to the host's objects, at any alignment.
   */
  const uint32_t *objects;
  /**
   * How many there are.
   */
  size_t object_count;
  /**
   * The id of the owner that it belongs to, or 0.
   */
  uint64_t owner;
  /**
   * The start of the range of the owner's bytecode that it covers.
   */
  uint32_t bytecode_start;
  /**
   * The end of that range.
   */
  uint32_t bytecode_end;
  /**
   * Tells apart an owner's blocks that start at the same bytecode.
   */
  uint64_t version;
  /**
   * What tools call the block, or NULL.
   */
  const char *name;
  /**
   * The stack maps' `JITCORE_STACK_MAP_` format.
   */
  uint32_t stack_map_format;
  /**
   * The path of the file that `lines` are in, or NULL.
   */
  const char *source_file;
  /**
   * Debug information for tools, in any order.
   */
  const struct JitcoreSourceLine *lines;
  /**
   * How many there are.
   */
  size_t line_count;
  /**
   * The fields for `jitcore_block_patch` and `jitcore_block_retarget`.
   */
  const struct JitcorePatchable *patchable;
  /**
   * How many there are.
   */
  size_t patchable_count;
  /**
   * If there are any, a walk fails at every other call in the block.
   */
  const struct JitcoreBlockSafepoint *safepoints;
  /**
   * How many there are.
   */
  size_t safepoint_count;
  /**
   * The first contents of writable data that lasts as long as the block, and that its code can reach.
   */
  const void *data;
  /**
   * Its size.
   */
  size_t data_len;
  /**
   * A power of two, up to 4,096. 0 means 16, with one exception: a block that the previous one falls through into is
   * not aligned, if it ends in a jump and does not read its own bytes.
   */
  uint32_t inline_alignment;
  /**
   * A power of two, up to 4,096. 0 means 16.
   */
  uint32_t outlined_alignment;
  /**
   * A power of two, up to 4,096. 0 means 16.
   */
  uint32_t data_alignment;
  /**
   * `JITCORE_CODE_` constants.
   */
  uint32_t flags;
} JitcoreCode;

/**
 * A block or a stub that can be run.
 */
typedef struct JitcoreEntry {
  /**
   * Its id, or 0 if there is none.
   */
  uint64_t id;
  /**
   * Where to call it or jump to it, or 0.
   */
  uint64_t address;
  /**
   * A `JITCORE_REFUSAL_` constant.
   */
  uint32_t refusal;
} JitcoreEntry;

/**
 * A published block. Its bytes can be read until it is reclaimed.
 */
typedef struct JitcoreBlockInfo {
  /**
   * Its id.
   */
  uint64_t id;
  /**
   * Where to call it or jump to it.
   */
  uint64_t entry;
  /**
   * Where the inline bytes are.
   */
  uint64_t inline_address;
  /**
   * How many there are.
   */
  uint64_t inline_len;
  /**
   * Where the outlined bytes are, or 0.
   */
  uint64_t outlined_address;
  /**
   * How many there are.
   */
  uint64_t outlined_len;
  /**
   * Its owner, or 0.
   */
  uint64_t owner;
  /**
   * The owner's value, or 0.
   */
  uint64_t owner_value;
  /**
   * Its version key.
   */
  uint64_t version;
  /**
   * The start of the range of bytecode that it covers.
   */
  uint32_t bytecode_start;
  /**
   * The end of that range.
   */
  uint32_t bytecode_end;
  /**
   * Whether it has been neither invalidated nor freed with its owner.
   */
  bool valid;
} JitcoreBlockInfo;

/**
 * A block that has just been invalidated.
 */
typedef struct JitcoreInvalidated {
  /**
   * Its id.
   */
  uint64_t block;
  /**
   * Its owner, or 0.
   */
  uint64_t owner;
  /**
   * The owner's value, or 0.
   */
  uint64_t owner_value;
  /**
   * Its version key.
   */
  uint64_t version;
  /**
   * The start of the range of bytecode that it covered.
   */
  uint32_t bytecode_start;
  /**
   * The end of that range.
   */
  uint32_t bytecode_end;
} JitcoreInvalidated;

/**
 * Called once for each invalidation that hits any block, on its thread, after the code is patched. `blocks` is
 * borrowed for the call. No lock is held, so it may use the cache. It must not throw or `longjmp`.
 */
typedef void (*JitcoreInvalidationCallback)(void *context,
                                            const struct JitcoreInvalidated *blocks,
                                            size_t count);

/**
 * The call that brought a stub to its threshold.
 */
typedef struct JitcoreStubCall {
  /**
   * The stub.
   */
  uint64_t stub;
  /**
   * Where to call it or jump to it.
   */
  uint64_t address;
  /**
   * Its value.
   */
  uint64_t value;
  /**
   * Its owner, or 0.
   */
  uint64_t owner;
  /**
   * The owner's value, or 0.
   */
  uint64_t owner_value;
  /**
   * The general registers at the stub's entry, numbered as instructions encode them. The callback may change them,
   * as a collector would, and the call goes on with the new values. Changes to the stack pointer and to the stub's
   * scratch registers are ignored.
   */
  uint64_t *registers;
  /**
   * 16 on x86-64, and 32 on AArch64.
   */
  size_t register_count;
} JitcoreStubCall;

/**
 * Called by the one thread whose call brings a stub to its threshold. That call then goes on, with its registers, to
 * the stub's target if it has one by now, and to its fallback otherwise. No lock is held, so it may use the cache.
 * It must not throw or `longjmp`.
 */
typedef void (*JitcoreCompileCallback)(void *context, const struct JitcoreStubCall *call);

/**
 * A cache's settings. Zero the struct, set `size`, then set what you need: zero always means the default.
 */
typedef struct JitcoreCacheOptions {
  /**
   * `sizeof(JitcoreCacheOptions)`.
   */
  size_t size;
  /**
   * The most bytes that code may take, dead code included. The default is 128 MiB, which is also the highest
   * on AArch64. The highest on x86-64 is 1 GiB.
   */
  uint64_t code_limit;
  /**
   * Told of invalidated blocks.
   */
  JitcoreInvalidationCallback on_invalidate;
  /**
   * Asked to compile when a stub reaches its threshold.
   */
  JitcoreCompileCallback compile;
  /**
   * Passed to both. It must stay valid until the cache is disposed of.
   */
  void *context;
  /**
   * A `JITCORE_DEBUGGER_` constant.
   */
  uint32_t debugger;
  /**
   * `JITCORE_PERF_` flags, in addition to those that the `JITCORE_PERF` variable asks for.
   */
  uint32_t perf;
} JitcoreCacheOptions;

/**
 * Given a copy of the references. To mark, read them; after compacting, replace those that moved. No lock is held,
 * so it may use the cache. It must not throw or `longjmp`.
 */
typedef void (*JitcoreObjectVisitor)(void *context, uint64_t *objects, size_t count);

/**
 * A cache's sizes, and its counts of events since the last reset.
 */
typedef struct JitcoreCacheTotals {
  /**
   * `sizeof(JitcoreCacheTotals)`, which the caller sets.
   */
  size_t size;
  /**
   * The most that inline and outlined bytes may add up to.
   */
  uint64_t code_limit;
  /**
   * Memory taken by inline code, with padding and dead code.
   */
  uint64_t inline_bytes;
  /**
   * Memory taken by outlined code, stubs and veneers, with padding and dead code.
   */
  uint64_t outlined_bytes;
  /**
   * Memory taken by the bookkeeping.
   */
  uint64_t metadata_bytes;
  /**
   * Valid blocks.
   */
  uint64_t live_blocks;
  /**
   * Blocks and stubs that wait to be reclaimed.
   */
  uint64_t dead_blocks;
  /**
   * Stubs that have not been freed.
   */
  uint64_t stubs;
  /**
   * Owners that have not been freed.
   */
  uint64_t owners;
  /**
   * Pairs of a block or draft and a key that it assumes.
   */
  uint64_t assumptions;
  /**
   * Keys that something assumes.
   */
  uint64_t assumed_keys;
  /**
   * Blocks published.
   */
  uint64_t published_blocks;
  /**
   * Blocks invalidated, for any cause.
   */
  uint64_t invalidated_blocks;
  /**
   * Blocks and stubs whose memory was freed.
   */
  uint64_t freed_blocks;
  /**
   * The sum of the side exits' counters.
   */
  uint64_t side_exits;
  /**
   * The sum of the counters of instructions run in compiled code.
   */
  uint64_t compiled_instructions;
  /**
   * The sum of the counters of instructions run in the interpreter.
   */
  uint64_t interpreted_instructions;
  /**
   * The share of instructions that ran in compiled code, from 0 to 1.
   */
  double compiled_share;
} JitcoreCacheTotals;

/**
 * A stub to make. Zero the struct, set `size` and `fallback`, then set what you need.
 */
typedef struct JitcoreStubOptions {
  /**
   * `sizeof(JitcoreStubOptions)`.
   */
  size_t size;
  /**
   * Where calls go while it has no target, such as the interpreter. They arrive with `r11`, or `x16` on AArch64,
   * pointing at `value`.
   */
  struct JitcoreTarget fallback;
  /**
   * Any value that the host chooses. The `compile` callback gets it.
   */
  uint64_t value;
  /**
   * The owner that it is freed with, or 0.
   */
  uint64_t owner;
  /**
   * The number of the call that runs the `compile` callback, counting from 1. The default is 2.
   */
  uint32_t threshold;
  /**
   * For a walk in the `compile` callback: the offsets from the frame pointer at which the code that leads to the stub
   * has 64-bit references. They are multiples of 8, in any order.
   */
  const int32_t *root_slots;
  /**
   * How many there are.
   */
  size_t root_slot_count;
  /**
   * A bit for each register that holds such a reference, numbered as instructions encode it.
   */
  uint32_t root_registers;
  /**
   * How code gets to the stub: a `JITCORE_ENTERED_` constant.
   */
  uint32_t entered;
} JitcoreStubOptions;

/**
 * Returns true to cancel the call that is waiting. No lock is held. It must not throw or `longjmp`.
 */
typedef bool (*JitcoreCancelCheck)(void *context);

/**
 * One input to a link. Its bytes are borrowed for the call only.
 */
typedef struct JitcoreInput {
  /**
   * A `JITCORE_INPUT_` constant.
   */
  uint32_t kind;
  /**
   * What `kind` says. A name or a path needs no final NUL.
   */
  const void *data;
  /**
   * The number of bytes at `data`.
   */
  size_t len;
  /**
   * Names the input in messages. May be NULL.
   */
  const char *label;
} JitcoreInput;

/**
 * A place that holds an address, or will. What the bytes there hold is ignored.
 */
typedef struct JitcoreBufferRelocation {
  /**
   * In its part: of the operand or value, or on AArch64 of the instruction.
   */
  uint32_t offset;
  /**
   * The bytes that a value in data takes. For an operand it may be 0.
   */
  uint32_t size;
  /**
   * Any number that the host chooses. It is only compared.
   */
  uint32_t kind;
  /**
   * An address, or any handle.
   */
  uint64_t target;
  /**
   * Added to the target to give the place that is meant.
   */
  int64_t addend;
  /**
   * Names the target, in place of `target`. It may be NULL.
   */
  const char *symbol;
} JitcoreBufferRelocation;

/**
 * A stretch of a function's code or data.
 */
typedef struct JitcoreBufferPart {
  /**
   * A `JITCORE_PART_` constant.
   */
  uint32_t kind;
  /**
   * Where it runs or is read, which need not be where `data` is. Tables and wasm code have no address.
   */
  uint64_t address;
  /**
   * Its contents.
   */
  const void *data;
  /**
   * In bytes.
   */
  size_t len;
  /**
   * In any order.
   */
  const struct JitcoreBufferRelocation *relocations;
  /**
   * How many there are.
   */
  size_t relocation_count;
  /**
   * A table's name. It may be NULL.
   */
  const char *name;
} JitcoreBufferPart;

/**
 * Text for an address. It shows in listings, and plays no part in a comparison.
 */
typedef struct JitcoreAnnotation {
  /**
   * A `JITCORE_ANNOTATION_` constant.
   */
  uint32_t kind;
  /**
   * Where it applies.
   */
  uint64_t address;
  /**
   * A symbol's size, or 0.
   */
  uint64_t size;
  /**
   * The name or the note.
   */
  const char *text;
} JitcoreAnnotation;

/**
 * One compiled function: its code, the data that it owns, and what its compiler recorded about them.
 */
typedef struct JitcoreCodeBuffer {
  /**
   * A `JITCORE_CPU_` constant.
   */
  uint32_t cpu;
  /**
   * Their addresses must not overlap.
   */
  const struct JitcoreBufferPart *parts;
  /**
   * How many there are.
   */
  size_t part_count;
  /**
   * In any order.
   */
  const struct JitcoreAnnotation *annotations;
  /**
   * How many there are.
   */
  size_t annotation_count;
} JitcoreCodeBuffer;

/**
 * One line of a listing. Its pointers are never NULL, and last as long as the handle that it came from.
 */
typedef struct JitcoreInstruction {
  /**
   * Where it runs.
   */
  uint64_t address;
  /**
   * The address that an operand leads to, or 0.
   */
  uint64_t target;
  /**
   * Its encoding.
   */
  const uint8_t *bytes;
  /**
   * With any prefixes. Data starts with a dot.
   */
  const char *mnemonic;
  /**
   * With a name in place of a relocated operand.
   */
  const char *operands;
  /**
   * Targets, relocations, notes and safepoints.
   */
  const char *comment;
  /**
   * The symbols that start here.
   */
  const char *label;
  /**
   * In bytes.
   */
  uint32_t length;
  /**
   * The index of its part.
   */
  uint32_t part;
  /**
   * From the start of its part.
   */
  uint32_t offset;
  /**
   * Whether it is anything but a decoded instruction.
   */
  bool is_data;
} JitcoreInstruction;

/**
 * An operand that differs from the one opposite it, in two instructions or values that are otherwise the same.
 */
typedef struct JitcoreOperand {
  /**
   * The address that it leads to, its addend if it has a `symbol`, or the constant.
   */
  uint64_t value;
  /**
   * Its relocation's symbol, or NULL.
   */
  const char *symbol;
  /**
   * The index of the part that holds it.
   */
  uint32_t part;
  /**
   * Of its instruction or value, in that part.
   */
  uint32_t offset;
  /**
   * Its relocation's kind, if it has one.
   */
  uint32_t relocation_kind;
  /**
   * Whether it has a relocation.
   */
  bool has_relocation;
} JitcoreOperand;

/**
 * Returns true if two operands mean the same, such as two handles for one class. It is never asked about opcodes
 * or registers. The operands are borrowed for the call. It runs on the comparing thread with no lock held, and
 * must not throw or `longjmp`.
 */
typedef bool (*JitcoreAcceptOperands)(void *context,
                                      const struct JitcoreOperand *a,
                                      const struct JitcoreOperand *b);

/**
 * One line that differs.
 */
typedef struct JitcoreDifference {
  /**
   * A `JITCORE_DIFFERENCE_` constant.
   */
  uint32_t reason;
  /**
   * A's line, or NULL if it was added.
   */
  const struct JitcoreInstruction *a;
  /**
   * B's line, or NULL if it was removed.
   */
  const struct JitcoreInstruction *b;
} JitcoreDifference;

/**
 * Supplies the address of a symbol that nothing else defines: it stores `*address` and returns true, or returns
 * false. `name` is borrowed for the call. It runs on the linking thread with no lock held, so it may itself link,
 * and several threads may be in it at once. It must not throw or `longjmp`.
 */
typedef bool (*JitcoreResolver)(void *context, const char *name, uint64_t *address);

/**
 * An engine's settings. Zero the struct, set `size`, then set what you need: zero always means the default.
 */
typedef struct JitcoreOptions {
  /**
   * `sizeof(JitcoreOptions)`. It lets the struct grow without breaking programs that are already built.
   */
  size_t size;
  /**
   * Asked last for each missing symbol.
   */
  JitcoreResolver resolver;
  /**
   * Passed to `resolver`. It must stay valid until the engine and its namespaces are disposed of.
   */
  void *resolver_context;
  /**
   * The LLVM for IR and assembly: a major version, or the path or soname of libLLVM or of llvmlite's library.
   * `none` forbids LLVM. The default is the one that `JITCORE_LLVM` names, or else the newest that is installed.
   */
  const char *llvm;
  /**
   * A library to add to the search for the newest LLVM, such as one that comes with the host. An installed LLVM of
   * the same version is preferred.
   */
  const char *extra_llvm;
  /**
   * A pipeline to run on IR, written as for `opt -passes`, such as `default<O2>`. By default none runs.
   */
  const char *passes;
  /**
   * The CPU to generate code for. The default is this machine's, with this machine's features.
   */
  const char *cpu;
  /**
   * Changes to the CPU's features, such as `+avx2,-fma`.
   */
  const char *features;
  /**
   * A `JITCORE_LEVEL_` constant. The default is LLVM at O2 if it is found, and otherwise the built-in compiler.
   */
  uint32_t level;
  /**
   * How long one input may take to compile, in milliseconds. The default is ten minutes.
   */
  uint32_t compile_time_limit_ms;
  /**
   * A `JITCORE_DEBUGGER_` constant.
   */
  uint32_t debugger;
  /**
   * `JITCORE_PERF_` flags, in addition to those that the `JITCORE_PERF` variable asks for.
   */
  uint32_t perf;
} JitcoreOptions;

/**
 * How to lay a file out. Zero the struct, set `size`, then set what you need: zero always means the default.
 */
typedef struct JitcoreImageOptions {
  /**
   * `sizeof(JitcoreImageOptions)`.
   */
  size_t size;
  /**
   * Names the file in messages.
   */
  const char *label;
  /**
   * Each appended section is aligned to at least this power of two.
   */
  uint64_t min_alignment;
  /**
   * The fixed address that offset 0 stands for.
   */
  uint64_t origin;
  /**
   * The longest image to accept. The default is the file's size plus 256 MiB.
   */
  uint64_t size_limit;
  /**
   * Asked once for each undefined symbol that a relocation names; the address becomes the target. It must
   * know all but the weak ones. Without it, they all stay undefined.
   */
  JitcoreResolver resolver;
  /**
   * Passed to `resolver`.
   */
  void *resolver_context;
  /**
   * A `JITCORE_IMAGE_SELECT_` constant.
   */
  uint32_t selection;
  /**
   * Must be 0.
   */
  uint32_t reserved;
} JitcoreImageOptions;

/**
 * A section, in 88 bytes. The first 64 are an `Elf64_Shdr` in the host's byte order, with the offset in the
 * image as its `sh_addr`.
 */
typedef struct JitcoreImageSection {
  /**
   * An offset into the view's `names`.
   */
  uint32_t name;
  /**
   * `sh_type`.
   */
  uint32_t kind;
  /**
   * `sh_flags`.
   */
  uint64_t flags;
  /**
   * Where it is in the image. If it is not placed, this is `address`.
   */
  uint64_t offset;
  /**
   * `sh_offset`.
   */
  uint64_t file_offset;
  /**
   * `sh_size`.
   */
  uint64_t size;
  /**
   * `sh_link`.
   */
  uint32_t link;
  /**
   * `sh_info`.
   */
  uint32_t info;
  /**
   * `sh_addralign`.
   */
  uint64_t alignment;
  /**
   * `sh_entsize`.
   */
  uint64_t entry_size;
  /**
   * `sh_addr`.
   */
  uint64_t address;
  /**
   * How many bytes at `file_offset` are its contents: `size`, or 0 for `.bss` and the like.
   */
  uint64_t file_size;
  /**
   * The length of its name.
   */
  uint32_t name_len;
  /**
   * Whether it is in the image.
   */
  bool placed;
} JitcoreImageSection;

/**
 * A symbol, in 32 bytes.
 */
typedef struct JitcoreImageSymbol {
  /**
   * What `kind` says.
   */
  uint64_t value;
  /**
   * `st_size`.
   */
  uint64_t size;
  /**
   * An offset into the view's `names`. A section's symbol has the section's name.
   */
  uint32_t name;
  /**
   * A `JITCORE_IMAGE_SYMBOL_` constant.
   */
  uint32_t kind;
  /**
   * The number of its section, or 0.
   */
  uint32_t section;
  /**
   * `st_info`.
   */
  uint8_t info;
  /**
   * `st_other`.
   */
  uint8_t other;
  /**
   * Whether a relocation names it.
   */
  bool used;
} JitcoreImageSymbol;

/**
 * A change that the image still needs, in 40 bytes.
 */
typedef struct JitcoreImageRelocation {
  /**
   * The offset in the image to change.
   */
  uint64_t site;
  /**
   * The symbol's value: an offset in the image, unless the symbol's kind says otherwise.
   */
  uint64_t target;
  /**
   * The type, as the machine's ABI numbers them.
   */
  uint32_t kind;
  /**
   * An index into the view's `symbols`.
   */
  uint32_t symbol;
  /**
   * 0 if it is implicit.
   */
  int64_t addend;
  /**
   * The number of the section that holds the site.
   */
  uint32_t section;
  /**
   * The addend is in the bytes at the site.
   */
  bool implicit_addend;
} JitcoreImageRelocation;

/**
 * All of an image. The arrays are read-only, and valid until the image is disposed of.
 */
typedef struct JitcoreImageView {
  /**
   * The image, with no relocation applied.
   */
  const uint8_t *bytes;
  /**
   * Its length.
   */
  size_t len;
  /**
   * Every section of the file, placed or not, by its number.
   */
  const struct JitcoreImageSection *sections;
  /**
   * How many there are.
   */
  size_t section_count;
  /**
   * The file's symbols by their numbers, and then its dynamic symbols.
   */
  const struct JitcoreImageSymbol *symbols;
  /**
   * How many there are.
   */
  size_t symbol_count;
  /**
   * Those of the placed sections: first from REL tables, then the rest, each in file order.
   */
  const struct JitcoreImageRelocation *relocations;
  /**
   * How many there are.
   */
  size_t relocation_count;
  /**
   * The NUL-terminated names of sections and symbols.
   */
  const char *names;
  /**
   * The length of them all.
   */
  size_t names_len;
  /**
   * The image belongs at its origin plus a multiple of this.
   */
  uint64_t alignment;
  /**
   * `e_entry`.
   */
  uint64_t entry;
  /**
   * `e_flags`.
   */
  uint32_t flags;
  /**
   * `e_machine`.
   */
  uint16_t machine;
  /**
   * `e_type`.
   */
  uint16_t file_type;
  /**
   * ELF64 rather than ELF32.
   */
  bool is_64_bit;
  /**
   * The file's byte order. The arrays are in the host's.
   */
  bool is_big_endian;
} JitcoreImageView;

/**
 * A symbol that a library defines.
 */
typedef struct JitcoreSymbolInfo {
  /**
   * Valid for as long as the library is.
   */
  const char *name;
  /**
   * Where it is.
   */
  uint64_t address;
  /**
   * In bytes; 0 when unknown.
   */
  uint64_t size;
  /**
   * A `JITCORE_SYMBOL_` constant.
   */
  uint32_t kind;
  /**
   * A hidden symbol can be looked up, but dependent libraries cannot link to it.
   */
  bool hidden;
} JitcoreSymbolInfo;

/**
 * A name and its address.
 */
typedef struct JitcoreSymbol {
  /**
   * As the linker spells it.
   */
  const char *name;
  /**
   * Read for an import, written for an export.
   */
  uint64_t address;
} JitcoreSymbol;

/**
 * Like a `JitcoreResolver`, but it returns a `JITCORE_RESOLVED_` constant, and may use the namespace.
 */
typedef uint32_t (*JitcoreNamespaceResolver)(void *context, const char *name, uint64_t *address);

/**
 * Called when the module that was declared with `key` is needed. It passes the module's object or IR to
 * `jitcore_supply`. If it does not, the lookup fails, and a later one asks again. It runs with no lock held and may
 * use the namespace; no two threads are in it for one module. It must not throw or `longjmp`.
 */
typedef void (*JitcoreSupplier)(void *context, uint64_t key, struct JitcoreSupply *supply);

/**
 * Says what a lazy call does when its function cannot be found, compiled or linked. It returns the address of a
 * function to call in its place, with the same arguments; or 0, and then the call returns 0. The next call tries
 * again. The strings are borrowed for the call, and `jitcore_error_kind` takes the message. It must not throw or
 * `longjmp`, but the function that it returns may.
 */
typedef uint64_t (*JitcoreFailureHandler)(void *context, const char *name, const char *message);

/**
 * A namespace's settings. Zero the struct, set `size`, then set what you need.
 */
typedef struct JitcoreNamespaceOptions {
  /**
   * `sizeof(JitcoreNamespaceOptions)`.
   */
  size_t size;
  /**
   * Names the namespace in messages. The default is `main`.
   */
  const char *name;
  /**
   * The code sees the names of these that are not hidden, in this order. They are kept alive.
   */
  struct JitcoreNamespace *const *dependencies;
  /**
   * How many there are.
   */
  size_t dependency_count;
  /**
   * Asked for each name that no module defines, before the dependencies, the process and libm.
   */
  JitcoreNamespaceResolver resolver;
  /**
   * Needed by `jitcore_namespace_declare`.
   */
  JitcoreSupplier supplier;
  /**
   * Needed by lazy calls and redefinition.
   */
  JitcoreFailureHandler on_failure;
  /**
   * Passed to the callbacks. It must stay valid while the namespace or any of its code is alive.
   */
  void *context;
  /**
   * `JITCORE_NAMESPACE_` flags.
   */
  uint32_t flags;
} JitcoreNamespaceOptions;

/**
 * A name that a module defines.
 */
typedef struct JitcoreDefinition {
  /**
   * As the linker spells it.
   */
  const char *name;
  /**
   * Read only by `jitcore_namespace_define`.
   */
  uint64_t address;
  /**
   * `JITCORE_DEFINITION_` flags.
   */
  uint32_t flags;
} JitcoreDefinition;

/**
 * One call, for `jitcore_stack_map_build`.
 */
typedef struct JitcoreStackMapEntry {
  /**
   * The return address, from the start of the code.
   */
  uint32_t pc;
  /**
   * The bytes from the stack pointer to the frame pointer.
   */
  uint32_t frame_size;
  /**
   * The offsets of the live 32-bit slots from the stack pointer: multiples of 4, in any order.
   */
  const uint32_t *slots;
  /**
   * How many there are. An entry with no slots is left out of the section.
   */
  size_t slot_count;
} JitcoreStackMapEntry;

/**
 * A place in the code that a map describes. Its map must still be alive when you pass it to a function.
 */
typedef struct JitcoreSafepoint {
  /**
   * Borrowed. NULL where a struct has no safepoint to report.
   */
  const struct JitcoreStackMap *map;
  /**
   * For a call, the return address. For a patchpoint, where it starts.
   */
  uint64_t address;
  /**
   * Wasmtime: from the stack pointer to the frame pointer. LLVM: the function's stack size.
   */
  uint64_t frame_size;
  /**
   * LLVM: the record's id. Otherwise 0.
   */
  uint64_t id;
  /**
   * LLVM: the address of the function. Otherwise 0.
   */
  uint64_t function;
  /**
   * Its number in the map.
   */
  uint32_t index;
  /**
   * A `JITCORE_SAFEPOINT_` constant.
   */
  uint32_t kind;
} JitcoreSafepoint;

/**
 * Where a root is kept.
 */
typedef struct JitcorePlace {
  /**
   * `JITCORE_LOCATION_REGISTER`, or `JITCORE_LOCATION_INDIRECT` for memory at the register plus `offset`.
   */
  uint32_t kind;
  /**
   * A DWARF number, or `JITCORE_REGISTER_SP`.
   */
  uint32_t dwarf_register;
  /**
   * In bytes.
   */
  int64_t offset;
} JitcorePlace;

/**
 * One value that a collector must know about, in either format.
 */
typedef struct JitcoreRoot {
  /**
   * Where it is.
   */
  struct JitcorePlace place;
  /**
   * Where its base is: the same place, unless it is derived.
   */
  struct JitcorePlace base;
  /**
   * In bytes: 4 or 8.
   */
  uint32_t width;
  /**
   * A `JITCORE_ROOT_` constant.
   */
  uint32_t kind;
} JitcoreRoot;

/**
 * What is at an address. The names are copies, so they outlive the library.
 */
typedef struct JitcoreAddressInfo {
  /**
   * The library, as a pointer that equals its handles. It is borrowed, so do not dispose of it. NULL in code that
   * the host placed.
   */
  const struct JitcoreLibrary *library;
  /**
   * Where the function starts, or 0 if it is not known.
   */
  uint64_t function;
  /**
   * In bytes.
   */
  uint64_t function_size;
  /**
   * The safepoint at exactly this address. Its `map` is NULL if there is none.
   */
  struct JitcoreSafepoint safepoint;
  /**
   * The length of the library's whole name, which may be more than was copied.
   */
  size_t library_name_len;
  /**
   * The length of the function's whole name, which may be more than was copied.
   */
  size_t function_name_len;
  /**
   * NUL-terminated, and cut short if need be.
   */
  char library_name[128];
  /**
   * NUL-terminated, and cut short if need be. Empty if it is not known.
   */
  char function_name[512];
} JitcoreAddressInfo;

/**
 * Where a walk starts and ends. Zero the struct, set `size`, then set what you need.
 */
typedef struct JitcoreWalkOptions {
  /**
   * `sizeof(JitcoreWalkOptions)`.
   */
  size_t size;
  /**
   * The walk ends after the frame that holds this address. 0: at the outermost frame.
   */
  uint64_t stack_end;
  /**
   * The address that the first frame's callee returns to. 0: the walk starts at its own caller, and the next three
   * fields are not read.
   */
  uint64_t pc;
  /**
   * The first frame's stack pointer just before its call. A Wasmtime frame needs only `fp`.
   */
  uint64_t sp;
  /**
   * The first frame's `rbp` or `x29`.
   */
  uint64_t fp;
  /**
   * NULL, or 32 addresses: by DWARF number, where each register will be reloaded from, or 0 if that is not known.
   */
  const uint64_t *saved_registers;
  /**
   * `JITCORE_WALK_` constants.
   */
  uint32_t flags;
} JitcoreWalkOptions;

/**
 * Given a copy of the references, innermost frame first. To mark, read them; to move, replace them. It must not throw
 * or `longjmp`.
 */
typedef void (*JitcoreReferenceVisitor)(void *context, uint64_t *references, size_t count);

/**
 * A location or a live-out of an LLVM record.
 */
typedef struct JitcoreLocation {
  /**
   * A `JITCORE_LOCATION_` constant.
   */
  uint32_t kind;
  /**
   * In bytes.
   */
  uint16_t size;
  /**
   * A DWARF number.
   */
  uint16_t dwarf_register;
  /**
   * An offset or a constant.
   */
  int64_t value;
} JitcoreLocation;

/**
 * How a statepoint's locations divide: three constants, the deopt values, (base, derived) pairs, then the allocas.
 */
typedef struct JitcoreStatepoint {
  /**
   * LLVM's number for the callee's calling convention.
   */
  uint32_t calling_convention;
  /**
   * Bit 0 marks a GC transition, and bit 1 deopt values that are live only on entry.
   */
  uint32_t flags;
  /**
   * One location each, from location 3 on.
   */
  uint32_t deopt_count;
  /**
   * Two locations each.
   */
  uint32_t pair_count;
  /**
   * One location each.
   */
  uint32_t alloca_count;
} JitcoreStatepoint;

/**
 * A root of a live frame. For one in a register, the address is where the register is saved.
 */
typedef struct JitcoreSlot {
  /**
   * Where it is.
   */
  void *address;
  /**
   * Where its base is: `address` itself, unless it is derived.
   */
  void *base;
  /**
   * In bytes: 4 or 8.
   */
  uint32_t width;
  /**
   * A `JITCORE_ROOT_` constant.
   */
  uint32_t kind;
} JitcoreSlot;

/**
 * Reads a root, and may overwrite it. `slot` is borrowed for the call. It must not throw or `longjmp`.
 */
typedef void (*JitcoreRootVisitor)(void *context, const struct JitcoreSlot *slot);

/**
 * A frame that a walk has reached.
 */
typedef struct JitcoreFrame {
  /**
   * The address that its callee returns to.
   */
  uint64_t pc;
  /**
   * Its stack pointer just before the call.
   */
  uint64_t sp;
  /**
   * `rbp` or `x29`, or 0 if that is not known.
   */
  uint64_t fp;
  /**
   * 32 addresses, as in `JitcoreWalkOptions`.
   */
  const uint64_t *saved_registers;
  /**
   * Its `map` is NULL in host code, and at a call for which a Wasmtime map has nothing live.
   */
  struct JitcoreSafepoint safepoint;
  /**
   * Every root, derived ones included, each once.
   */
  const struct JitcoreSlot *slots;
  /**
   * How many there are.
   */
  size_t slot_count;
} JitcoreFrame;

/**
 * Returns whether to go on. `frame` and its arrays are borrowed for the call. It must not throw or `longjmp`.
 */
typedef bool (*JitcoreFrameVisitor)(void *context, const struct JitcoreFrame *frame);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Places a block and makes it runnable. `draft` holds the block's assumptions, and its id becomes the block's. It may
 * be 0, for a block that assumes nothing.
 *
 * A failure changes nothing, so the draft can be published again or discarded. It also sets `entry->refusal`. It
 * is an error for a field to lie outside the block or overlap another, for a target to be out of reach, or for the
 * owner to have that version already. `entry` must not be NULL.
 */
bool jitcore_block_publish(struct JitcoreCodeCache *cache,
                           uint64_t draft,
                           const struct JitcoreCode *code,
                           struct JitcoreEntry *entry,
                           char **error);

/**
 * Finds the owner's valid block that starts at `bytecode_start` and has this version key. If there is none, the
 * call succeeds and `entry->id` is 0.
 */
bool jitcore_block_find(struct JitcoreCodeCache *cache,
                        uint64_t owner,
                        uint32_t bytecode_start,
                        uint64_t version,
                        struct JitcoreEntry *entry,
                        char **error);

/**
 * Describes a block that has not been reclaimed.
 */
bool jitcore_block_info(struct JitcoreCodeCache *cache,
                        uint64_t block,
                        struct JitcoreBlockInfo *info,
                        char **error);

/**
 * The name that a block was published with, or "". The caller frees it with `jitcore_string_dispose`.
 */
char *jitcore_block_name(struct JitcoreCodeCache *cache, uint64_t block, char **error);

/**
 * Stores the address of a block's writable data, or 0 if it has none. It lasts until the block is reclaimed.
 */
bool jitcore_block_data(struct JitcoreCodeCache *cache, uint64_t block, uint64_t *address, char **error);

/**
 * Replaces the patchable constant or object at a position. The value must fit the field, as a signed or an unsigned
 * number. Other threads may be running the block, and see the old field or the new; once this returns, the new.
 */
bool jitcore_block_patch(struct JitcoreCodeCache *cache,
                         uint64_t block,
                         uint32_t at,
                         uint64_t value,
                         char **error);

/**
 * Points the patchable reference at a position to another target, in one step as `jitcore_block_patch` does. A
 * symbol's library stays loaded until the block is reclaimed.
 */
bool jitcore_block_retarget(struct JitcoreCodeCache *cache,
                            uint64_t block,
                            uint32_t at,
                            const struct JitcoreTarget *target,
                            char **error);

/**
 * Whether a block, valid or not, holds `address`. If so, describes it in `info`. It takes no lock and
 * allocates nothing, so it is safe in a signal handler.
 */
bool jitcore_block_at(struct JitcoreCodeCache *cache, uint64_t address, struct JitcoreBlockInfo *info);

/**
 * Lists an owner's valid blocks, oldest first, and stores how many there are in `*count`.
 */
bool jitcore_owner_blocks(struct JitcoreCodeCache *cache,
                          uint64_t owner,
                          struct JitcoreBlockInfo *blocks,
                          size_t capacity,
                          size_t *count,
                          char **error);

/**
 * Frees a block at once, valid or not: the host says that no thread is in it or on its way there. If other code
 * still leads to it, it waits for `jitcore_cache_reclaim` instead.
 */
bool jitcore_block_free(struct JitcoreCodeCache *cache,
                        uint64_t block,
                        char **error);

/**
 * Creates a cache, which the caller disposes of. `options` may be NULL.
 */
struct JitcoreCodeCache *jitcore_cache_new(const struct JitcoreCacheOptions *options, char **error);

/**
 * Frees a cache and everything in it. No thread may be using it or running its code. It cannot fail.
 */
void jitcore_cache_dispose(struct JitcoreCodeCache *cache);

/**
 * Marks the present moment, for a host whose threads do not all stop at once: take an epoch, let each thread report
 * its stack at its next safe point, then reclaim with that epoch. Returns 0 if `cache` is NULL.
 */
uint64_t jitcore_cache_epoch(struct JitcoreCodeCache *cache);

/**
 * Frees the code that died before `epoch`, or by now if that is 0. `in_use` must have every address that a thread is
 * at or will return to, in the cache's code or in a linked library. Other values are ignored. Dead code stays if it
 * holds one of those addresses, or if code that stays leads to it. Libraries that only the freed code used are
 * released, but that waits for a later call if any of the addresses is in a library.
 */
bool jitcore_cache_reclaim(struct JitcoreCodeCache *cache,
                           uint64_t epoch,
                           const uint64_t *in_use,
                           size_t in_use_count,
                           uint64_t *freed_bytes,
                           char **error);

/**
 * Returns a new owner of blocks, such as a method. `value` is the host's own; if it is an object,
 * `jitcore_cache_visit_objects` visits it.
 */
uint64_t jitcore_owner_new(struct JitcoreCodeCache *cache, uint64_t value, bool is_object, char **error);

/**
 * Frees an owner. Its blocks and stubs become dead code, as if invalidated but with no callback, and their objects
 * are visited no more.
 */
bool jitcore_owner_free(struct JitcoreCodeCache *cache,
                        uint64_t owner,
                        char **error);

/**
 * Returns the kind of assumption called `name`, which the first call defines. If its keys are objects,
 * `jitcore_cache_visit_objects` visits them.
 */
uint32_t jitcore_assumption_kind(struct JitcoreCodeCache *cache,
                                 const char *name,
                                 bool keys_are_objects,
                                 char **error);

/**
 * Starts a block that will make assumptions. The caller publishes the draft or discards it.
 */
uint64_t jitcore_draft_new(struct JitcoreCodeCache *cache, char **error);

/**
 * Makes the draft depend on a fact. Call it before reading the fact: from then on, an invalidation of it either
 * makes publishing fail or invalidates the block.
 */
bool jitcore_draft_assume(struct JitcoreCodeCache *cache,
                          uint64_t draft,
                          uint32_t kind,
                          uint64_t key,
                          char **error);

/**
 * Frees a draft that has not been published.
 */
bool jitcore_draft_discard(struct JitcoreCodeCache *cache, uint64_t draft, char **error);

/**
 * Invalidates the blocks and drafts that assume this key, and stores the number of blocks in `*count`. Other
 * threads may be running them; when this returns, none enters them or passes their resume points.
 *
 * It needs no code memory. It fails only on a bad argument, or for lack of memory to list very many blocks or to copy
 * a page of code after a fork. A failure changes nothing.
 */
bool jitcore_invalidate_key(struct JitcoreCodeCache *cache,
                            uint32_t kind,
                            uint64_t key,
                            uint64_t *count,
                            char **error);

/**
 * As `jitcore_invalidate_key`, for every key of a kind.
 */
bool jitcore_invalidate_kind(struct JitcoreCodeCache *cache, uint32_t kind, uint64_t *count, char **error);

/**
 * As `jitcore_invalidate_key`, for every draft and every block that has an exit.
 */
bool jitcore_invalidate_all(struct JitcoreCodeCache *cache, uint64_t *count, char **error);

/**
 * As `jitcore_invalidate_key`, for one block, which must have an exit.
 */
bool jitcore_invalidate_block(struct JitcoreCodeCache *cache, uint64_t block, uint64_t *count, char **error);

/**
 * Calls `visit` once with the references of one owner, or of the whole cache if `owner` is 0, unless there are none.
 * `which` is a sum of `JITCORE_OBJECTS_` constants. Only references that `visit` changes are written back, and no
 * thread may be running the code that has those.
 */
bool jitcore_cache_visit_objects(struct JitcoreCodeCache *cache,
                                 uint64_t owner,
                                 uint32_t which,
                                 JitcoreObjectVisitor visit,
                                 void *context,
                                 char **error);

/**
 * Returns the counter of this kind and name, which starts at 0 and lasts as long as the cache. `kind` is a
 * `JITCORE_COUNTER_` constant. A `JITCORE_REFERENCE_RELATIVE` always reaches it.
 */
uint64_t *jitcore_counter(struct JitcoreCodeCache *cache, uint32_t kind, const char *name, char **error);

/**
 * Fills in as much of `totals`, which must not be NULL, as its `size` covers.
 */
bool jitcore_cache_totals(struct JitcoreCodeCache *cache, struct JitcoreCacheTotals *totals, char **error);

/**
 * All the statistics as text, with the `top_exits` commonest reasons for side exits. `format` is a `JITCORE_REPORT_`
 * constant. The caller frees the text with `jitcore_string_dispose`.
 */
char *jitcore_cache_report(struct JitcoreCodeCache *cache,
                           uint32_t format,
                           size_t top_exits,
                           char **error);

/**
 * Sets the counters, and the counts of events, to 0. It does nothing if `cache` is NULL.
 */
void jitcore_cache_reset_statistics(struct JitcoreCodeCache *cache);

/**
 * Makes a stub: a stable address that counts calls until it is given a target. Passing through it changes only the
 * flags and `r11`, or `x16` and `x17` on AArch64. It takes code memory, and a failure sets `entry->refusal`, so
 * `entry` must not be NULL.
 */
bool jitcore_stub_new(struct JitcoreCodeCache *cache,
                      const struct JitcoreStubOptions *options,
                      struct JitcoreEntry *entry,
                      char **error);

/**
 * Sends a stub's calls to `target`, atomically. With NULL or no target, calls go to the fallback and are counted again
 * from 0. That also happens when the stub's target is invalidated or freed. If the old target was a library's symbol,
 * that library stays loaded until `jitcore_cache_reclaim` releases it.
 *
 * It fails with `JITCORE_ERROR_INVALIDATED` if the target was invalidated first. Then retarget the stub to NULL, so
 * that it asks again.
 */
bool jitcore_stub_retarget(struct JitcoreCodeCache *cache,
                           uint64_t stub,
                           const struct JitcoreTarget *target,
                           char **error);

/**
 * Stores the number of calls that a stub has counted since it was made or last lost its target.
 */
bool jitcore_stub_calls(struct JitcoreCodeCache *cache, uint64_t stub, uint64_t *calls, char **error);

/**
 * Makes a stub dead code. Branches to it that remain go to its fallback.
 */
bool jitcore_stub_free(struct JitcoreCodeCache *cache, uint64_t stub, char **error);

/**
 * Lets a host stop the calling thread's compilations, such as on Ctrl-C. While this thread compiles or waits for LLVM,
 * in any engine, it calls `check` about every 40 ms, after a signal, and after each input. If that returns true, the link or
 * the compilation fails and changes nothing. It replaces the thread's former check, and may be NULL.
 */
void jitcore_set_cancel_check(JitcoreCancelCheck check,
                              void *context);

/**
 * Compiles a `JITCORE_INPUT_IR` or `JITCORE_INPUT_ASSEMBLY` input with the engine's settings, and links nothing.
 * The caller disposes of the result, which may outlive the engine. Threads compile in parallel.
 *
 * Returns NULL if the input is invalid, if it needs an LLVM that is missing or that crashes on it, or if
 * the time limit passes.
 */
struct JitcoreCompiled *jitcore_compile(struct JitcoreEngine *engine,
                                        const struct JitcoreInput *input,
                                        char **error);

/**
 * The object's bytes, valid until `compiled` is disposed of. Their number is stored in `*len`.
 *
 * Returns NULL if `compiled` is NULL.
 */
const uint8_t *jitcore_compiled_bytes(const struct JitcoreCompiled *compiled, size_t *len);

/**
 * The `JITCORE_COMPILER_` that made the object. Returns 0 if `compiled` is NULL.
 */
uint32_t jitcore_compiled_compiler(const struct JitcoreCompiled *compiled);

/**
 * Frees an object. Libraries that were linked from it do not need it. It cannot fail.
 */
void jitcore_compiled_dispose(struct JitcoreCompiled *compiled);

/**
 * One `JITCORE_PROPERTY_` of what the engine compiles IR for. The caller frees it with
 * jitcore_string_dispose. This starts LLVM if need be.
 *
 * Returns NULL if there is no compiler, or if it does not know the engine's CPU or features.
 */
char *jitcore_engine_target(struct JitcoreEngine *engine, uint32_t property, char **error);

/**
 * The library's `JITCORE_TIER_`. It never waits. Returns `JITCORE_TIER_FIXED` if `library` is NULL.
 */
uint32_t jitcore_library_tier(const struct JitcoreLibrary *library);

/**
 * Moves a library that was linked at `JITCORE_LEVEL_TIERED` to LLVM's code, whether or not it is hot, and waits for
 * that. Other threads may go on calling it. It does nothing to a library that is fixed or already optimized.
 *
 * Returns false if LLVM fails or is missing, or if the thread's cancel check ends the wait. The first code then stays.
 */
bool jitcore_library_optimize(struct JitcoreLibrary *library,
                              char **error);

/**
 * Disassembles `len` bytes that run at `address` on a `JITCORE_CPU_` CPU. Bytes that do not decode become data.
 */
struct JitcoreListing *jitcore_disassemble(uint32_t cpu,
                                           uint64_t address,
                                           const void *data,
                                           size_t len,
                                           char **error);

/**
 * Disassembles every part of `code`, with its relocations and annotations.
 *
 * Fails if parts overlap, a relocation lies outside its part, or there is not exactly one hot part.
 */
struct JitcoreListing *jitcore_disassemble_buffer(const struct JitcoreCodeBuffer *code, char **error);

/**
 * Disassembles a linked function, with the library's symbols and safepoints.
 *
 * Fails if the library defines no such function, or its object did not record the function's size.
 */
struct JitcoreListing *jitcore_disassemble_function(const struct JitcoreLibrary *library,
                                                    const char *symbol,
                                                    char **error);

/**
 * Disassembles both parts of a block that has not been reclaimed, with its safepoints and the names of the blocks and
 * functions that it leads to. The block must not be freed or patched during the call.
 */
struct JitcoreListing *jitcore_disassemble_block(struct JitcoreCodeCache *cache,
                                                 uint64_t block,
                                                 char **error);

/**
 * Disassembles any code in this process, with its registered safepoints and the names of the functions that it leads
 * to. `cold_len` may be 0. The code must not be freed or patched during the call.
 */
struct JitcoreListing *jitcore_disassemble_in_process(const void *hot,
                                                      size_t hot_len,
                                                      const void *cold,
                                                      size_t cold_len,
                                                      char **error);

/**
 * The listing's lines, which last as long as it does. Stores how many there are in `*count`.
 *
 * Returns NULL, with a count of 0, if `listing` is NULL.
 */
const struct JitcoreInstruction *jitcore_listing_instructions(const struct JitcoreListing *listing,
                                                              size_t *count);

/**
 * The listing as text, with labels, addresses and bytes. It lasts as long as the listing; do not free it.
 *
 * Returns NULL if there is no memory for it.
 */
const char *jitcore_listing_text(const struct JitcoreListing *listing, char **error);

/**
 * Frees a listing. It cannot fail.
 */
void jitcore_listing_dispose(struct JitcoreListing *listing);

/**
 * Compares two functions, ignoring where they and their targets lie. `accept`, which may be NULL, is asked about
 * each pair of operands that would otherwise be a difference.
 *
 * Fails if they are for different CPUs, or if jitcore_disassemble_buffer would fail on either.
 */
struct JitcoreDiff *jitcore_near_diff(const struct JitcoreCodeBuffer *a,
                                      const struct JitcoreCodeBuffer *b,
                                      JitcoreAcceptOperands accept,
                                      void *context,
                                      char **error);

/**
 * The verdict. Returns false if `diff` is NULL.
 */
bool jitcore_diff_equivalent(const struct JitcoreDiff *diff);

/**
 * Every difference: those in code, in order, then those in tables and in data that no code refers to. They last as
 * long as `diff` does. Stores how many there are in `*count`.
 *
 * Returns NULL, with a count of 0, if `diff` is NULL.
 */
const struct JitcoreDifference *jitcore_diff_differences(const struct JitcoreDiff *diff,
                                                         size_t *count);

/**
 * The differences as text, with a line for each side of each. It lasts as long as `diff`; do not free it.
 *
 * Returns NULL if there is no memory for it.
 */
const char *jitcore_diff_text(const struct JitcoreDiff *diff, char **error);

/**
 * Frees a diff. It cannot fail.
 */
void jitcore_diff_dispose(struct JitcoreDiff *diff);

/**
 * Creates an engine, which the caller disposes of. `options` may be NULL, and is read during the call only.
 *
 * Returns NULL if the options are invalid or no address space can be reserved.
 */
struct JitcoreEngine *jitcore_engine_new(const struct JitcoreOptions *options, char **error);

/**
 * Disposes of an engine that no other thread is using. Its libraries and namespaces live on until their own
 * handles are disposed of. It cannot fail.
 */
void jitcore_engine_dispose(struct JitcoreEngine *engine);

/**
 * Stores the address of `symbol` in the live library called `library`. Returns a new handle, which keeps that
 * library alive until the caller disposes of it.
 *
 * Returns NULL if there is no such library, if it neither defines nor imports the symbol, or if `address` is NULL.
 */
struct JitcoreLibrary *jitcore_lookup(struct JitcoreEngine *engine,
                                      const char *library,
                                      const char *symbol,
                                      uint64_t *address,
                                      char **error);

/**
 * The `JITCORE_ERROR_` constant for a message that jitcore stored in `*error` or gave to a failure handler. It must be
 * that very string, unchanged, and not a copy. NULL gives `JITCORE_ERROR_NONE`. Later versions may add kinds.
 */
uint32_t jitcore_error_kind(const char *message);

/**
 * Lays out the `len` bytes at `file`: ELF32 or ELF64, in either byte order, for any machine. Nothing is run.
 * `options` may be NULL. Returns a handle, which the caller disposes of; it does not borrow the file.
 *
 * Returns NULL if the file is damaged or past a limit, or if there is a resolver and it lacks a symbol.
 */
struct JitcoreImage *jitcore_image_new(const void *file,
                                       size_t len,
                                       const struct JitcoreImageOptions *options,
                                       char **error);

/**
 * Stores in `*offset` where in the image the symbol called `name` is.
 *
 * Returns false if the image has no such symbol, or if `image` or `name` is NULL.
 */
bool jitcore_image_symbol(const struct JitcoreImage *image, const char *name, uint64_t *offset);

/**
 * Stores in `*size` the most bytes that jitcore_image_apply can write, for any base and resolver.
 *
 * Returns false unless the file is for x86-64 or AArch64.
 */
bool jitcore_image_applied_size_bound(const struct JitcoreImage *image, size_t *size, char **error);

/**
 * Writes to `buffer` the image as it must be at address `base`, followed by any stubs and GOT entries that it
 * needs there, and stores the length in `*len`. The file must be for x86-64 or AArch64,
 * whichever CPU this runs on. `resolver` may be NULL; it is asked once for each symbol that is still undefined.
 *
 * Returns false if `buffer` has too little room, `base` is misaligned, a symbol that is not weak stays undefined, a
 * value does not fit its field, or the code uses thread-local storage or an indirect function.
 */
bool jitcore_image_apply(const struct JitcoreImage *image,
                         uint64_t base,
                         JitcoreResolver resolver,
                         void *resolver_context,
                         void *buffer,
                         size_t capacity,
                         size_t *len,
                         char **error);

/**
 * Frees an image, and all that its views point to. It cannot fail.
 */
void jitcore_image_dispose(struct JitcoreImage *image);

/**
 * Fills in `*view`, copying nothing. It fails only if an argument is NULL.
 */
bool jitcore_image_view(const struct JitcoreImage *image, struct JitcoreImageView *view, char **error);

/**
 * The address of a symbol that the library defines or imports, valid for as long as the library is. For a
 * thread-local variable, it is the calling thread's instance. It takes no lock.
 *
 * Returns 0 if there is no such symbol, or if an argument is NULL.
 */
uint64_t jitcore_library_symbol(const struct JitcoreLibrary *library, const char *symbol);

/**
 * As `jitcore_library_symbol`, for `count` names that lie end to end, each with its NUL. Stores an address or 0 for
 * each, and returns how many were found.
 */
size_t jitcore_library_find_all(const struct JitcoreLibrary *library,
                                const char *names,
                                size_t count,
                                uint64_t *addresses);

/**
 * Lists the library's global symbols and imports. Returns 0 if `library` is NULL.
 */
size_t jitcore_library_symbols(const struct JitcoreLibrary *library,
                               struct JitcoreSymbolInfo *symbols,
                               size_t capacity);

/**
 * Runs the library's exit handlers and destructors now, and leaves it loaded; they will not run again. Use it in a
 * host, such as an interpreter, that shuts down before the process exits and whose functions the destructors call.
 *
 * Returns false if a destructor threw. The others have still run.
 */
bool jitcore_library_finalize(struct JitcoreLibrary *library,
                              char **error);

/**
 * Releases a handle. Once no handle, dependent library or pending thread-local destructor remains, the library's
 * destructors run, and its memory and its name are freed; no thread may be running its code by then.
 *
 * Returns false if a destructor threw. The handle is released all the same.
 */
bool jitcore_library_dispose(struct JitcoreLibrary *library,
                             char **error);

/**
 * Links `inputs` into a library called `name`, runs its constructors, and fills in the address of each export.
 * Returns a handle, which the caller disposes of. Threads may link at once, and a constructor may itself link.
 *
 * A symbol is looked for in the library's own objects, archives and `imports`; then in its libraries and shared
 * libraries, in the order given; then in the process, if that is an input; then among the functions that
 * compilers call on their own; and last through the engine's resolver. An export must be defined or imported,
 * and loads an archive member if need be.
 *
 * Returns NULL, with the engine and `exports` unchanged, if an input is bad, a symbol is undefined or defined
 * twice, or the name is in use.
 */
struct JitcoreLibrary *jitcore_link(struct JitcoreEngine *engine,
                                    const char *name,
                                    const struct JitcoreInput *inputs,
                                    size_t input_count,
                                    const struct JitcoreSymbol *imports,
                                    size_t import_count,
                                    struct JitcoreSymbol *exports,
                                    size_t export_count,
                                    char **error);

/**
 * Creates an empty namespace, which the caller disposes of. The engine compiles and links its modules. `options` may
 * be NULL, and is read during the call only.
 */
struct JitcoreNamespace *jitcore_namespace_new(struct JitcoreEngine *engine,
                                               const struct JitcoreNamespaceOptions *options,
                                               char **error);

/**
 * Disposes of a namespace that no other thread is using. Once no namespace depends on it, every module is removed.
 *
 * Returns false if a destructor threw. The handle is released all the same.
 */
bool jitcore_namespace_dispose(struct JitcoreNamespace *space,
                               char **error);

/**
 * Links `inputs` now, as `jitcore_link` does. Modules that are linked afterwards may use the symbols of all those
 * inputs, including libraries and shared libraries.
 */
bool jitcore_namespace_link_against(struct JitcoreNamespace *space,
                                    const struct JitcoreInput *inputs,
                                    size_t input_count,
                                    char **error);

/**
 * Links the modules that have constructors or destructors, and runs the constructors that have not run: in the order
 * of adding, but each module after those that it uses.
 */
bool jitcore_namespace_initialize(struct JitcoreNamespace *space,
                                  char **error);

/**
 * Does what `jitcore_library_finalize` does for every module, newest first.
 */
bool jitcore_namespace_finalize(struct JitcoreNamespace *space, char **error);

/**
 * Stores the address of a name that a module defines or the resolver gives. The module is first compiled and linked,
 * with those that it needs, and their constructors run. For a thread-local variable, the address is the calling
 * thread's instance.
 *
 * The address is valid until the module is removed. `*library` gets a handle that keeps it valid even after that, and
 * that the caller disposes of. It gets NULL if the address is one that the host supplied.
 *
 * Returns false if the name or one that its code needs is missing, or a module does not compile. A later lookup tries
 * again.
 */
bool jitcore_namespace_lookup(struct JitcoreNamespace *space,
                              const char *name,
                              uint64_t *address,
                              struct JitcoreLibrary **library,
                              char **error);

/**
 * Stores an address for a function that a module defines, and compiles nothing. The first call does the lookup, while
 * other callers wait, and goes on with its arguments intact. A failure goes to the options' `on_failure`.
 *
 * The address is a stub's. It is valid while the name is defined, or while the caller holds the handle in `*library`.
 * That handle keeps only the stub alive, and not the function's code.
 */
bool jitcore_namespace_lookup_lazy(struct JitcoreNamespace *space,
                                   const char *name,
                                   uint64_t *address,
                                   struct JitcoreLibrary **library,
                                   char **error);

/**
 * Whether a module defines the name. It is false if an argument is NULL.
 */
bool jitcore_namespace_contains(struct JitcoreNamespace *space, const char *name);

/**
 * Compiles and links each module of a group and runs its constructors, as a lookup of one of its names would.
 */
bool jitcore_namespace_link(struct JitcoreNamespace *space, uint64_t group, char **error);

/**
 * Adds an object, IR or assembly, or a file that holds one, as a module. It is copied, and its names are taken now; it
 * is compiled and linked when it is needed. It joins `group`, or a new group if that is 0. Returns the group, which is
 * only a number.
 *
 * Returns 0, with nothing changed, if the input is bad or a name is defined twice.
 */
uint64_t jitcore_namespace_add(struct JitcoreNamespace *space,
                               const struct JitcoreInput *input,
                               uint64_t group,
                               char **error);

/**
 * As `jitcore_namespace_add`, for a module of names for the host's own addresses.
 */
uint64_t jitcore_namespace_define(struct JitcoreNamespace *space,
                                  const struct JitcoreDefinition *definitions,
                                  size_t count,
                                  uint64_t group,
                                  char **error);

/**
 * As `jitcore_namespace_add`, for a module whose content the supplier gives when one of its `definitions` is first
 * needed. The content may leave out a definition that was declared weak. If it defines names that were not declared,
 * other modules do not see them. `has_constructors` tells `jitcore_namespace_initialize` to link it.
 */
uint64_t jitcore_namespace_declare(struct JitcoreNamespace *space,
                                   const struct JitcoreDefinition *definitions,
                                   size_t count,
                                   uint64_t key,
                                   bool has_constructors,
                                   uint64_t group,
                                   char **error);

/**
 * Answers a request with a copy of an object, IR or assembly, or of a file that holds one.
 */
bool jitcore_supply(struct JitcoreSupply *supply, const struct JitcoreInput *input, char **error);

/**
 * Moves the modules of `group` to the group `into`.
 */
bool jitcore_namespace_merge(struct JitcoreNamespace *space, uint64_t group, uint64_t into, char **error);

/**
 * Removes a group's modules. Their names are free at once. Their destructors run and their code goes once no other
 * module or library handle uses it; no thread may be running it by then. The group may be used again.
 *
 * Returns false if a destructor threw. The modules are removed all the same.
 */
bool jitcore_namespace_remove(struct JitcoreNamespace *space,
                              uint64_t group,
                              char **error);

/**
 * Writes a section in Wasmtime's format from entries with ascending pcs, and returns its size. A first call with a
 * `capacity` of 0 gives the size to allocate.
 *
 * Returns 0 on failure, which includes any other `capacity` that is too small or has a NULL `section`.
 */
size_t jitcore_stack_map_build(const struct JitcoreStackMapEntry *entries,
                               size_t entry_count,
                               void *section,
                               size_t capacity,
                               char **error);

/**
 * As `jitcore_stack_map_get`, for the `count` safepoints from the number `first` on. Returns how many of those there
 * are, which is less than `count` at the end of the map.
 */
size_t jitcore_stack_map_get_all(const struct JitcoreStackMap *map,
                                 size_t first,
                                 size_t count,
                                 struct JitcoreSafepoint *safepoints);

/**
 * As `jitcore_stack_map_find`, for each of `count` addresses. Where there is no safepoint, the one stored has a NULL
 * `map`. Returns how many were found.
 */
size_t jitcore_stack_map_find_all(const struct JitcoreStackMap *map,
                                  const uint64_t *addresses,
                                  size_t count,
                                  struct JitcoreSafepoint *safepoints);

/**
 * As `jitcore_safepoint_roots`, for each of `count` safepoints in turn. `ends[i]` is set to the number of roots up to
 * and including those of safepoint `i`.
 */
size_t jitcore_safepoint_roots_all(const struct JitcoreSafepoint *safepoints,
                                   size_t count,
                                   size_t *ends,
                                   struct JitcoreRoot *roots,
                                   size_t capacity);

/**
 * As `jitcore_safepoint_roots_all`, for the offsets that `jitcore_safepoint_slots` gives.
 */
size_t jitcore_safepoint_slots_all(const struct JitcoreSafepoint *safepoints,
                                   size_t count,
                                   size_t *ends,
                                   uint64_t *slots,
                                   size_t capacity);

/**
 * Finds the library, function and safepoint at `address`, in any engine. Returns false if the address is in neither
 * a library nor registered code. Only a library with stack maps keeps the names of its local functions.
 *
 * It takes no lock and allocates nothing, so it is safe in a signal handler and while other threads link and dispose.
 * `info->library` and `info->safepoint.map` may be used only while something keeps that code alive.
 */
bool jitcore_find_address(uint64_t address,
                          struct JitcoreAddressInfo *info);

/**
 * Stores the safepoint at exactly `address` in any registered map, or returns false. It is quicker than
 * `jitcore_find_address`, and equally safe in a signal handler.
 */
bool jitcore_find_safepoint(uint64_t address, struct JitcoreSafepoint *safepoint);

/**
 * Checks and indexes a section, without registering it. The bytes are read in place, at any alignment, so they must
 * stay unchanged until the map is disposed of.
 *
 * `base` is added to each address in the section. For Wasmtime it is the address of `.text`, or 0 to work with
 * offsets. For a relocated LLVM section it is 0.
 *
 * A cut, unsorted or inconsistent section is refused with its offset and cause.
 */
struct JitcoreStackMap *jitcore_stack_map_new(uint32_t format,
                                              const void *data,
                                              size_t len,
                                              uint64_t base,
                                              char **error);

/**
 * Frees a map that `jitcore_stack_map_new` made.
 */
void jitcore_stack_map_dispose(struct JitcoreStackMap *map);

/**
 * One of the maps that the link registered, or NULL past the last. There is one for all the library's LLVM sections,
 * and one for each Wasmtime section. It belongs to the library.
 */
const struct JitcoreStackMap *jitcore_library_stack_map(const struct JitcoreLibrary *library,
                                                        size_t index);

/**
 * The number of safepoints, or 0 if `map` is NULL.
 */
size_t jitcore_stack_map_count(const struct JitcoreStackMap *map);

/**
 * Stores the safepoint with this number, in order of address. Returns false past the last.
 */
bool jitcore_stack_map_get(const struct JitcoreStackMap *map,
                           size_t index,
                           struct JitcoreSafepoint *safepoint);

/**
 * Stores the safepoint at exactly `address`, or returns false. For a call in code that has a Wasmtime map, false means
 * that no reference is live. Where several LLVM records share an address, a statepoint comes first and the others
 * have the next indices.
 */
bool jitcore_stack_map_find(const struct JitcoreStackMap *map,
                            uint64_t address,
                            struct JitcoreSafepoint *safepoint);

/**
 * Like `jitcore_walk_roots`, but calls `visitor` once with every reference, unless there are none. Those that it
 * changes are written back, and derived pointers follow them.
 *
 * Returns false, with the stack unchanged, if a frame cannot be read, if a root is an alloca, whose contents only the
 * host knows, or if a new value does not fit its 4-byte slot.
 */
bool jitcore_walk_references(const struct JitcoreWalkOptions *options,
                             JitcoreReferenceVisitor visitor,
                             void *context,
                             char **error);

/**
 * Makes lookups and walks, in the whole process, use a copy of a section for the `code_size` bytes at `code`.
 * Wasmtime's pcs are measured from `code`. An LLVM section must already be relocated.
 *
 * Fails if the section is bad, a safepoint is outside the code, or the code overlaps another registration's.
 */
struct JitcoreStackMapRegistration *jitcore_stack_map_register(uint32_t format,
                                                               const void *data,
                                                               size_t len,
                                                               uint64_t code,
                                                               uint64_t code_size,
                                                               char **error);

/**
 * The registered map, which belongs to the registration. NULL if that is NULL.
 */
const struct JitcoreStackMap *jitcore_stack_map_registered(const struct JitcoreStackMapRegistration *registration);

/**
 * Removes the map and frees the registration. Other threads may be looking up addresses meanwhile, but none may be
 * walking a stack that has the code on it.
 */
void jitcore_stack_map_unregister(struct JitcoreStackMapRegistration *registration);

/**
 * Lists the safepoint's roots, and returns how many there are. Each place comes once, and
 * a vector gives a root for each lane. The untyped values of a patchpoint or a `stackmap` call are not roots.
 */
size_t jitcore_safepoint_roots(const struct JitcoreSafepoint *safepoint,
                               struct JitcoreRoot *roots,
                               size_t capacity);

/**
 * The stack pointer of a frame at a Wasmtime safepoint. Returns 0 for any other safepoint.
 */
uint64_t jitcore_safepoint_sp(const struct JitcoreSafepoint *safepoint, uint64_t fp);

/**
 * Lists the addresses of a Wasmtime safepoint's 32-bit slots, in ascending order, and
 * returns how many there are. An `sp` of 0 gives their offsets. Returns 0 for any other safepoint.
 */
size_t jitcore_safepoint_slots(const struct JitcoreSafepoint *safepoint,
                               uint64_t sp,
                               uint64_t *slots,
                               size_t capacity);

/**
 * Lists an LLVM record's locations, and returns how many there are.
 */
size_t jitcore_safepoint_locations(const struct JitcoreSafepoint *safepoint,
                                   struct JitcoreLocation *locations,
                                   size_t capacity);

/**
 * Lists the registers that are live after a patchpoint, and returns how many there are.
 */
size_t jitcore_safepoint_live_outs(const struct JitcoreSafepoint *safepoint,
                                   struct JitcoreLocation *live_outs,
                                   size_t capacity);

/**
 * Stores how an LLVM statepoint's locations divide. Returns false for any other safepoint.
 */
bool jitcore_safepoint_statepoint(const struct JitcoreSafepoint *safepoint,
                                  struct JitcoreStatepoint *statepoint);

/**
 * Calls `visitor` once for each reference and alloca on a stack, across libraries, registered code and host frames.
 * The visitor may overwrite the root. Each derived pointer then moves as far as its base did. With NULL `options` it
 * is the whole of the calling thread's stack. No lock is held during the visitor.
 *
 * Each frame needs unwind information or a stack map. The stack must stand still, and its code must stay loaded.
 * Returns false at the first frame that cannot be read; only the frames before it have then been visited.
 */
bool jitcore_walk_roots(const struct JitcoreWalkOptions *options,
                        JitcoreRootVisitor visitor,
                        void *context,
                        char **error);

/**
 * Like `jitcore_walk_roots`, but calls `visitor` for each frame, host frames included, and changes nothing itself.
 */
bool jitcore_walk_frames(const struct JitcoreWalkOptions *options,
                         JitcoreFrameVisitor visitor,
                         void *context,
                         char **error);

/**
 * Frees a string that jitcore returned, such as an error message. It cannot fail.
 */
void jitcore_string_dispose(char *text);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* JITCORE_H */
