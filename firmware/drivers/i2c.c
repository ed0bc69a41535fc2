#include "drivers/i2c.h"

#define SCL BOARD_PIN_SCL
#define SDA BOARD_PIN_SDA
#define HALF_PERIOD_US 6u

static void set(uint8_t pin, bool released)
{
    hal_pin_write(pin, released);
    hal_wait_since(hal_micros(), HALF_PERIOD_US);
}

/* Returns the data line as it stood while the clock was high. */
static bool clock_bit(bool bit)
{
    set(SDA, bit);
    set(SCL, true);
    bit = hal_pin_read(SDA);
    hal_pin_write(SCL, false);
    return bit;
}

static bool send(uint8_t byte)
{
    for (unsigned mask = 0x80; mask != 0; mask >>= 1) {
        const bool bit = (byte & mask) != 0;
        if (clock_bit(bit) != bit) {
            return false;
        }
    }
    return !clock_bit(true);
}

bool i2c_write(uint8_t address, const uint8_t *data, unsigned length)
{
    bool acknowledged;

    hal_pin_open_drain(SCL);
    hal_pin_open_drain(SDA);
    /* A device that was cut off in mid-byte lets go within nine clocks. */
    for (int i = 0; i < 9 && !hal_pin_read(SDA); i++) {
        set(SCL, false);
        set(SCL, true);
    }
    if (!hal_pin_read(SDA) || !hal_pin_read(SCL)) {
        return false;
    }
    set(SDA, false);
    hal_pin_write(SCL, false);
    acknowledged = send((uint8_t)(address << 1));
    while (acknowledged && length--) {
        acknowledged = send(*data++);
    }
    set(SDA, false);
    set(SCL, true);
    set(SDA, true);
    return acknowledged;
}
