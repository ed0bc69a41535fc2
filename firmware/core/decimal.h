#ifndef CALGEN_DECIMAL_H
#define CALGEN_DECIMAL_H

#include <stddef.h>
#include <stdint.h>

#define DECIMAL_TEXT_BYTES 32u

/* Writes code x multiplier / 10^decimals, rounded to `shown` places (at most `decimals`, and 24).
 * Returns the length. */
size_t decimal_format(char text[DECIMAL_TEXT_BYTES], int32_t code, uint32_t multiplier,
                      unsigned decimals, unsigned shown);

#endif
