/* OpenSSL has much hand-written assembly, an `.init` section, exit handlers and thread-specific keys. */
#include <openssl/evp.h>

long entry(void) {
    unsigned char digest[64];
    return EVP_Digest("abc", 3, digest, NULL, EVP_sha512(), NULL) ? digest[0] << 8 | digest[63] : -1;
}
