/* Modules, objects, trackers, layers and errors. */
#include "support.h"

#include <llvm-c/Transforms/PassBuilder.h>

static void default_jit(void) {
    start(NULL);
    printf("%s %d\n", LLVMOrcLLJITGetDataLayoutStr(jit), LLVMOrcLLJITGetGlobalPrefix(jit));
    CHECK(strstr(LLVMOrcLLJITGetTripleString(jit), "-linux"));
    OK(add(RETURNS("f", 1)));
    CHECK(call("f") == 1 && LLVMOrcExecutionSessionGetJITDylibByName(session, "main") == dylib);
    CHECK(!LLVMOrcExecutionSessionGetJITDylibByName(session, "other"));
    FAILS(look_up("g"), "Symbols not found: [ g ]");
    FAILS(look_up("puts"), "Symbols not found: [ puts ]");
    OK(add(CALLS("pid", "getpid")));
    if (LLVM_MAJOR >= 17) CHECK((int)call("pid") == getpid());
    else FAILS(look_up("pid"), "Failed to materialize symbols: { (main, { pid }) }");
}

static void builders(void) {
    LLVMOrcJITTargetMachineBuilderRef target;
    OK(LLVMOrcJITTargetMachineBuilderDetectHost(&target));
    LLVMOrcJITTargetMachineBuilderSetTargetTriple(target, "nonsense-unknown-linux-gnu");
    char *triple = LLVMOrcJITTargetMachineBuilderGetTargetTriple(target);
    puts(triple);
    LLVMDisposeMessage(triple);
    LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
    LLVMOrcLLJITBuilderSetJITTargetMachineBuilder(builder, target);
    LLVMOrcLLJITRef none;
    FAILS(LLVMOrcCreateLLJIT(&none, builder), "");
    LLVMOrcDisposeLLJITBuilder(new_builder());
    LLVMOrcDisposeThreadSafeModule(module("unused", ""));
}

static void across_modules(void) {
    OK(add("@count = global i64 0\ndeclare i64 @odd(i64)\n"
           "define i64 @even(i64 %n) { %c = load i64, i64* @count\n %d = add i64 %c, 1\n store i64 %d, i64* @count\n"
           "  %z = icmp eq i64 %n, 0\n br i1 %z, label %yes, label %more\nyes: ret i64 1\n"
           "more: %m = sub i64 %n, 1\n %r = call i64 @odd(i64 %m)\n ret i64 %r }"));
    OK(LLVMOrcLLJITAddObjectFile(jit, dylib,
                                 object("declare i64 @even(i64)\n"
                                        "define hidden i64 @odd(i64 %n) { %z = icmp eq i64 %n, 0\n br i1 %z, label "
                                        "%no, label %more\nno: ret i64 0\n"
                                        "more: %m = sub i64 %n, 1\n %r = call i64 @even(i64 %m)\n ret i64 %r }")));
    long (*even)(long) = address_of("even"), (*odd)(long) = address_of("odd");
    CHECK(even(10) == 1 && odd(10) == 0 && *(long *)address_of("count") == 11);
    OK(add("define internal i64 @local() { ret i64 3 }\n@alias = alias i64 (), i64 ()* @local\n" RETURNS("\"\\01raw\"",
                                                                                                         4)));
    CHECK(call("alias") == 3 && call("raw") == 4);
    FAILS(look_up("local"), "Symbols not found");
}

static void weak_definitions(void) {
    OK(add("define weak i64 @first() { ret i64 1 }\ndefine weak i64 @strong() { ret i64 2 }\n"
           "define i64 @a() { %r = call i64 @strong() ret i64 %r }"));
    OK(add("define weak i64 @first() { ret i64 3 }\n" RETURNS(
        "strong", 4) "define i64 @b() { %r = call i64 @first() ret i64 %r }"));
    CHECK(call("b") == 1 && call("a") == 4 && call("first") == 1 && call("strong") == 4);
    FAILS(add(RETURNS("first", 5)), "'first'");
    OK(add("declare extern_weak i64 @absent()\ndefine i64 @probe() { ret i64 ptrtoint (i64 ()* @absent to i64) }"));
    if (LLVM_MAJOR >= 17) CHECK(call("probe") == 0);
}

static void constructors_do_not_run(void) {
    OK(add("@value = global i64 1\ndefine void @set() { store i64 2, i64* @value\n ret void }\n"
           "@llvm.global_ctors = appending global [1 x {i32, void ()*, i8*}] [{i32, void ()*, i8*} {i32 65535, void "
           "()* @set, i8* null}]\n"
           "declare void @abort()\ndefine void @end() { call void @abort() ret void }\n"
           "@llvm.global_dtors = appending global [1 x {i32, void ()*, i8*}] [{i32, void ()*, i8*} {i32 65535, void "
           "()* @end, i8* null}]"));
    OK(LLVMOrcJITDylibDefine(dylib, absolute("abort", abort)));
    CHECK(*(long *)address_of("value") == 1);
}

static void refusals(void) {
    OK(add(RETURNS("f", 1)));
    FAILS(add(RETURNS("f", 2) RETURNS("g", 3)), "uplicate definition of symbol 'f'");
    FAILS(look_up("g"), "Symbols not found: [ g ]");
    FAILS(add("target datalayout = \"E-p:32:32\"\n" RETURNS("h", 1)), "incompatible data layouts");
    FAILS(LLVMOrcLLJITAddObjectFile(jit, dylib, LLVMCreateMemoryBufferWithMemoryRangeCopy("no object", 9, "")),
          "valid object");
    OK(add(CALLS("broken", "nowhere")));
    FAILS(look_up("broken"), "Failed to materialize symbols: { (main, { broken }) }");
    CHECK(strstr(reported, "Symbols not found: [ nowhere ]") && call("f") == 1);
}

static void errors_of_llvm_itself(void) {
    LLVMErrorRef error = LLVMCreateStringError("mine");
    CHECK(LLVMGetErrorTypeId(error) == LLVMGetStringErrorTypeId());
    FAILS(error, "mine");
    LLVMConsumeError(look_up("absent"));
    LLVMContextRef context = LLVMContextCreate();
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    FAILS(LLVMRunPasses(parse(context, "empty", ""), "no-such-pass", NULL, options), "no-such-pass");
    LLVMDisposePassBuilderOptions(options);
    LLVMContextDispose(context);
}

static LLVMOrcResourceTrackerRef tracked(const char *text) {
    LLVMOrcResourceTrackerRef tracker = LLVMOrcJITDylibCreateResourceTracker(dylib);
    OK(LLVMOrcLLJITAddLLVMIRModuleWithRT(jit, tracker, module("tracked", text)));
    return tracker;
}

static void trackers(void) {
    LLVMOrcResourceTrackerRef first = tracked(RETURNS("f", 1)), unused = tracked(RETURNS("unused", 1));
    CHECK(call("f") == 1);
    OK(LLVMOrcResourceTrackerRemove(first));
    OK(LLVMOrcResourceTrackerRemove(unused));
    FAILS(look_up("f"), "Symbols not found");
    FAILS(look_up("unused"), "Symbols not found");
    LLVMOrcReleaseResourceTracker(first);
    LLVMOrcReleaseResourceTracker(unused);

    LLVMOrcResourceTrackerRef from = tracked(RETURNS("f", 2)), to = LLVMOrcJITDylibCreateResourceTracker(dylib);
    OK(LLVMOrcLLJITAddObjectFileWithRT(jit, to, object(RETURNS("g", 3))));
    LLVMOrcResourceTrackerTransferTo(from, to);
    LLVMOrcReleaseResourceTracker(from);
    CHECK(call("f") == 2 && call("g") == 3);
    OK(LLVMOrcResourceTrackerRemove(to));
    LLVMOrcReleaseResourceTracker(to);
    FAILS(look_up("f"), "Symbols not found");
    FAILS(look_up("g"), "Symbols not found");

    LLVMOrcReleaseResourceTracker(tracked(RETURNS("kept", 4)));
    CHECK(call("kept") == 4);
    OK(LLVMOrcResourceTrackerRemove(LLVMOrcJITDylibGetDefaultResourceTracker(dylib)));
    FAILS(look_up("kept"), "Symbols not found");
    OK(add(RETURNS("kept", 5)));
    CHECK(call("kept") == 5);
    OK(LLVMOrcJITDylibClear(dylib));
    FAILS(look_up("kept"), "Symbols not found");
}

static void string_pool(void) {
    LLVMOrcSymbolStringPoolRef pool = LLVMOrcExecutionSessionGetSymbolStringPool(session);
    LLVMOrcSymbolStringPoolEntryRef kept = LLVMOrcExecutionSessionIntern(session, "kept"), again = name("kept"),
                                    other = name("other");
    CHECK(kept == again && kept != other);
    LLVMOrcRetainSymbolStringPoolEntry(kept);
    LLVMOrcReleaseSymbolStringPoolEntry(kept);
    LLVMOrcReleaseSymbolStringPoolEntry(again);
    LLVMOrcReleaseSymbolStringPoolEntry(other);
    LLVMOrcSymbolStringPoolClearDeadEntries(pool);
    LLVMOrcReleaseSymbolStringPoolEntry(name("newer"));
    CHECK(!strcmp(LLVMOrcSymbolStringPoolEntryStr(kept), "kept"));
    LLVMOrcReleaseSymbolStringPoolEntry(kept);
}

static LLVMErrorRef inspect(void *context, LLVMModuleRef module) {
    size_t length;
    const char *identifier = LLVMGetModuleIdentifier(module, &length);
    printf("transforming %s\n", identifier);
    *(char *)context = identifier[0];
    LLVMValueRef knob = LLVMGetNamedGlobal(module, "knob");
    if (knob) LLVMSetInitializer(knob, LLVMConstInt(LLVMGlobalGetValueType(knob), 42, 0));
    return NULL;
}

static LLVMErrorRef transform_ir(void *context, LLVMOrcThreadSafeModuleRef *in_out,
                                 LLVMOrcMaterializationResponsibilityRef owed) {
    char letter;
    CHECK(context == &jit && LLVMOrcMaterializationResponsibilityGetTargetDylib(owed) == dylib);
    OK(LLVMOrcThreadSafeModuleWithModuleDo(*in_out, inspect, &letter));
    if (letter != 'r' && letter != 'x') return NULL;
    LLVMOrcDisposeThreadSafeModule(*in_out);
    *in_out = letter == 'r' ? module("new", RETURNS("replaced", 9)) : NULL;
    return *in_out ? NULL : LLVMCreateStringError("the transform objects");
}

static void ir_transform(void) {
    OK(LLVMOrcLLJITAddLLVMIRModule(jit, dylib, module("a", CALLS("a", "b"))));
    LLVMOrcIRTransformLayerSetTransform(LLVMOrcLLJITGetIRTransformLayer(jit), transform_ir, &jit);
    OK(LLVMOrcLLJITAddLLVMIRModule(
        jit, dylib, module("b", "@knob = global i64 0\ndefine i64 @b() { %r = load i64, i64* @knob ret i64 %r }")));
    OK(LLVMOrcLLJITAddLLVMIRModule(jit, dylib, module("never", RETURNS("never", 0))));
    OK(LLVMOrcLLJITAddLLVMIRModule(jit, dylib, module("r", RETURNS("replaced", 0))));
    OK(LLVMOrcLLJITAddLLVMIRModule(jit, dylib, module("x", RETURNS("x", 0))));
    puts("added");
    CHECK(call("a") == 42 && call("b") == 42 && call("replaced") == 9);
    FAILS(look_up("x"), "Failed to materialize");
    FAILS(look_up("x"), "Failed to materialize");
    CHECK(strstr(reported, "the transform objects"));
}

static LLVMErrorRef transform_object(void *dump, LLVMMemoryBufferRef *in_out) {
    printf("an object: %.3s\n", LLVMGetBufferStart(*in_out) + 1);
    if (dump) return LLVMOrcDumpObjects_CallOperator(dump, in_out);
    LLVMDisposeMemoryBuffer(*in_out);
    *in_out = object(RETURNS("swapped", 6));
    return NULL;
}

static void object_transform(void) {
    LLVMOrcDumpObjectsRef dump = LLVMOrcCreateDumpObjects("", "");
    LLVMOrcObjectTransformLayerSetTransform(LLVMOrcLLJITGetObjTransformLayer(jit), transform_object, dump);
    OK(add(RETURNS("f", 1)));
    CHECK(call("f") == 1 && remove("module-jitted-objectbuffer.o") == 0);
    LLVMOrcObjectTransformLayerSetTransform(LLVMOrcLLJITGetObjTransformLayer(jit), transform_object, NULL);
    LLVMOrcDisposeDumpObjects(dump);
    OK(LLVMOrcLLJITAddObjectFile(jit, dylib, object(RETURNS("swapped", 0))));
    OK(LLVMOrcObjectLayerAddObjectFile(LLVMOrcLLJITGetObjLinkingLayer(jit), dylib, object(RETURNS("direct", 2))));
    CHECK(call("swapped") == 6 && call("direct") == 2);
}

static LLVMOrcObjectLayerRef create_layer(void *made, LLVMOrcExecutionSessionRef session, const char *triple) {
    CHECK(strstr(triple, "-linux"));
    LLVMOrcObjectLayerRef layer = LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManager(session);
    LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer, LLVMCreateGDBRegistrationListener());
    return *(LLVMOrcObjectLayerRef *)made = layer;
}

static void own_layer(void) {
    LLVMOrcObjectLayerRef layer;
    LLVMOrcLLJITBuilderRef builder = new_builder();
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, create_layer, &layer);
    start(builder);
    OK(add(RETURNS("f", 1)));
    CHECK(call("f") == 1 && layer == LLVMOrcLLJITGetObjLinkingLayer(jit));
}

static void *churn(void *number) {
    for (long round = 0; round < 25; round++) {
        char symbol[32], text[256];
        sprintf(symbol, "f%ld", (long)number);
        sprintf(
            text,
            "declare i64 @shared()\ndefine i64 @%s() { %%s = call i64 @shared() %%r = add i64 %%s, %ld ret i64 %%r }",
            symbol, round);
        LLVMOrcResourceTrackerRef tracker = tracked(text);
        CHECK(call(symbol) == 100 + round);
        OK(LLVMOrcResourceTrackerRemove(tracker));
        LLVMOrcReleaseResourceTracker(tracker);
        LLVMOrcSymbolStringPoolClearDeadEntries(LLVMOrcExecutionSessionGetSymbolStringPool(session));
    }
    return NULL;
}

/* ORC's default compiler must not run on two threads, so only jitcore gets more than one. */
static void threads(void) {
    pthread_t all[4];
    OK(add(RETURNS("shared", 100)));
    for (size_t index = 0; index < COUNT(all); index++)
        if (getenv("ON_JITCORE")) CHECK(!pthread_create(&all[index], NULL, churn, (void *)index));
        else churn((void *)index);
    for (size_t index = 0; getenv("ON_JITCORE") && index < COUNT(all); index++) pthread_join(all[index], NULL);
}

int main(int count, char **arguments) {
    static const Test tests[] = {
        TEST(default_jit),
        TEST(builders),
        TEST(across_modules),
        TEST(weak_definitions),
        TEST(constructors_do_not_run),
        TEST(refusals),
        TEST(errors_of_llvm_itself),
        TEST(trackers),
        TEST(string_pool),
        TEST(ir_transform),
        TEST(object_transform),
        TEST(own_layer),
        TEST(threads),
    };
    return count < 2 ? 2 : run_tests(tests, COUNT(tests), arguments);
}
