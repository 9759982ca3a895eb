/* Disassembly and near-diff through the C ABI. */
#include "check.h"

static bool same_class(void *context, const JitcoreOperand *a, const JitcoreOperand *b) {
    ++*(int *)context;
    return a->has_relocation && a->offset == 0 && a->value == 100 && b->value == 200;
}

int main(void) {
    char *error = NULL;
    size_t count = 9;
    static const uint8_t bytes[] = {0xb8, 0, 0, 0, 0, 0xc3, 0x06};
    JitcoreListing *listing = jitcore_disassemble(JITCORE_CPU_X86_64, 0x1000, bytes, sizeof bytes, &error);
    const JitcoreInstruction *lines = jitcore_listing_instructions(listing, &count);
    CHECK(count == 3 && lines[0].length == 5 && lines[1].address == 0x1005 && lines[1].bytes[0] == 0xc3);
    CHECK(!strcmp(lines[0].mnemonic, "mov") && !strcmp(lines[0].operands, "eax, 0") && lines[2].is_data);
    CHECK(strstr(jitcore_listing_text(listing, NULL), "ret"));
    jitcore_listing_dispose(listing);

    static const uint8_t zeros[4];
    listing = jitcore_disassemble_in_process(zeros, sizeof zeros, NULL, 0, &error);
    CHECK(listing && jitcore_listing_instructions(listing, NULL)->address == (uintptr_t)zeros);
    jitcore_listing_dispose(listing);

    JitcoreBufferRelocation first = {.offset = 1, .target = 100}, second = {.offset = 1, .target = 200};
    JitcoreBufferPart left = {.address = 0x1000, .data = bytes, .len = 6, .relocations = &first, .relocation_count = 1};
    JitcoreBufferPart right = {.address = 0x2000, .data = bytes, .len = 7, .relocations = &second, .relocation_count = 1};
    JitcoreCodeBuffer a = {.cpu = JITCORE_CPU_X86_64, .parts = &left, .part_count = 1}, b = a;
    b.parts = &right;
    JitcoreDiff *diff = jitcore_near_diff(&a, &b, NULL, NULL, &error);
    const JitcoreDifference *found = jitcore_diff_differences(diff, &count);
    CHECK(count == 2 && !jitcore_diff_equivalent(diff));
    CHECK(found[0].reason == JITCORE_DIFFERENCE_TARGET && found[0].a->target == 100 && found[0].b->target == 200);
    CHECK(found[1].reason == JITCORE_DIFFERENCE_ADDED && !found[1].a && found[1].b->offset == 6);
    jitcore_diff_dispose(diff);

    int calls = 0;
    right.len = 6;
    diff = jitcore_near_diff(&a, &b, same_class, &calls, &error);
    CHECK(jitcore_diff_equivalent(diff) && calls == 1);
    jitcore_diff_dispose(diff);

    b.cpu = 77;
    CHECK(!jitcore_near_diff(&a, &b, NULL, NULL, &error) && strstr(error, "77"));
    jitcore_string_dispose(error);
    CHECK(!jitcore_near_diff(&a, NULL, NULL, NULL, NULL) && !jitcore_disassemble(0, 0, NULL, 1, NULL));
    CHECK(!jitcore_disassemble_buffer(NULL, NULL) && !jitcore_disassemble_function(NULL, "f", NULL));
    CHECK(!jitcore_diff_equivalent(NULL) && !jitcore_diff_differences(NULL, &count) && count == 0);
    CHECK(!jitcore_diff_text(NULL, NULL) && !jitcore_listing_text(NULL, NULL) && !jitcore_listing_instructions(NULL, NULL));
    jitcore_diff_dispose(NULL);
    jitcore_listing_dispose(NULL);
    return 0;
}
