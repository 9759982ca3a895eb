/* jitcore: the runtime half of a JIT compiler. Generated from src/ffi by `make header`; do not edit.
 *
 * Conventions, which hold for every function unless it says otherwise:
 *
 * Failure    A function fails by returning NULL or false. It then stores a message in `*error`, which the
 *            caller frees with jitcore_string_dispose, and writes no other output. On success `*error` is set
 *            to NULL. `error` itself may be NULL.
 * NULL       A NULL handle or name is an error. Disposing of NULL does nothing. An empty array may be NULL.
 * Ownership  Arguments are borrowed for the call only. A returned handle is the caller's, to dispose of once.
 * Threads    Any handle may be used from any thread, and from several at once, until it is disposed of.
 * Fork       Parent and child each go on using every handle, without affecting each other.
 *
 * jitcore never exits, aborts, prints, or installs a signal handler. Linked code has all the rights of the
 * process.
 */

#ifndef JITCORE_H
#define JITCORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/**
 * For a module's `target triple`.
 */
#define JITCORE_TARGET_TRIPLE 0

/**
 * For a module's `target datalayout`.
 */
#define JITCORE_TARGET_DATA_LAYOUT 1

/**
 * The CPU that code is generated for.
 */
#define JITCORE_TARGET_CPU 2

/**
 * The features that are added to and taken from that CPU's.
 */
#define JITCORE_TARGET_FEATURES 3

/**
 * The major version of the LLVM in use, in decimal.
 */
#define JITCORE_TARGET_LLVM_VERSION 4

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
 * Code generation as in `llc -O0`: the fastest to compile.
 */
#define JITCORE_LEVEL_O0 1

/**
 * As in `llc -O1`.
 */
#define JITCORE_LEVEL_O1 2

/**
 * As in `llc -O2`: the default.
 */
#define JITCORE_LEVEL_O2 3

/**
 * As in `llc -O3`.
 */
#define JITCORE_LEVEL_O3 4

/**
 * The ELF object that some IR or assembly compiled to.
 */
typedef struct JitcoreCompiled JitcoreCompiled;

/**
 * The outcome of a near-diff. It holds copies, so it outlives what was compared.
 */
typedef struct JitcoreDiff JitcoreDiff;

/**
 * A namespace of libraries.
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
   * Passed to `resolver`. It must stay valid until the engine is disposed of.
   */
  void *resolver_context;
  /**
   * The LLVM for IR and assembly: a major version, or the path or soname of libLLVM or of llvmlite's library.
   * The default is the one that `JITCORE_LLVM` names, or else the newest that is installed.
   */
  const char *llvm;
  /**
   * A library to add to the search for the newest LLVM, such as one that comes with the host. It loses a tie.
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
   * A `JITCORE_LEVEL_` constant.
   */
  uint32_t level;
  /**
   * How long LLVM may take over one input, in milliseconds. The default is ten minutes.
   */
  uint32_t compile_time_limit_ms;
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

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Compiles a `JITCORE_INPUT_IR` or `JITCORE_INPUT_ASSEMBLY` input with the engine's settings, and links nothing.
 * The caller disposes of the result, which may outlive the engine. Threads compile in parallel.
 *
 * Returns NULL if there is no LLVM, if it rejects or crashes on the input, or if the time limit passes.
 */
struct JitcoreCompiled *jitcore_compile(struct JitcoreEngine *engine,
                                        const struct JitcoreInput *input,
                                        char **error);

/**
 * The object's bytes, valid until `compiled` is disposed of. Their number is stored in `*len`.
 *
 * Returns NULL if an argument is NULL.
 */
const uint8_t *jitcore_compiled_bytes(const struct JitcoreCompiled *compiled, size_t *len);

/**
 * Frees an object. Libraries that were linked from it do not need it. It cannot fail.
 */
void jitcore_compiled_dispose(struct JitcoreCompiled *compiled);

/**
 * One `JITCORE_TARGET_` property of what the engine compiles IR for. The caller frees it with
 * jitcore_string_dispose. This starts LLVM if need be.
 *
 * Returns NULL if there is no LLVM, or if it does not know the engine's CPU or features.
 */
char *jitcore_engine_target(struct JitcoreEngine *engine, uint32_t property, char **error);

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
 * The listing's lines, which last as long as it does. Stores how many there are in `*count`.
 *
 * Returns NULL, with a count of 0, if `listing` is NULL.
 */
const struct JitcoreInstruction *jitcore_listing_instructions(const struct JitcoreListing *listing,
                                                              size_t *count);

/**
 * The listing as text, with labels, addresses and bytes. It lasts as long as the listing; do not free it.
 *
 * Returns NULL if `listing` is NULL.
 */
const char *jitcore_listing_text(const struct JitcoreListing *listing);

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
 * Returns NULL if `diff` is NULL.
 */
const char *jitcore_diff_text(const struct JitcoreDiff *diff);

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
 * Disposes of an engine that no other thread is using. Its libraries live on until their own handles are
 * disposed of. It cannot fail.
 */
void jitcore_engine_dispose(struct JitcoreEngine *engine);

/**
 * Stores the address of `symbol` in the live library called `library`. Returns a new handle, which keeps that
 * library alive until the caller disposes of it.
 *
 * Returns NULL if there is no such library, or if it neither defines nor imports the symbol.
 */
struct JitcoreLibrary *jitcore_lookup(struct JitcoreEngine *engine,
                                      const char *library,
                                      const char *symbol,
                                      uint64_t *address,
                                      char **error);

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
 * Returns false if the image has no such symbol, or if an argument is NULL.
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
 * needs there, and stores the length in `*len` unless `len` is NULL. The file must be for x86-64 or AArch64,
 * whichever CPU this runs on. `resolver` may be NULL; it is asked once for each symbol that is still undefined.
 *
 * Returns false if `capacity` is too small, `base` is misaligned, a symbol that is not weak stays undefined, a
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
 * Lists the library's global symbols and imports into the caller's array, as far as `capacity` allows. Returns
 * how many there are, so a first call with a `capacity` of 0 gives the size to allocate.
 *
 * Returns 0 if `library` is NULL, or if `symbols` is NULL and `capacity` is not 0.
 */
size_t jitcore_library_symbols(const struct JitcoreLibrary *library,
                               struct JitcoreSymbolInfo *symbols,
                               size_t capacity);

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
 * Frees a string that jitcore returned, such as an error message. It cannot fail.
 */
void jitcore_string_dispose(char *text);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* JITCORE_H */
