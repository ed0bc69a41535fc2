/* A reading for people: on the display, and as a line for a serial terminal. */
#ifndef CALGEN_PRESENT_H
#define CALGEN_PRESENT_H

#include "app/measure.h"

void present_on_display(const reading_t *reading);
void present_as_line(const reading_t *reading);

#endif
