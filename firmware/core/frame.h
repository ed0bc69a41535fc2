/* Frames on the serial line: START, escaped bytes ending in their CRC-32, END. */
#ifndef CALGEN_FRAME_H
#define CALGEN_FRAME_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "wire.h"

#define FRAME_HEADER_BYTES 4u /* version, message, sequence number */
#define FRAME_CRC_BYTES 4u

typedef enum { FRAME_PENDING, FRAME_OUTSIDE, FRAME_WHOLE, FRAME_DAMAGED } frame_event_t;

typedef struct {
    uint8_t data[FRAME_HEADER_BYTES + FRAME_BODY_MAX + FRAME_CRC_BYTES];
    uint16_t length;
    bool open, escaped;
} frame_reader_t;

/* After FRAME_WHOLE, `data` holds the header and the body, and `length` is theirs. */
frame_event_t frame_read(frame_reader_t *reader, uint8_t byte);

void frame_begin(void);
void frame_put(const void *data, size_t length);
void frame_end(void);

#endif
