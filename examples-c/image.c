/* Lays an object out as a flat image, relocates it into memory of its own, and calls it. The object is compiled
 * from guests/image.c. */
#include <elf.h>
#include <jitcore.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* The largest that any system uses. */
#define PAGE 65536

static void report(const char *what, long value) { printf("%s = %ld\n", what, value); }

static bool resolve(void *context, const char *name, uint64_t *address) {
    (void)context;
    *address = (uint64_t)report;
    return strcmp(name, "report") == 0;
}

static void make_executable(char *start, char *end) {
    if (start >= end) return;
    __builtin___clear_cache(start, end);
    if (mprotect(start, (size_t)(end - start), PROT_READ | PROT_EXEC) != 0) perror("mprotect");
}

static int fail(char *error) {
    fprintf(stderr, "image: %s\n", error);
    jitcore_string_dispose(error);
    return 1;
}

int main(int argc, char **argv) {
    static char file[1 << 20];
    FILE *stream = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!stream) {
        fprintf(stderr, "usage: %s OBJECT\n", argv[0]);
        return 2;
    }
    size_t file_len = fread(file, 1, sizeof file, stream);
    fclose(stream);

    /* With every section on pages of its own, each can have its own protection. */
    char *error;
    JitcoreImageOptions options = {
        .size = sizeof options, .label = argv[1], .min_alignment = PAGE, .selection = JITCORE_IMAGE_SELECT_ALLOCATED};
    JitcoreImage *image = jitcore_image_new(file, file_len, &options, &error);
    JitcoreImageView view;
    size_t capacity, len;
    if (!image || !jitcore_image_view(image, &view, &error)) return fail(error);
    if (!jitcore_image_applied_size_bound(image, &capacity, &error)) return fail(error);

    char *room = mmap(NULL, capacity + view.alignment, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED) return perror("mmap"), 1;
    char *base = room + -(uintptr_t)room % view.alignment;
    if (!jitcore_image_apply(image, (uint64_t)base, resolve, NULL, base, capacity, &len, &error)) return fail(error);

    for (size_t i = 0; i < view.section_count; i++) {
        const JitcoreImageSection *section = &view.sections[i];
        if (section->flags & SHF_EXECINSTR)
            make_executable(base + section->offset, base + section->offset + section->size);
    }
    /* Any stubs follow the image. */
    make_executable(base + view.len + -view.len % PAGE, base + len);

    uint64_t entry;
    if (!jitcore_image_symbol(image, "entry", &entry)) return fputs("image: no entry\n", stderr), 1;
    jitcore_image_dispose(image);
    ((void (*)(void))(base + entry))();
    return 0;
}
