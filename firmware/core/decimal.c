#include "core/decimal.h"

#include <stdbool.h>

/* In 16-bit steps, which the core divides in hardware. Returns the remainder. */
static unsigned divide_by_ten(uint64_t *value)
{
    uint64_t quotient = 0;
    uint32_t rest = 0;

    for (int shift = 48; shift >= 0; shift -= 16) {
        rest = rest << 16 | (uint16_t)(*value >> shift);
        quotient = quotient << 16 | rest / 10u;
        rest %= 10u;
    }
    *value = quotient;
    return rest;
}

size_t decimal_format(char text[DECIMAL_TEXT_BYTES], int32_t code, uint32_t multiplier,
                      unsigned decimals, unsigned shown)
{
    uint64_t value = (uint64_t)(code < 0 ? 0u - (uint32_t)code : (uint32_t)code) * multiplier;
    char reversed[DECIMAL_TEXT_BYTES];
    size_t count = 0, length = 0;
    bool round_up = false;

    for (; decimals > shown; decimals--) {
        round_up = divide_by_ten(&value) >= 5u;
    }
    value += round_up;
    if (code < 0 && value != 0) {
        text[length++] = '-';
    }
    while (value != 0 || count <= shown) {
        reversed[count++] = (char)('0' + divide_by_ten(&value));
    }
    while (count--) {
        text[length++] = reversed[count];
        if (count == shown && shown != 0) {
            text[length++] = '.';
        }
    }
    text[length] = '\0';
    return length;
}
