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
 * LLVM IR, as text or bitcode.
 */
#define JITCORE_INPUT_IR 0

/**
 * Native assembly text.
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
 * The path of an object, an archive or a shared library, or the soname of a shared library.
 */
#define JITCORE_INPUT_FILE 5

/**
 * A namespace of libraries.
 */
typedef struct JitcoreEngine JitcoreEngine;

/**
 * A handle that keeps a linked library alive.
 */
typedef struct JitcoreLibrary JitcoreLibrary;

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
} JitcoreOptions;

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
