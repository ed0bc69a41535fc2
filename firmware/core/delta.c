#include "core/delta.h"

#define MORE 0x80u

bool delta_whole_rows(const uint8_t *bytes, size_t length, unsigned columns)
{
    unsigned numbers = 0, run = 0;

    for (size_t i = 0; i < length && run < DELTA_MOST_BYTES; i++) {
        run = bytes[i] & MORE ? run + 1u : 0u;
        numbers += run == 0;
    }
    return run == 0 && numbers % columns == 0;
}

const uint8_t *delta_read(const uint8_t *bytes, int32_t *code)
{
    uint32_t zigzag = 0;
    unsigned shift = 0;

    do {
        zigzag |= (*bytes & ~MORE) << shift;
        shift += 7u;
    } while (*bytes++ & MORE);
    *code = (int32_t)((uint32_t)*code + (zigzag >> 1 ^ (0u - (zigzag & 1u))));
    return bytes;
}

size_t delta_write(uint8_t bytes[DELTA_MOST_BYTES], int32_t *previous, int32_t code)
{
    const uint32_t change = (uint32_t)code - (uint32_t)*previous;
    uint32_t zigzag = change << 1 ^ (0u - (change >> 31));
    size_t length = 0;

    for (; zigzag >= MORE; zigzag >>= 7) {
        bytes[length++] = (uint8_t)(zigzag | MORE);
    }
    bytes[length++] = (uint8_t)zigzag;
    *previous = code;
    return length;
}
