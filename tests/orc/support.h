/* Helpers for programs that use only LLVM's C interface. They print what they see, for comparison. */
#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/OrcEE.h>
#include <llvm-c/Target.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* LLVM_MAJOR comes from the command line. */
#if LLVM_MAJOR < 15
typedef LLVMJITCSymbolMapPair LLVMOrcCSymbolMapPair;
#endif

#define CHECK(condition) ((condition) ? (void)0 : (printf("%s:%d: %s\n", __FILE__, __LINE__, #condition), exit(1)))
#define OK(call) CHECK(succeeds(call))
#define FAILS(call, fragment) CHECK(fails_with(call, fragment))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define EXPORTED {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}
#define WEAK {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsWeak, 0}

static LLVMCodeGenOptLevel level;
static LLVMOrcLLJITRef jit;
static LLVMOrcExecutionSessionRef session;
static LLVMOrcJITDylibRef dylib;
static char reported[4096];

static inline bool succeeds(LLVMErrorRef error) {
    if (error) printf("error: %s\n", LLVMGetErrorMessage(error));
    return !error;
}

static inline bool fails_with(LLVMErrorRef error, const char *fragment) {
    if (!error) return false;
    char *message = LLVMGetErrorMessage(error);
    bool has_fragment = strstr(message, fragment);
    printf("refused: %s\n", has_fragment ? fragment : message);
    LLVMDisposeErrorMessage(message);
    return has_fragment;
}

static inline void report(void *context, LLVMErrorRef error) {
    char *message = LLVMGetErrorMessage(error);
    strncat(context, message, sizeof reported - strlen(context) - 1);
    LLVMDisposeErrorMessage(message);
}

static inline LLVMTargetMachineRef new_machine(LLVMRelocMode mode, LLVMCodeModel model) {
    char *triple = LLVMGetDefaultTargetTriple(), *message;
    LLVMTargetRef target;
    CHECK(!LLVMGetTargetFromTriple(triple, &target, &message));
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(target, triple, "", "", level, mode, model);
    LLVMDisposeMessage(triple);
    return machine;
}

static inline LLVMOrcLLJITBuilderRef new_builder(void) {
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMTargetMachineRef machine = new_machine(LLVMRelocDefault, LLVMCodeModelJITDefault);
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(builder,
                                                  LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine));
    return builder;
}

static inline void start(LLVMOrcLLJITBuilderRef builder) {
    if (jit) OK(LLVMOrcDisposeLLJIT(jit));
    OK(LLVMOrcCreateLLJIT(&jit, builder));
    session = LLVMOrcLLJITGetExecutionSession(jit);
    dylib = LLVMOrcLLJITGetMainJITDylib(jit);
    LLVMOrcExecutionSessionSetErrorReporter(session, report, reported);
}

/* The text has typed pointers, which the newest LLVMs read as `ptr`. */
static inline LLVMModuleRef parse(LLVMContextRef context, const char *name, const char *text) {
    LLVMModuleRef module;
    char *message;
    if (LLVMParseIRInContext(context, LLVMCreateMemoryBufferWithMemoryRangeCopy(text, strlen(text), name), &module,
                             &message))
        puts(message), exit(1);
    return module;
}

static inline LLVMOrcThreadSafeModuleRef module(const char *name, const char *text) {
#if LLVM_MAJOR >= 21
    LLVMContextRef context = LLVMContextCreate();
    LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContextFromLLVMContext(context);
#else
    LLVMOrcThreadSafeContextRef shared = LLVMOrcCreateNewThreadSafeContext();
    LLVMContextRef context = LLVMOrcThreadSafeContextGetContext(shared);
#endif
    LLVMOrcThreadSafeModuleRef made = LLVMOrcCreateNewThreadSafeModule(parse(context, name, text), shared);
    LLVMOrcDisposeThreadSafeContext(shared);
    return made;
}

static inline LLVMMemoryBufferRef object(const char *text) {
    LLVMContextRef context = LLVMContextCreate();
    LLVMTargetMachineRef machine = new_machine(LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMMemoryBufferRef buffer;
    char *message;
    CHECK(!LLVMTargetMachineEmitToMemoryBuffer(machine, parse(context, "object", text), LLVMObjectFile, &message,
                                               &buffer));
    LLVMDisposeTargetMachine(machine);
    LLVMContextDispose(context);
    return buffer;
}

#define RETURNS(name, value) "define i64 @" name "() { ret i64 " #value " }\n"
#define CALLS(name, callee)                                                                                            \
    "declare i64 @" callee "()\ndefine i64 @" name "() { %r = call i64 @" callee "() ret i64 %r }\n"

static inline LLVMErrorRef add(const char *text) {
    return LLVMOrcLLJITAddLLVMIRModule(jit, dylib, module("module", text));
}

static inline LLVMOrcSymbolStringPoolEntryRef name(const char *text) { return LLVMOrcLLJITMangleAndIntern(jit, text); }

static inline LLVMErrorRef look_up(const char *symbol) {
    LLVMOrcExecutorAddress address;
    return LLVMOrcLLJITLookup(jit, &address, symbol);
}

static inline void *address_of(const char *symbol) {
    LLVMOrcExecutorAddress address;
    OK(LLVMOrcLLJITLookup(jit, &address, symbol));
    return (void *)address;
}

static inline long call(const char *symbol) { return ((long (*)(void))address_of(symbol))(); }

static inline LLVMOrcMaterializationUnitRef absolute(const char *symbol, void *address) {
    LLVMOrcCSymbolMapPair pair = {name(symbol), {(uintptr_t)address, EXPORTED}};
    return LLVMOrcAbsoluteSymbols(&pair, 1);
}

static inline long seven(void) { return 7; }
static inline long eight(void) { return 8; }

typedef struct {
    const char *name;
    void (*run)(void);
} Test;
#define TEST(function) {#function, function}

/* Runs each test in a JIT of its own, at the level that the first argument gives. A second picks one test. */
static inline int run_tests(const Test *tests, size_t count, char **arguments) {
    setvbuf(stdout, NULL, _IOLBF, 0);
    alarm(120);
    level = atoi(arguments[1]);
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    LLVMInitializeNativeAsmParser();
    for (const Test *test = tests; test < tests + count; test++) {
        if (arguments[2] && strcmp(arguments[2], test->name)) continue;
        printf("== %s\n", test->name);
        reported[0] = 0;
        start(new_builder());
        test->run();
        OK(LLVMOrcDisposeLLJIT(jit));
        jit = NULL;
    }
    return 0;
}
