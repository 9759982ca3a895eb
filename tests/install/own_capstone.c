/* A host with a Capstone of its own links the static library, and each side calls its own. */
#include <string.h>

#include "jitcore.h"

int cs_open(void) { return 7; }
int MCInst_Init(void) { return 8; }

int main(void) {
    const uint32_t ret = 0xd65f03c0;
    JitcoreListing *listing = jitcore_disassemble(JITCORE_CPU_AARCH64, 0, &ret, sizeof ret, NULL);
    return !(listing && strstr(jitcore_listing_text(listing, NULL), "ret") && cs_open() + MCInst_Init() == 15);
}
