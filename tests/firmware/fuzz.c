/* fuzz RECORD.bin COUNT: seeded random and mutated inputs for the frame and record parsers. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app/commands.h"
#include "core/calibration.h"
#include "core/crc32.h"
#include "core/decimal.h"
#include "core/frame.h"
#include "ports/host/host.h"

static uint64_t state = 1;
static record_t good;

static uint32_t draw(void)
{
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(state >> 32);
}

static void install(unsigned slot, const record_t *record)
{
    const uint16_t mark = RECORD_COMMITTED;

    hal_slot_erase(slot);
    memcpy(host_slots[slot], &mark, sizeof mark);
    memcpy(host_slots[slot] + RECORD_OFFSET, record, sizeof *record);
}

/* Whether the board answered as it does to a request that passed its CRC. */
static bool offer(const uint8_t *bytes, size_t length)
{
    bool answered = false;

    host_sent_length = 0;
    for (size_t i = 0; i < length; i++) {
        commands_receive(bytes[i]);
    }
    for (size_t i = 2; i < host_sent_length; i++) {
        const bool is_message = host_sent[i - 2] == FRAME_START && host_sent[i - 1] == PROTOCOL_VERSION;
        answered |= is_message && host_sent[i] != (MESSAGE_DAMAGED | REPLY_FLAG);
    }
    return answered;
}

static unsigned long fuzz_frames(unsigned long count)
{
    unsigned long answered = 0;

    while (count--) {
        uint8_t payload[300] = {PROTOCOL_VERSION, (uint8_t)(1 + draw() % 10)}, wire[700];
        const size_t length = FRAME_HEADER_BYTES + (draw() % 8 ? draw() % 4 * 4 : draw() % 290);
        size_t size;

        for (size_t i = 2; i < length; i++) {
            payload[i] = (uint8_t)(draw() % 3 ? draw() : 0);
        }
        host_sent_length = 0;
        frame_begin();
        frame_put(payload, length);
        frame_end();
        memcpy(wire, host_sent, size = host_sent_length);
        switch (draw() % 3) {
        case 0:
            assert(offer(wire, size) == (length <= FRAME_HEADER_BYTES + FRAME_BODY_MAX));
            answered++;
            break;
        case 1: {
            uint8_t *victim = &wire[2 + draw() % (size - 4)];
            *victim ^= (uint8_t)(1 + draw() % 255);
            assert(!offer(wire, size));
            break;
        }
        default:
            for (size_t i = 0; i < size; i++) {
                wire[i] = (uint8_t)(draw() % 16 ? draw() : FRAME_START + draw() % 3);
            }
            assert(!offer(wire, size));
        }
        /* No request short of a whole, valid update may disturb the record in use. */
        assert(calibration_state() == CALIBRATION_RECORD && record_in_use()->crc == good.crc);
    }
    return answered;
}

static unsigned long fuzz_records(unsigned long count)
{
    unsigned long accepted = 0;

    while (count--) {
        record_t record = good;
        const bool resealed = draw() & 1;
        int32_t in[INPUT_COUNT], out[OUTPUT_COUNT];
        char text[DECIMAL_TEXT_BYTES];

        for (uint32_t n = draw() % 64 ? 1 + draw() % 4 : sizeof record; n > 0; n--) {
            ((uint8_t *)&record)[draw() % sizeof record] = (uint8_t)draw();
        }
        if (resealed) {
            record.crc = crc32_update(0, &record, sizeof record - sizeof record.crc);
        }
        hal_slot_erase(count & 1);
        install(~count & 1, &record);
        calibration_init();
        if (calibration_coefficients()) {
            assert(resealed || memcmp(&record, &good, sizeof good) == 0);
            for (unsigned i = 0; i < INPUT_COUNT; i++) {
                in[i] = (int32_t)draw() >> draw() % 32;
            }
            calibration_apply(in, out);
            assert(decimal_format(text, out[0], draw() >> 1, 24, draw() % 25) == strlen(text));
            accepted++;
        }
    }
    return accepted;
}

int main(int argc, char **argv)
{
    FILE *file = argc == 3 ? fopen(argv[1], "rb") : NULL;
    unsigned long count, answered;

    assert(file && fread(&good, sizeof good, 1, file) == 1);
    fclose(file);
    count = strtoul(argv[2], NULL, 10);
    hal_init();
    install(0, &good);
    calibration_init();
    answered = fuzz_frames(count);
    printf("%lu %lu\n", answered, fuzz_records(count));
    return 0;
}
