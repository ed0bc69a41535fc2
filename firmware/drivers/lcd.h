/* A 16x2 HD44780 behind a PCF8574. It may be missing, stuck, or plugged in later. */
#ifndef CALGEN_LCD_H
#define CALGEN_LCD_H

#include "hal.h"

#define LCD_ROWS 2u
#define LCD_COLUMNS 16u

/* Takes effect over the next calls of lcd_poll(). */
void lcd_show(const char text[LCD_ROWS * LCD_COLUMNS]);
/* Does at most about 12 ms of work. */
void lcd_poll(void);
bool lcd_present(void);

#endif
