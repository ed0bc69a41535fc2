/* Answers the host. */
#ifndef CALGEN_COMMANDS_H
#define CALGEN_COMMANDS_H

#include "hal.h"

void commands_receive(uint8_t byte);
/* From when someone presses Enter in a terminal until the next good frame. */
bool commands_wants_lines(void);

#endif
