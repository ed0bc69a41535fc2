#include "drivers/lcd.h"

#include <string.h>

#include "drivers/i2c.h"

enum { DATA = 0x01, ENABLE = 0x04, BACKLIGHT = 0x08, SET_ADDRESS = 0x80, SECOND_ROW = 0x40 };
#define POWER_UP_MS 60u
#define RETRY_MS 500u
/* A panel that lost power or a nibble cannot say so, so it is set up afresh this often. */
#define REFRESH_MS 10000u

static enum { ABSENT, FOUND, READY } state;
static uint8_t address;
static uint32_t since_ms;
static char wanted[LCD_ROWS * LCD_COLUMNS], shown[LCD_ROWS * LCD_COLUMNS];

/* The bus is so slow that the next transfer never comes within an ordinary command's 37 us. */
static bool put(uint8_t byte, uint8_t mode, bool both_nibbles)
{
    const uint8_t high = (uint8_t)((byte & 0xF0u) | mode | BACKLIGHT);
    const uint8_t low = (uint8_t)(byte << 4 | mode | BACKLIGHT);
    const uint8_t steps[] = {high, high | ENABLE, high, low | ENABLE, low};

    return i2c_write(address, steps, both_nibbles ? 5u : 3u);
}

static bool set_up(void)
{
    static const struct { uint8_t nibble; uint16_t wait_us; } wake[] = {{0x30, 5000}, {0x30, 300}, {0x30, 0}, {0x20, 0}};
    /* Four bits and two rows; on, with no cursor; move right; no shift is left over. */
    static const uint8_t commands[] = {0x28, 0x0C, 0x06, 0x02};
    bool ok = true;

    for (unsigned i = 0; ok && i < sizeof wake / sizeof wake[0]; i++) {
        ok = put(wake[i].nibble, 0, false);
        hal_wait_since(hal_micros(), wake[i].wait_us);
    }
    for (unsigned i = 0; ok && i < sizeof commands; i++) {
        ok = put(commands[i], 0, true);
    }
    hal_wait_since(hal_micros(), 4600); /* a slow panel's time to return home */
    memset(shown, 0, sizeof shown);
    return ok;
}

/* Rewrites the changed part of the first row that has one. */
static bool update(void)
{
    unsigned i = 0, end;
    bool ok;

    while (i < sizeof wanted && wanted[i] == shown[i]) {
        i++;
    }
    if (i == sizeof wanted) {
        return true;
    }
    for (end = (i / LCD_COLUMNS + 1u) * LCD_COLUMNS; wanted[end - 1u] == shown[end - 1u];) {
        end--;
    }
    ok = put((uint8_t)(SET_ADDRESS | i / LCD_COLUMNS * SECOND_ROW | i % LCD_COLUMNS), 0, true);
    for (; ok && i < end; i++) {
        shown[i] = wanted[i];
        ok = put((uint8_t)wanted[i], DATA, true);
    }
    return ok;
}

void lcd_show(const char text[LCD_ROWS * LCD_COLUMNS])
{
    memcpy(wanted, text, sizeof wanted);
    if (state == READY && !i2c_write(address, NULL, 0)) {
        state = ABSENT;
    }
}

void lcd_poll(void)
{
    const uint32_t elapsed = hal_millis() - since_ms;

    if (state == ABSENT && (elapsed >= RETRY_MS || address == 0)) {
        address = i2c_write(0x27, NULL, 0) ? 0x27 : 0x3F;
        state = i2c_write(address, NULL, 0) ? FOUND : ABSENT;
    } else if (state != ABSENT && elapsed >= (state == FOUND ? POWER_UP_MS : REFRESH_MS)) {
        state = set_up() ? READY : ABSENT;
    } else {
        if (state == READY && !update()) {
            state = ABSENT;
        }
        return;
    }
    since_ms = hal_millis();
}

bool lcd_present(void)
{
    return state == READY;
}
