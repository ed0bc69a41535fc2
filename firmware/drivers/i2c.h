/* A write-only I2C master at up to 100 kHz, on plain pins: the F1's own I2C unit can hang busy.
 * No call waits on the bus, so a stuck line costs no time. */
#ifndef CALGEN_I2C_H
#define CALGEN_I2C_H

#include "hal.h"

/* Whether the device acknowledged its address and every byte. */
bool i2c_write(uint8_t address, const uint8_t *data, unsigned length);

#endif
