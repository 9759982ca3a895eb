/* With libzstd.a: much code and few relocations, so that copying is most of the link. */
#include <string.h>
#include <zstd.h>

/* The library refers to these weakly, and RuntimeDyld cannot leave a weak symbol undefined. 0 turns tracing off. */
unsigned long long ZSTD_trace_compress_begin(void) { return 0; }
unsigned long long ZSTD_trace_decompress_begin(void) { return 0; }
void ZSTD_trace_compress_end(void) {}
void ZSTD_trace_decompress_end(void) {}

long entry(void) {
    unsigned char text[4096], packed[8192], unpacked[4096];
    for (size_t i = 0; i < sizeof text; i++) text[i] = i % 23;
    size_t packed_size = ZSTD_compress(packed, sizeof packed, text, sizeof text, 1);
    if (ZSTD_isError(packed_size)) return -1;
    size_t unpacked_size = ZSTD_decompress(unpacked, sizeof unpacked, packed, packed_size);
    if (ZSTD_isError(unpacked_size)) return -2;
    return memcmp(text, unpacked, sizeof text) == 0 ? (long)unpacked_size : -3;
}
