/* A port for tests on a PC: flash and the serial line are arrays, and no sensor is attached. */
#ifndef CALGEN_HOST_H
#define CALGEN_HOST_H

#include <stddef.h>

#include "hal.h"

/* Separate allocations, so that AddressSanitizer sees a read past either. */
extern uint8_t *host_slots[2];
extern uint8_t host_sent[8192];
extern size_t host_sent_length;

#endif
