/* A code as its change from the one before, modulo 2^32: zigzag, then seven bits a byte, lowest
 * first, with the top bit set on all but the last. Sorted vectors take half the bytes this way. */
#ifndef CALGEN_DELTA_H
#define CALGEN_DELTA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define DELTA_MOST_BYTES 5u

bool delta_whole_rows(const uint8_t *bytes, size_t length, unsigned columns);
/* Moves `code` on by one change, from bytes that delta_whole_rows() passed. Returns the next byte. */
const uint8_t *delta_read(const uint8_t *bytes, int32_t *code);
/* Moves `previous` on to `code`. Returns the length. */
size_t delta_write(uint8_t bytes[DELTA_MOST_BYTES], int32_t *previous, int32_t code);

#endif
