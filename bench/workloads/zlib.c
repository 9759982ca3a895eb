/* With libz.a: a mid-sized library with large constant tables and few relocations. */
#include <string.h>
#include <zlib.h>
long entry(void) {
    unsigned char text[4096], packed[8192], unpacked[4096];
    uLongf packed_size = sizeof packed, unpacked_size = sizeof unpacked;
    for (size_t i = 0; i < sizeof text; i++) text[i] = i % 23;
    if (compress(packed, &packed_size, text, sizeof text) != Z_OK) return -1;
    if (uncompress(unpacked, &unpacked_size, packed, packed_size) != Z_OK) return -2;
    return memcmp(text, unpacked, sizeof text) == 0 ? (long)unpacked_size : -3;
}
