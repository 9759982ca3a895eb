/* Compares two compilations of a function whose bytes are identical, and whose calls are not. */
#include <jitcore.h>
#include <stdio.h>

int main(void) {
    static const uint8_t bytes[] = {0xe8, 0, 0, 0, 0, 0xc3}; /* call, ret */
    JitcoreBufferRelocation calls[] = {{.offset = 1, .symbol = "alloc"}, {.offset = 1, .symbol = "alloc_slow"}};
    JitcoreBufferPart parts[2];
    JitcoreCodeBuffer sides[2];
    for (int i = 0; i < 2; i++) {
        parts[i] = (JitcoreBufferPart){.kind = JITCORE_PART_HOT, .address = 0x1000 + 0x1000 * i, .data = bytes,
                                       .len = sizeof bytes, .relocations = &calls[i], .relocation_count = 1};
        sides[i] = (JitcoreCodeBuffer){.cpu = JITCORE_CPU_X86_64, .parts = &parts[i], .part_count = 1};
    }

    char *error;
    JitcoreDiff *diff = jitcore_near_diff(&sides[0], &sides[1], NULL, NULL, &error);
    const char *text = diff ? jitcore_diff_text(diff, &error) : NULL;
    if (!text) {
        fprintf(stderr, "%s\n", error);
        jitcore_string_dispose(error);
        return 1;
    }
    if (!jitcore_diff_equivalent(diff)) fputs(text, stdout);
    jitcore_diff_dispose(diff);
    return 0;
}
