/* The checksum is worked out in csmith_main.c, which saves compiling that for every program. */
#include <csmith.h>

void add_to_checksum(uint64_t value);
#define transparent_crc(value, name, is_shown) add_to_checksum(value)
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(checksum, is_shown)
#define printf(...)
