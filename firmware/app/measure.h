/* The measuring cycle: gather every input from its source, once a period. */
#ifndef CALGEN_MEASURE_H
#define CALGEN_MEASURE_H

#include "hal.h"

/* With a fault the outputs are zero and mean nothing. So do the inputs, except when the fault is
 * FAULT_UNCALIBRATED: a calibration line needs them then. */
typedef struct {
    reading_header_t header;
    int32_t in[INPUT_COUNT];
    int32_t out[OUTPUT_COUNT];
    uint8_t roms[INPUT_COUNT][8];
} reading_t;

void measure_init(void);
/* Whether a new reading has just been made. */
bool measure_poll(void);
/* Drops the cycle in hand. Call it after anything that stalls the core. */
void measure_restart(void);
/* The latest inputs under the present calibration. */
void measure_latest(reading_t *reading);
void measure_set_host_inputs(const int32_t *codes);

#endif
