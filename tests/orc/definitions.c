/* Absolute symbols, generators, lazy re-exports, the host's own units, and lookups across dylibs. */
#include "support.h"

static void absolute_symbols(void) {
    OK(add(CALLS("f", "seven")));
    OK(LLVMOrcJITDylibDefine(dylib, absolute("seven", seven)));
    CHECK(call("f") == 7 && address_of("seven") == seven);
    LLVMOrcMaterializationUnitRef again = absolute("seven", eight);
    FAILS(LLVMOrcJITDylibDefine(dylib, again), "uplicate definition of symbol 'seven'");
    LLVMOrcDisposeMaterializationUnit(again);
    OK(LLVMOrcJITDylibDefine(dylib, absolute("cbrt", eight)));
    OK(add(CALLS("g", "cbrt")));
    CHECK(call("g") == 8);
}

static int is_allowed(void *allowed, LLVMOrcSymbolStringPoolEntryRef symbol) {
    return !strcmp(LLVMOrcSymbolStringPoolEntryStr(symbol), allowed);
}

static void library_generators(void) {
    LLVMOrcDefinitionGeneratorRef generator;
    OK(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&generator, 0, is_allowed, "getpid"));
    LLVMOrcJITDylibAddGenerator(dylib, generator);
    OK(add(CALLS("pid", "getpid")));
    CHECK((int)call("pid") == getpid() && address_of("getpid") == getpid);
    FAILS(look_up("getppid"), "Symbols not found: [ getppid ]");

    OK(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&generator, "./libguest.so", '_', NULL, NULL));
    LLVMOrcJITDylibAddGenerator(dylib, generator);
    CHECK(call("_guest") == 11);
    FAILS(look_up("guest"), "Symbols not found");
    FAILS(LLVMOrcCreateDynamicLibrarySearchGeneratorForPath(&generator, "./absent.so", 0, NULL, NULL), "absent.so");
    OK(LLVMOrcCreateDynamicLibrarySearchGeneratorForProcess(&generator, 0, NULL, NULL));
    LLVMOrcDisposeDefinitionGenerator(generator);
}

/* LLVM 17 to 20 declare this generator, but do not export it. */
#define HAS_ARCHIVE_GENERATOR (LLVM_MAJOR < 17 || LLVM_MAJOR > 20)

#if HAS_ARCHIVE_GENERATOR
static LLVMErrorRef open_archive(LLVMOrcDefinitionGeneratorRef *generator, const char *path) {
    return LLVMOrcCreateStaticLibrarySearchGeneratorForPath(generator, LLVMOrcLLJITGetObjLinkingLayer(jit), path
#if LLVM_MAJOR < 21
                                                            ,
                                                            NULL
#endif
    );
}

static void archive_generator(void) {
    LLVMOrcDefinitionGeneratorRef generator;
    FAILS(open_archive(&generator, "absent.a"), "o such file");
    OK(open_archive(&generator, "libguest.a"));
    LLVMOrcJITDylibAddGenerator(dylib, generator);
    OK(add(CALLS("f", "guest")));
    CHECK(call("f") == 11 && call("neighbour") == 12);
    FAILS(look_up("stranger"), "Symbols not found");
}
#endif

static LLVMOrcLookupStateRef suspended;

static LLVMErrorRef generate(LLVMOrcDefinitionGeneratorRef self, void *context, LLVMOrcLookupStateRef *state,
                             LLVMOrcLookupKind kind, LLVMOrcJITDylibRef into, LLVMOrcJITDylibLookupFlags flags,
                             LLVMOrcCLookupSet wanted, size_t count) {
    CHECK(self == *(LLVMOrcDefinitionGeneratorRef *)context);
    for (size_t index = 0; index < count; index++) {
        const char *symbol = LLVMOrcSymbolStringPoolEntryStr(wanted[index].Name);
        printf("asked for %s: %d %d %d\n", symbol, kind, flags, wanted[index].LookupFlags);
        if (!strcmp(symbol, "refused")) return LLVMCreateStringError("the generator objects");
        if (!strcmp(symbol, "seven")) OK(LLVMOrcJITDylibDefine(into, absolute(symbol, seven)));
        if (!strcmp(symbol, "compiled")) OK(add(RETURNS("compiled", 5)));
        if (!strcmp(symbol, "later")) suspended = *state, *state = NULL;
    }
    return NULL;
}

#if LLVM_MAJOR >= 15
static void dispose_generator(void *context) { printf("disposed of a generator: %d\n", context != NULL); }
#endif

static void add_generator(LLVMOrcJITDylibRef into) {
    static LLVMOrcDefinitionGeneratorRef generator;
    generator = LLVMOrcCreateCustomCAPIDefinitionGenerator(generate, &generator
#if LLVM_MAJOR >= 15
                                                           ,
                                                           dispose_generator
#endif
    );
    LLVMOrcJITDylibAddGenerator(into, generator);
}

static void custom_generator(void) {
    add_generator(dylib);
    OK(add(CALLS("f", "seven")));
    OK(add(CALLS("g", "compiled")));
    OK(add(CALLS("h", "refused")));
    CHECK(call("f") == 7 && call("seven") == 7 && call("g") == 5);
    FAILS(look_up("unknown"), "Symbols not found: [ unknown ]");
    FAILS(look_up("refused"), "the generator objects");
    FAILS(look_up("h"), "Failed to materialize");
    CHECK(strstr(reported, "the generator objects"));
}

static LLVMErrorRef announce(void *context, LLVMOrcThreadSafeModuleRef *in_out,
                             LLVMOrcMaterializationResponsibilityRef owed) {
    size_t count;
    LLVMOrcCSymbolFlagsMapPairs symbols = LLVMOrcMaterializationResponsibilityGetSymbols(owed, &count);
    CHECK(!context && *in_out && count == 1);
    printf("compiling %s, %d\n", LLVMOrcSymbolStringPoolEntryStr(symbols->Name), symbols->Flags.GenericFlags);
    LLVMOrcDisposeCSymbolFlagsMap(symbols);
    return NULL;
}

static void lazy_reexports(void) {
    const char *triple = LLVMOrcLLJITGetTripleString(jit);
    LLVMOrcIndirectStubsManagerRef stubs = LLVMOrcCreateLocalIndirectStubsManager(triple);
    LLVMOrcLazyCallThroughManagerRef calls;
    OK(LLVMOrcCreateLocalLazyCallThroughManager(triple, session, (uintptr_t)eight, &calls));
    LLVMOrcIRTransformLayerSetTransform(LLVMOrcLLJITGetIRTransformLayer(jit), announce, NULL);
    LLVMOrcCSymbolAliasMapPair aliases[] = {{name("mix"), {name("mix_body"), EXPORTED}},
                                            {name("lost"), {name("lost_body"), EXPORTED}}};
    OK(LLVMOrcJITDylibDefine(dylib, LLVMOrcLazyReexports(calls, stubs, dylib, aliases, COUNT(aliases))));
    OK(add("define double @mix_body(i64 %a, double %b) { %c = sitofp i64 %a to double %r = fsub double %c, %b ret "
           "double %r }"));
    OK(add(CALLS("f", "lost")));
    double (*mix)(long, double) = address_of("mix");
    puts("looked up");
    CHECK(mix(3, 0.5) == 2.5 && mix(1, 2) == -1);
    CHECK(call("f") == 8 && strstr(reported, "lost_body"));
    LLVMOrcDisposeIndirectStubsManager(stubs);
    LLVMOrcDisposeLazyCallThroughManager(calls);
}

static LLVMErrorRef notify_emitted(LLVMOrcMaterializationResponsibilityRef owed) {
#if LLVM_MAJOR >= 19
    return LLVMOrcMaterializationResponsibilityNotifyEmitted(owed, NULL, 0);
#else
    return LLVMOrcMaterializationResponsibilityNotifyEmitted(owed);
#endif
}

/* Resolves all that is owed to one address. */
static void settle(LLVMOrcMaterializationResponsibilityRef owed, void *address) {
    size_t count;
    LLVMOrcCSymbolFlagsMapPairs symbols = LLVMOrcMaterializationResponsibilityGetSymbols(owed, &count);
    for (size_t index = 0; index < count; index++) {
        LLVMOrcRetainSymbolStringPoolEntry(symbols[index].Name);
        LLVMOrcCSymbolMapPair pair = {symbols[index].Name, {(uintptr_t)address, symbols[index].Flags}};
        OK(LLVMOrcMaterializationResponsibilityNotifyResolved(owed, &pair, 1));
    }
    LLVMOrcDisposeCSymbolFlagsMap(symbols);
    OK(notify_emitted(owed));
    LLVMOrcDisposeMaterializationResponsibility(owed);
}

static void *settle_on_a_thread(void *owed) { return settle(owed, seven), NULL; }

static LLVMOrcMaterializationResponsibilityRef put_off;
static pthread_t worker;

/* The unit's name says what it does. */
static void materialize(void *context, LLVMOrcMaterializationResponsibilityRef owed) {
    const char *way = context;
    printf("materializing %s\n", way);
    CHECK(LLVMOrcMaterializationResponsibilityGetExecutionSession(owed) == session);
    CHECK(!LLVMOrcMaterializationResponsibilityGetInitializerSymbol(owed));
    if (!strcmp(way, "ir")) {
        size_t count;
        LLVMOrcSymbolStringPoolEntryRef *requested =
            LLVMOrcMaterializationResponsibilityGetRequestedSymbols(owed, &count);
        CHECK(count == 1 && !strcmp(LLVMOrcSymbolStringPoolEntryStr(*requested), "ir"));
        LLVMOrcDisposeSymbols(requested);
        LLVMOrcIRTransformLayerEmit(LLVMOrcLLJITGetIRTransformLayer(jit), owed, module("ir", RETURNS("ir", 1)));
    } else if (!strcmp(way, "object")) {
        LLVMOrcObjectLayerEmit(LLVMOrcLLJITGetObjLinkingLayer(jit), owed, object(RETURNS("object", 2)));
    } else if (!strcmp(way, "failing")) {
        LLVMOrcMaterializationResponsibilityFailMaterialization(owed);
        LLVMOrcDisposeMaterializationResponsibility(owed);
    } else if (!strcmp(way, "threaded")) {
        CHECK(!pthread_create(&worker, NULL, settle_on_a_thread, owed));
    } else if (!strcmp(way, "patient")) {
        put_off = owed;
    } else {
        LLVMOrcMaterializationResponsibilityRef part;
        if (!strcmp(way, "delegating")) {
            OK(LLVMOrcMaterializationResponsibilityDelegate(
                owed, (LLVMOrcSymbolStringPoolEntryRef[]){name("delegated")}, 1, &part));
            settle(part, eight);
        }
        if (!strcmp(way, "replacing"))
            OK(LLVMOrcMaterializationResponsibilityReplace(owed, absolute("replaced", eight)));
        if (!strcmp(way, "growing"))
            OK(LLVMOrcMaterializationResponsibilityDefineMaterializing(
                owed, &(LLVMOrcCSymbolFlagsMapPair){name("grown"), EXPORTED}, 1));
        settle(owed, seven);
    }
}

static void discard(void *context, LLVMOrcJITDylibRef from, LLVMOrcSymbolStringPoolEntryRef symbol) {
    printf("%s discards %s: %d\n", (char *)context, LLVMOrcSymbolStringPoolEntryStr(symbol), from == dylib);
}

static void destroy(void *context) { printf("destroyed %s\n", (char *)context); }

/* It defines its own name, and perhaps a weak one. */
static LLVMOrcMaterializationUnitRef unit(char *way, const char *weak) {
    LLVMOrcCSymbolFlagsMapPair symbols[] = {{name(way), EXPORTED}, {weak ? name(weak) : NULL, WEAK}};
    return LLVMOrcCreateCustomMaterializationUnit(way, way, symbols, weak ? 2 : 1, NULL, materialize, discard, destroy);
}

static void custom_units(void) {
    char *ways[] = {"ir", "object", "failing", "threaded", "growing", "unused"};
    for (size_t index = 0; index < COUNT(ways); index++) OK(LLVMOrcJITDylibDefine(dylib, unit(ways[index], NULL)));
    OK(LLVMOrcJITDylibDefine(dylib, unit("delegating", "delegated")));
    OK(LLVMOrcJITDylibDefine(dylib, unit("replacing", "replaced")));
    OK(add(CALLS("f", "object")));
    CHECK(call("ir") == 1 && call("f") == 2 && call("threaded") == 7 && !pthread_join(worker, NULL));
    CHECK(call("delegating") == 7 && call("delegated") == 8 && call("replacing") == 7 && call("replaced") == 8);
    CHECK(call("growing") == 7 && call("grown") == 7);
    FAILS(look_up("failing"), "Failed to materialize symbols: { (main, { failing }) }");
    FAILS(look_up("failing"), "Failed to materialize");
    CHECK(!*reported);
    LLVMOrcMaterializationUnitRef again = unit("ir", NULL);
    FAILS(LLVMOrcJITDylibDefine(dylib, again), "uplicate definition");
    LLVMOrcDisposeMaterializationUnit(again);
}

static void discarding(void) {
    OK(LLVMOrcJITDylibDefine(dylib, unit("first", "shared")));
    OK(LLVMOrcJITDylibDefine(dylib, unit("second", "shared")));
    OK(add(RETURNS("shared", 3)));
    CHECK(call("first") == 7 && call("second") == 7 && call("shared") == 3);
}

#if LLVM_MAJOR >= 15
static int by_name(const void *left, const void *right) {
    return strcmp(LLVMOrcSymbolStringPoolEntryStr(((const LLVMOrcCSymbolMapPair *)left)->Name),
                  LLVMOrcSymbolStringPoolEntryStr(((const LLVMOrcCSymbolMapPair *)right)->Name));
}

static void print_results(LLVMErrorRef error, LLVMOrcCSymbolMapPairs results, size_t count, void *expected_error) {
    if (expected_error) return FAILS(error, expected_error);
    OK(error);
    qsort(results, count, sizeof *results, by_name);
    for (LLVMOrcCSymbolMapPairs it = results; it < results + count; it++)
        printf("%s gives %ld, with flags %d\n", LLVMOrcSymbolStringPoolEntryStr(it->Name),
               ((long (*)(void))it->Sym.Address)(), it->Sym.Flags.GenericFlags);
}

/* Looks for one required and one optional name, in `first` and then in the main dylib. */
static void search(LLVMOrcJITDylibRef first, const char *required, const char *optional, char *expected_error) {
    LLVMOrcCJITDylibSearchOrderElement order[] = {{first, LLVMOrcJITDylibLookupFlagsMatchExportedSymbolsOnly},
                                                  {dylib, LLVMOrcJITDylibLookupFlagsMatchAllSymbols}};
    LLVMOrcCLookupSetElement wanted[] = {{name(required), LLVMOrcSymbolLookupFlagsRequiredSymbol},
                                         {name(optional), LLVMOrcSymbolLookupFlagsWeaklyReferencedSymbol}};
    LLVMOrcExecutionSessionLookup(session, LLVMOrcLookupKindDLSym, order, 2, wanted, 2, print_results, expected_error);
    puts("returned");
}

static void several_dylibs(void) {
    LLVMOrcJITDylibRef other;
    OK(LLVMOrcExecutionSessionCreateJITDylib(session, &other, "other"));
    CHECK(LLVMOrcExecutionSessionGetJITDylibByName(session, "other") == other);
    OK(add(RETURNS("f", 1) "define hidden i64 @secret() { ret i64 2 }"));
    OK(LLVMOrcLLJITAddLLVMIRModule(
        jit, other, module("other", RETURNS("f", 3) RETURNS("own", 4) "define hidden i64 @secret() { ret i64 5 }")));
    search(other, "f", "secret", NULL);
    search(other, "own", "absent", NULL);
    search(other, "absent", "f", "Symbols not found: [ absent ]");
    FAILS(look_up("own"), "Symbols not found");
    CHECK(call("f") == 1);
}

static void lookups_that_wait(void) {
    LLVMOrcJITDylibRef bare = LLVMOrcExecutionSessionCreateBareJITDylib(session, "bare");
    OK(LLVMOrcJITDylibDefine(dylib, unit("patient", NULL)));
    search(bare, "patient", "absent", NULL);
    settle(put_off, seven);
    add_generator(bare);
    search(bare, "later", "absent", "gave up");
    LLVMOrcLookupStateContinueLookup(suspended, LLVMCreateStringError("gave up"));
    search(bare, "later", "absent", NULL);
    OK(LLVMOrcJITDylibDefine(bare, absolute("later", eight)));
    LLVMOrcLookupStateContinueLookup(suspended, NULL);
}

static void links_that_wait(void) {
    LLVMOrcJITDylibRef bare = LLVMOrcExecutionSessionCreateBareJITDylib(session, "bare");
    OK(LLVMOrcJITDylibDefine(dylib, unit("patient", NULL)));
    OK(add(CALLS("f", "patient")));
    OK(add(CALLS("g", "later")));
    OK(add(RETURNS("h", 1)));
    search(bare, "f", "h", NULL);
    settle(put_off, seven);
    add_generator(dylib);
    search(bare, "g", "h", NULL);
    OK(LLVMOrcJITDylibDefine(dylib, absolute("later", eight)));
    LLVMOrcLookupStateContinueLookup(suspended, NULL);
}
#endif

int main(int count, char **arguments) {
    static const Test tests[] = {
        TEST(absolute_symbols),  TEST(library_generators), TEST(custom_generator),
        TEST(lazy_reexports),    TEST(custom_units),       TEST(discarding),
#if HAS_ARCHIVE_GENERATOR
        TEST(archive_generator),
#endif
#if LLVM_MAJOR >= 15
        TEST(several_dylibs),   TEST(lookups_that_wait),  TEST(links_that_wait),
#endif
    };
    return count < 2 ? 2 : run_tests(tests, COUNT(tests), arguments);
}
