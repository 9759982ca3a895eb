#include <elf.h>
#include <string.h>

#define CHECK(condition) if (!(condition)) return __LINE__
typedef void (*Function)(void);

extern const char __start_named_code[], __stop_named_code[], etext[];
extern const Elf64_Ehdr __ehdr_start;
extern const Elf64_Dyn _DYNAMIC[];
extern const char __executable_start[], __GNU_EH_FRAME_HDR[];
extern Function __init_array_start[], __init_array_end[], __fini_array_start[], __fini_array_end[];
extern Function __preinit_array_start[], __preinit_array_end[];

/* Clang would otherwise run the constructors as it compiles. */
static volatile int started;
static int initialised = 1;
static char zeroes[100000];
__attribute__((constructor(200))) static void early(void) { started += 1; }
__attribute__((constructor)) static void late(void) { started += 10; }
__attribute__((destructor)) static void last(void) { started = 0; }
__attribute__((section("named_code"), noinline, aligned(256))) long in_named_code(void) { return started; }

/* Keeps the compiler from assuming that different names have different addresses. */
static unsigned long at(const volatile void *volatile pointer) { return (unsigned long)pointer; }

static const Elf64_Phdr *segment(unsigned type, unsigned flags, const volatile void *inside) {
    const Elf64_Phdr *all = (const void *)(at(&__ehdr_start) + __ehdr_start.e_phoff), *first = all;
    while (first->p_type != PT_LOAD) first++;
    unsigned long address = at(inside) - at(&__ehdr_start) + first->p_vaddr;
    for (const Elf64_Phdr *it = all; it < all + __ehdr_start.e_phnum; it++)
        if (it->p_type == type && (it->p_flags & flags) == flags && address - it->p_vaddr < it->p_memsz) return it;
    return 0;
}

static long position(Function *start, Function *end, Function wanted) {
    for (Function *it = start; at(it) < at(end); it++)
        if (*it == wanted) return it - start;
    return -1;
}

long entry(void) {
    CHECK(memcmp(__ehdr_start.e_ident, ELFMAG, SELFMAG) == 0 && __ehdr_start.e_ident[EI_CLASS] == ELFCLASS64);
    CHECK(__ehdr_start.e_phentsize == sizeof(Elf64_Phdr));
    CHECK(at(__executable_start) == at(&__ehdr_start) && at(&__ehdr_start) < at(entry) && at(entry) < at(etext));
    CHECK(segment(PT_LOAD, PF_X, entry) && !segment(PT_LOAD, PF_W, entry));
    CHECK(segment(PT_LOAD, PF_W, &initialised) && segment(PT_LOAD, PF_W, zeroes + sizeof zeroes - 1));
    CHECK(segment(PT_DYNAMIC, 0, _DYNAMIC) && segment(PT_GNU_EH_FRAME, 0, __GNU_EH_FRAME_HDR));

    const Elf64_Dyn *dynamic = _DYNAMIC;
    while (dynamic->d_tag != DT_NULL) dynamic++;
    CHECK(segment(PT_DYNAMIC, 0, dynamic));

    /* The frames start with a CIE: a length, a zero and the version. */
    int to_frames;
    memcpy(&to_frames, __GNU_EH_FRAME_HDR + 4, sizeof to_frames);
    CHECK(memcmp(__GNU_EH_FRAME_HDR, "\1\x1b", 2) == 0);
    CHECK(memcmp((const char *)(at(__GNU_EH_FRAME_HDR) + 4 + to_frames + 4), "\0\0\0\0\1z", 6) == 0);

    long first = position(__init_array_start, __init_array_end, early);
    CHECK(first >= 0 && position(__init_array_start, __init_array_end, late) > first);
    CHECK(position(__init_array_start, __init_array_end, last) < 0);
    CHECK(position(__fini_array_start, __fini_array_end, last) >= 0);
    CHECK(at(__preinit_array_start) == at(__preinit_array_end));

    /* Making room for the header moves the code, which keeps its alignment and its bounds. */
    CHECK(at(in_named_code) % 256 == 0 && at(__start_named_code) == at(in_named_code));
    CHECK(at(__stop_named_code) > at(in_named_code) && in_named_code() == 11);
    return 0;
}
