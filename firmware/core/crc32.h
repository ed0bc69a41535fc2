#ifndef CALGEN_CRC32_H
#define CALGEN_CRC32_H

#include <stddef.h>
#include <stdint.h>

/* zlib's CRC-32, which the STM32's CRC unit is not. Start from 0. */
uint32_t crc32_update(uint32_t crc, const void *data, size_t length);

#endif
