/* Usage: abi OBJECT, where the object is program.c. Checks the C ABI of images. */
#undef NDEBUG
#include <assert.h>
#include <elf.h>
#include <jitcore.h>
#include <stdio.h>
#include <string.h>

static char *error;

static void refused(bool succeeded, const char *fragment) {
    assert(!succeeded && strstr(error, fragment));
    jitcore_string_dispose(error);
}

static bool resolve(void *calls, const char *name, uint64_t *address) {
    ++*(int *)calls;
    *address = 0x7f0000000000 + 8 * (uint64_t)name[0];
    return strcmp(name, "absent") != 0;
}

int main(int argc, char **argv) {
    static char file[1 << 16], first[1 << 16], second[1 << 16];
    assert(argc == 2);
    size_t size = fread(file + 1, 1, sizeof file - 1, fopen(argv[1], "rb")), len = 0, bound;
    int calls = 0;
    struct {
        JitcoreImageOptions known;
        uint64_t newer;
    } grown = {{.size = sizeof grown, .label = "mine", .resolver = resolve, .resolver_context = &calls}, 0};
    JitcoreImageOptions *options = &grown.known;

    JitcoreImage *plain = jitcore_image_new(file + 1, size, NULL, &error);
    JitcoreImage *resolved = jitcore_image_new(file + 1, size, options, &error);
    assert(plain && resolved && !error && calls == 3);

    refused(jitcore_image_new(NULL, 9, NULL, &error), "file is NULL");
    refused(jitcore_image_new(file + 1, 70, options, &error), "mine: the section table is truncated");
    options->size_limit = 16;
    refused(jitcore_image_new(file + 1, size, options, &error), "past the limit of 16");
    options->selection = 9;
    refused(jitcore_image_new(file + 1, size, options, &error), "9 is not a known selection");
    grown.newer = 1;
    refused(jitcore_image_new(file + 1, size, options, &error), "does not know");
    options->size = 0;
    refused(jitcore_image_new(file + 1, size, options, &error), "options->size");
    memset(file, 0, sizeof file);

    JitcoreImageView view;
    refused(jitcore_image_view(NULL, &view, &error), "image is NULL");
    refused(jitcore_image_view(resolved, NULL, &error), "view is NULL");
    assert(jitcore_image_view(resolved, &view, NULL) && view.is_64_bit && view.file_type == ET_REL);
    int seen = 0;
    for (size_t i = 0; i < view.relocation_count; i++) {
        const JitcoreImageRelocation *relocation = &view.relocations[i];
        const JitcoreImageSymbol *symbol = &view.symbols[relocation->symbol];
        if (strcmp(view.names + symbol->name, "outside") != 0) continue;
        assert(symbol->kind == JITCORE_IMAGE_SYMBOL_RESOLVED && relocation->target == 0x7f0000000000 + 8 * 'o');
        Elf64_Shdr header;
        memcpy(&header, &view.sections[relocation->section], sizeof header);
        assert(strcmp(view.names + header.sh_name, ".text") == 0 && relocation->site - header.sh_addr < header.sh_size);
        seen++;
    }
    assert(seen == 1);

    uint64_t offset = 9;
    assert(!jitcore_image_symbol(plain, "outside", &offset) && !jitcore_image_symbol(NULL, "entry", &offset));
    assert(offset == 9 && jitcore_image_symbol(plain, "entry", &offset) && offset == 0);

    refused(jitcore_image_apply(plain, 4096, NULL, NULL, first, sizeof first, &len, &error), "outside");
    refused(jitcore_image_apply(resolved, 4096, NULL, NULL, first, view.len, &len, &error), "past the limit");
    refused(jitcore_image_apply(resolved, 4096, NULL, NULL, NULL, sizeof first, &len, &error), "buffer is NULL");
    assert(len == 0 && memcmp(first, second, sizeof first) == 0);
    assert(jitcore_image_applied_size_bound(plain, &bound, NULL));
    assert(jitcore_image_apply(plain, 4096, resolve, &calls, first, bound, &len, NULL) && len > view.len);
    assert(jitcore_image_apply(resolved, 4096, NULL, NULL, second, len, NULL, NULL));
    assert(memcmp(first, second, sizeof first) == 0);

    jitcore_image_dispose(plain);
    jitcore_image_dispose(resolved);
    jitcore_image_dispose(NULL);
    return 0;
}
