#include "app/commands.h"
#include "app/measure.h"
#include "app/present.h"
#include "core/calibration.h"
#include "drivers/lcd.h"

/* More than a frame, but not endless: a flooded line must not stop measurement. */
#define BYTES_A_TURN 512

static void publish(void)
{
    reading_t reading;

    measure_latest(&reading);
    if (USE_DISPLAY) {
        present_on_display(&reading);
    }
    if (commands_wants_lines()) {
        present_as_line(&reading);
    }
}

int main(void)
{
    hal_init();
    calibration_init();
    measure_init();
    publish();
    for (;;) {
        uint8_t byte;
        hal_feed_watchdog();
        for (int i = 0; i < BYTES_A_TURN && hal_uart_read(&byte); i++) {
            commands_receive(byte);
        }
        if (measure_poll()) {
            publish();
        }
        if (USE_DISPLAY) {
            lcd_poll();
        }
        hal_idle();
    }
}
