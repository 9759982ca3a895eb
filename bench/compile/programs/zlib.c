/* Linked with zlib's sources into one module. */
#include <zlib.h>

long entry(void) {
    static unsigned char text[1 << 17], packed[1 << 18], unpacked[1 << 17];
    uLongf packed_size = sizeof packed, unpacked_size = sizeof unpacked;
    for (unsigned n = 0, seed = 1; n < sizeof text; n++) text[n] = 'a' + ((seed = seed * 1664525 + 1013904223) >> 24) % 5 * (n % 3);
    if (compress(packed, &packed_size, text, sizeof text) || uncompress(unpacked, &unpacked_size, packed, packed_size)) return -1;
    return packed_size + crc32(0, unpacked, unpacked_size);
}
