/* All that the firmware needs from a chip. A port implements this file. */
#ifndef CALGEN_HAL_H
#define CALGEN_HAL_H

#include <stdbool.h>
#include <stdint.h>

#include "config.h"

#define HAL_UID_BYTES 12u

void hal_init(void);
void hal_feed_watchdog(void);
/* Sleeps until an interrupt, unless a byte is waiting. The clock tick ends it within 10 ms. */
void hal_idle(void);
reset_t hal_reset_cause(void);
bool hal_crystal_ok(void);
const uint8_t *hal_uid(void);

/* Moves in steps of 10. */
uint32_t hal_millis(void);
/* Wraps at 65.536 ms. */
uint16_t hal_micros(void);
/* Returns between `us` - 1 and `us` microseconds after hal_micros() gave `start`. */
void hal_wait_since(uint16_t start, uint16_t us);
void hal_interrupts_off(void);
void hal_interrupts_on(void);

bool hal_uart_read(uint8_t *byte);
void hal_uart_write(uint8_t byte);
/* Overruns, noise and framing errors since reset. */
uint32_t hal_uart_errors(void);

/* Open-drain pins with outside pull-ups. */
void hal_pin_open_drain(uint8_t pin);
void hal_pin_drive_high(uint8_t pin);
void hal_pin_write(uint8_t pin, bool released);
bool hal_pin_read(uint8_t pin);

/* Two slots of SLOT_BYTES. A write goes to an erased half-word, or writes zero. */
const uint8_t *hal_slot(unsigned slot);
bool hal_slot_erase(unsigned slot);
bool hal_slot_write(unsigned slot, uint32_t offset, uint16_t value);

#define HAL_ADC_FULL_SCALE 4095u
void hal_adc_init(uint8_t channel);
bool hal_adc_sample(uint8_t channel, uint16_t *counts);

#define HAL_CAPTURE_TICK_HZ 8000000u
#define HAL_CAPTURE_PERIODS 8u /* of the signal, from one capture to the next */
typedef struct {
    uint32_t intervals, ticks, longest_ticks;
    bool overrun;
} hal_capture_t;
void hal_capture_start(uint8_t channel);
hal_capture_t hal_capture_stop(uint8_t channel);

#endif
