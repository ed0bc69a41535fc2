/* DS18B20 thermometers on one bus, all converting at once. Nothing here waits for a conversion. */
#ifndef CALGEN_DS18B20_H
#define CALGEN_DS18B20_H

#include "drivers/onewire.h"

#define DS18B20_MOST_PROBES 8u

typedef struct {
    uint8_t roms[DS18B20_MOST_PROBES][ONEWIRE_ROM_BYTES];
    uint8_t count;
    bool parasite;
} ds18b20_bus_t;

/* Searches the bus afresh, so that probes may come and go, and starts a conversion. */
void ds18b20_start(void);
bool ds18b20_finished(void);
/* After ds18b20_finished(). `wanted` is a ROM code, or NULL for the only probe on the bus.
 * Gives sixteenths of a degree, and the probe's ROM code. */
fault_t ds18b20_read(const uint8_t *wanted, int32_t *sixteenths, uint8_t *rom);
const ds18b20_bus_t *ds18b20_bus(void);

#endif
