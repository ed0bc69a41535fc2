#include "core/frame.h"

#include <string.h>

#include "core/crc32.h"
#include "hal.h"

static uint32_t sent_crc;

static frame_event_t close_frame(frame_reader_t *reader)
{
    uint32_t crc;

    reader->open = false;
    if (reader->escaped || reader->length < FRAME_HEADER_BYTES + FRAME_CRC_BYTES) {
        return FRAME_DAMAGED;
    }
    reader->length = (uint16_t)(reader->length - FRAME_CRC_BYTES);
    memcpy(&crc, &reader->data[reader->length], sizeof crc);
    return crc == crc32_update(0, reader->data, reader->length) ? FRAME_WHOLE : FRAME_DAMAGED;
}

frame_event_t frame_read(frame_reader_t *reader, uint8_t byte)
{
    if (byte == FRAME_START) {
        reader->open = true;
        reader->escaped = false;
        reader->length = 0;
    } else if (!reader->open) {
        return FRAME_OUTSIDE;
    } else if (byte == FRAME_END) {
        return close_frame(reader);
    } else if (byte == FRAME_ESCAPE) {
        reader->escaped = true;
    } else if (reader->length == sizeof reader->data) {
        reader->open = false;
        return FRAME_DAMAGED;
    } else {
        reader->data[reader->length++] = reader->escaped ? (uint8_t)(byte ^ FRAME_FLIP) : byte;
        reader->escaped = false;
    }
    return FRAME_PENDING;
}

/* Each delimiter goes twice, so that one damaged byte costs a retry but no time-out. */
static void put_delimiter(uint8_t byte)
{
    hal_uart_write(byte);
    hal_uart_write(byte);
}

void frame_begin(void)
{
    sent_crc = 0;
    put_delimiter(FRAME_START);
}

void frame_put(const void *data, size_t length)
{
    const uint8_t *bytes = data;

    sent_crc = crc32_update(sent_crc, data, length);
    for (size_t i = 0; i < length; i++) {
        const bool special = bytes[i] >= FRAME_START && bytes[i] <= FRAME_ESCAPE;
        if (special) {
            hal_uart_write(FRAME_ESCAPE);
        }
        hal_uart_write(special ? (uint8_t)(bytes[i] ^ FRAME_FLIP) : bytes[i]);
    }
}

void frame_end(void)
{
    const uint32_t crc = sent_crc;

    frame_put(&crc, sizeof crc);
    put_delimiter(FRAME_END);
}
