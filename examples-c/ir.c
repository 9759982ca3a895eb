/* Compiles LLVM IR with the built-in compiler, and calls it. LLVM is never loaded. */
#include <jitcore.h>
#include <stdio.h>
#include <string.h>

static const char IR[] = "define i64 @triangle(i64 %n) {\n"
                         "start:\n"
                         "  br label %loop\n"
                         "loop:\n"
                         "  %i = phi i64 [ 1, %start ], [ %next, %loop ]\n"
                         "  %sum = phi i64 [ 0, %start ], [ %total, %loop ]\n"
                         "  %total = add i64 %sum, %i\n"
                         "  %next = add i64 %i, 1\n"
                         "  %more = icmp sle i64 %next, %n\n"
                         "  br i1 %more, label %loop, label %done\n"
                         "done:\n"
                         "  ret i64 %total\n"
                         "}\n";

static int fail(char *error) {
    fprintf(stderr, "ir: %s\n", error);
    jitcore_string_dispose(error);
    return 1;
}

int main(void) {
    char *error;
    JitcoreOptions options = {.size = sizeof options, .llvm = "none"};
    JitcoreEngine *engine = jitcore_engine_new(&options, &error);
    if (!engine) return fail(error);

    JitcoreInput input = {JITCORE_INPUT_IR, IR, strlen(IR), "triangle.ll"};
    JitcoreSymbol export = {"triangle", 0};
    JitcoreLibrary *library = jitcore_link(engine, "triangle", &input, 1, NULL, 0, &export, 1, &error);
    if (!library) return fail(error);
    printf("host: IR compiled without LLVM says that 1 + ... + 100 = %ld\n", ((long (*)(long))export.address)(100));

    if (!jitcore_library_dispose(library, &error)) return fail(error);
    jitcore_engine_dispose(engine);
    return 0;
}
