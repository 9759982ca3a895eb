#include <stdio.h>
#include <string.h>
#include <zlib.h>

long entry(void) {
    static unsigned char plain[200000], packed[210000], unpacked[sizeof plain];
    for (unsigned i = 0, state = 1; i < sizeof plain; i++) {
        state = state * 1103515245 + 12345;
        plain[i] = i > 999 && state >> 27 ? plain[i - 1 - i / 512 % 999] : state >> 16;
    }
    for (int level = 0; level <= 9; level++) {
        uLongf packed_size = sizeof packed, size = sizeof unpacked;
        if (compress2(packed, &packed_size, plain, sizeof plain, level) != Z_OK) __builtin_trap();
        if (uncompress(unpacked, &size, packed, packed_size) != Z_OK || memcmp(plain, unpacked, size)) __builtin_trap();
        printf("%lu %lx %lx\n", packed_size, crc32(0, packed, packed_size), adler32(1, packed, packed_size));
    }
    return 0;
}
