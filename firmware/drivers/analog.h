/* Sources that need no protocol: an oversampled ADC channel, and a frequency. */
#ifndef CALGEN_ANALOG_H
#define CALGEN_ANALOG_H

#include "hal.h"

/* The sum of `samples` conversions. */
fault_t analog_read_adc(uint8_t channel, uint16_t samples, int32_t *sum);
/* The mean frequency since hal_capture_start(), in hertz x 2^14. */
fault_t analog_read_frequency(uint8_t channel, int32_t *hertz_q14);

#endif
