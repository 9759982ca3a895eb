/* Where jitcore differs from ORC on purpose, as docs/orc.md lists it. */
#define _GNU_SOURCE
#include "support.h"

#include <sys/wait.h>

static LLVMErrorRef keep_object(void *kept, LLVMMemoryBufferRef *object) {
    *(LLVMMemoryBufferRef *)kept =
        LLVMCreateMemoryBufferWithMemoryRangeCopy(LLVMGetBufferStart(*object), LLVMGetBufferSize(*object), "");
    return NULL;
}

/* Whether the module that defines `symbol` comes out as the host's target machine would make it. */
static bool is_compiled_by_llvm(const char *symbol, const char *text) {
    LLVMMemoryBufferRef ours, llvms = object(text);
    LLVMOrcObjectTransformLayerSetTransform(LLVMOrcLLJITGetObjTransformLayer(jit), keep_object, &ours);
    OK(LLVMOrcLLJITAddLLVMIRModule(jit, dylib, module("object", text)));
    CHECK(call(symbol) == 1);
    size_t size = LLVMGetBufferSize(ours);
    bool is_same =
        size == LLVMGetBufferSize(llvms) && !memcmp(LLVMGetBufferStart(ours), LLVMGetBufferStart(llvms), size);
    LLVMDisposeMemoryBuffer(ours);
    LLVMDisposeMemoryBuffer(llvms);
    return is_same;
}

static void the_level_chooses_the_compiler(void) {
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMTargetMachineRef machine = new_machine(LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(builder,
                                                  LLVMOrcJITTargetMachineBuilderCreateFromTargetMachine(machine));
    start(builder);
#ifdef __x86_64__
    CHECK(is_compiled_by_llvm("plain", RETURNS("plain", 1)) == (level != LLVMCodeGenLevelNone));
#endif
    CHECK(is_compiled_by_llvm("declined", "module asm \".rept 2; nop; .endr\"\n" RETURNS("declined", 1)));
    CHECK(wait(NULL) == -1);
}

static void a_failed_lookup_can_be_mended(void) {
    OK(add(CALLS("f", "late")));
    FAILS(look_up("f"), "Symbols not found: [ late ]");
    OK(add(RETURNS("late", 1)));
    CHECK(call("f") == 1);
}

static void removed_code_stays_while_it_is_used(void) {
    LLVMOrcResourceTrackerRef tracker = LLVMOrcJITDylibCreateResourceTracker(dylib);
    OK(LLVMOrcLLJITAddLLVMIRModuleWithRT(jit, tracker, module("callee", RETURNS("callee", 1))));
    OK(add(CALLS("caller", "callee")));
    CHECK(call("caller") == 1);
    OK(LLVMOrcResourceTrackerRemove(tracker));
    FAILS(LLVMOrcLLJITAddLLVMIRModuleWithRT(jit, tracker, module("late", RETURNS("late", 1))), "defunct");
    LLVMOrcReleaseResourceTracker(tracker);
    LLVMOrcReleaseResourceTracker(LLVMOrcJITDylibGetDefaultResourceTracker(dylib));
    OK(add(RETURNS("callee", 2)));
    CHECK(call("callee") == 2 && call("caller") == 1);
}

static void exit_handlers_run_at_removal(void) {
    long flag = 0;
    OK(LLVMOrcJITDylibDefine(dylib, absolute("flag", &flag)));
    OK(add("@flag = external global i64\ndefine internal void @leave() { store i64 1, i64* @flag ret void }\n"
           "declare i32 @atexit(void ()*)\ndefine i64 @f() { call i32 @atexit(void ()* @leave) ret i64 0 }"));
    CHECK(call("f") == 0 && flag == 0);
    OK(LLVMOrcJITDylibClear(dylib));
    CHECK(flag == 1);
}

static LLVMOrcObjectLayerRef profiled_layer(void *listener, LLVMOrcExecutionSessionRef session, const char *triple) {
    (void)triple;
    LLVMOrcObjectLayerRef layer = LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer, listener);
    return layer;
}

static void a_profilers_listener_gives_a_jitdump(void) {
    char folder[4096];
    setenv("JITDUMPDIR", getcwd(folder, sizeof folder), 1);
    LLVMJITEventListenerRef listener = LLVMCreatePerfJITEventListener();
    /* Debian's builds of LLVM have this listener. conda-forge's have only Intel's. */
    if (!listener) listener = LLVMCreateIntelJITEventListener();
    LLVMOrcLLJITBuilderRef builder = new_builder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, profiled_layer, listener);
    start(builder);
    OK(add(RETURNS("profiled", 1)));
    CHECK(call("profiled") == 1 && system("grep -q profiled jit-$PPID.dump") == 0);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(LLVMOrcLLJITGetObjLinkingLayer(jit), listener);
    CHECK(strstr(reported, "listener to a running JIT"));
}

static void *count_twice(void *next) { return (void *)(((long (*)(void))next)() + ((long (*)(void))next)()); }

static void thread_locals(void) {
    OK(add("@count = thread_local global i64 10"));
    OK(add(
        "@count = external thread_local global i64\n"
        "define i64 @next() { %c = load i64, i64* @count %r = add i64 %c, 1 store i64 %r, i64* @count ret i64 %r }"));
    pthread_t thread;
    void *sum;
    CHECK(call("next") == 11 && !pthread_create(&thread, NULL, count_twice, address_of("next")) &&
          !pthread_join(thread, &sum));
    CHECK((long)sum == 23 && call("next") == 12);
}

static void a_forked_child_carries_on(void) {
    OK(add(RETURNS("before", 1)));
    CHECK(call("before") == 1);
    int status, child = fork();
    OK(add(child ? RETURNS("after", 2) : RETURNS("after", 3)));
    if (!child) _exit(call("before") + call("after"));
    CHECK(call("after") == 2 && waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 4 && call("after") == 2);
}

static LLVMOrcObjectLayerRef unsupported_layer(void *has_listener, LLVMOrcExecutionSessionRef session,
                                               const char *triple) {
    (void)triple;
#if LLVM_MAJOR >= 16
    if (!has_listener)
        return LLVMOrcCreateRTDyldObjectLinkingLayerWithMCJITMemoryManagerLikeCallbacks(session, NULL, NULL, NULL, NULL,
                                                                                        NULL, NULL, NULL);
#endif
    static void *methods[4], *listener = methods;
    LLVMOrcObjectLayerRef layer = LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer,
                                                            (LLVMJITEventListenerRef)(has_listener ? &listener : NULL));
    return layer;
}

static void emit_both(void *context, LLVMOrcMaterializationResponsibilityRef owed) {
    CHECK(!context);
    OK(LLVMOrcMaterializationResponsibilityReplace(owed, absolute("address", seven)));
    LLVMOrcObjectLayerEmit(LLVMOrcLLJITGetObjLinkingLayer(jit), owed, object(RETURNS("code", 1)));
}

static void the_unsupported_is_an_error(void) {
    for (intptr_t has_listener = LLVM_MAJOR < 16; has_listener < 2; has_listener++) {
        LLVMOrcLLJITRef none;
        LLVMOrcLLJITBuilderRef builder = new_builder();
        LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, unsupported_layer, (void *)has_listener);
        FAILS(LLVMOrcCreateLLJIT(&none, builder), has_listener ? "JITEventListener" : "custom memory manager");
    }
    LLVMOrcLazyCallThroughManagerRef calls;
    const char *triple = LLVMOrcLLJITGetTripleString(jit);
    FAILS(LLVMOrcCreateLocalLazyCallThroughManager("riscv64-unknown-linux-gnu", session, 0, &calls), "another machine");
    OK(LLVMOrcCreateLocalLazyCallThroughManager(triple, session, (uintptr_t)seven, &calls));
    FAILS(LLVMOrcCreateLocalLazyCallThroughManager(triple, session, (uintptr_t)eight, &calls), "two error handlers");
    LLVMOrcCSymbolFlagsMapPair symbols[] = {{name("address"), EXPORTED}, {name("code"), EXPORTED}};
    OK(LLVMOrcJITDylibDefine(
        dylib, LLVMOrcCreateCustomMaterializationUnit("both", NULL, symbols, 2, NULL, emit_both, NULL, NULL)));
    FAILS(look_up("code"), "both an object and addresses");
}

static void null_is_an_error(void) {
    LLVMOrcExecutorAddress address;
    FAILS(LLVMOrcLLJITLookup(NULL, &address, "f"), "NULL");
    FAILS(LLVMOrcLLJITLookup(jit, &address, NULL), "NULL");
    FAILS(LLVMOrcLLJITLookup(jit, NULL, "f"), "NULL");
    FAILS(LLVMOrcLLJITAddLLVMIRModule(jit, NULL, module("lost", "")), "NULL");
    FAILS(LLVMOrcLLJITAddLLVMIRModule(jit, dylib, NULL), "NULL");
    FAILS(LLVMOrcLLJITAddObjectFile(jit, dylib, NULL), "NULL");
    FAILS(LLVMOrcJITDylibDefine(dylib, LLVMOrcAbsoluteSymbols(NULL, 1)), "NULL");
    OK(LLVMOrcDisposeLLJIT(NULL));
    LLVMOrcReleaseResourceTracker(NULL);
}

int main(int count, char **arguments) {
    static const Test tests[] = {
        TEST(the_level_chooses_the_compiler),
        TEST(a_failed_lookup_can_be_mended),
        TEST(removed_code_stays_while_it_is_used),
        TEST(exit_handlers_run_at_removal),
        TEST(a_profilers_listener_gives_a_jitdump),
        TEST(thread_locals),
        TEST(a_forked_child_carries_on),
        TEST(the_unsupported_is_an_error),
        TEST(null_is_an_error),
    };
    return count < 2 ? 2 : run_tests(tests, COUNT(tests), arguments);
}
