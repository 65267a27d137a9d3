#include "stacks/python/layouts.h"

#include <string.h>

#define FINAL_RELEASE 0xf0

/* clang-format off */
static const struct python_layout layouts[] = {
    /*                          thread                    frame                   code                                    string       published             copies */
    { 7,  0, PYTHON_LNOTAB,    {176, 272, 24, false, 0}, {24, 32, 104,  0, 360}, {144,  96, 104, 36, 112,   0,   0,   0}, {48, 72, 0}, {0},                  {0}},
    { 8,  0, PYTHON_LNOTAB,    {176, 256, 24, false, 0}, {24, 32, 104,  0, 360}, {176, 104, 112, 40, 120,   0,   0,   0}, {48, 72, 0}, {0},                  {0}},
    { 9,  0, PYTHON_LNOTAB,    {176, 256, 24, false, 0}, {24, 32, 104,  0, 360}, {176, 104, 112, 40, 120,   0,   0,   0}, {48, 72, 0}, {0},                  {0}},
    {10,  0, PYTHON_RANGES,    {176, 256, 24, false, 0}, {24, 32,  96,  0, 352}, {176, 104, 112, 40, 120,   0,   0,   0}, {48, 72, 0}, {0},                  {0}},
    {11,  0, PYTHON_LOCATIONS, {152, 240, 56, true,  8}, {48, 32,  56, 69,  72}, {184, 112, 120, 72, 136, 184, 168,   0}, {48, 72, 0}, {0},                  {0}},
    {12,  0, PYTHON_LOCATIONS, {136, 224, 56, true,  0}, { 8,  0,  56, 70,  72}, {192, 112, 120, 68, 136, 192, 176,  92}, {40, 56, 0}, {0},                  {0}},
    {13,  0, PYTHON_LOCATIONS, {152, 224, 72, false, 0}, { 8,  0,  56, 70,  72}, {200, 112, 120, 68, 136, 200, 184,  92}, {40, 56, 0}, {184, 192, 232, 280}, {0}},
    {13, 16, PYTHON_LOCATIONS, {152, 224, 72, false, 0}, { 8,  0,  56, 70,  72}, {216, 128, 136, 84, 152, 216, 200, 108}, {56, 72, 0}, {184, 192, 232, 280}, {0}},
    {14,  0, PYTHON_LOCATIONS, {152, 224, 72, false, 0}, { 8,  0,  56, 74,  80}, {208, 112, 120, 68, 136, 208, 192,  92}, {40, 56, 0}, {208, 216, 256, 320}, {0}},
    {14, 16, PYTHON_LOCATIONS, {152, 224, 72, false, 0}, { 8,  0,  56, 78,  80}, {232, 128, 136, 84, 152, 232, 208, 108}, {56, 72, 6}, {208, 216, 256, 320}, {224, 72}},
    {15,  0, PYTHON_LOCATIONS, {176, 248, 72, false, 0}, { 8,  0,  56, 74,  80}, {208, 112, 120, 68, 136, 208, 192,  92}, {40, 56, 0}, {208, 240, 320, 384}, {0}},
};
/* clang-format on */

const struct python_layout *python_layout_of(uint64_t version, bool is_free_threaded)
{
    if (version >> 24 != 3 || (version & 0xff) != FINAL_RELEASE)
        return NULL;
    for (size_t i = 0; i < sizeof(layouts) / sizeof(layouts[0]); i++) {
        if (layouts[i].minor == (version >> 16 & 0xff) &&
            (layouts[i].longer_head > 0) == is_free_threaded)
            return &layouts[i];
    }
    return NULL;
}

bool python_layout_is_confirmed(const struct python_layout *layout, const void *runtime)
{
    if (!layout->published.thread)
        return true;
    const uint64_t *words = runtime;
    const uint64_t *frame = words + layout->published.frame / 8;
    const uint64_t *code = words + layout->published.code / 8;
    bool is_free_threaded = words[2];
    return memcmp(runtime, "xdebugpy", 8) == 0 && is_free_threaded == (layout->longer_head > 0) &&
           words[layout->published.thread / 8] == layout->thread.frame &&
           words[layout->published.pthread / 8] == layout->thread.pthread &&
           frame[0] == layout->frame.previous && frame[1] == layout->frame.code &&
           frame[2] == layout->frame.instruction && frame[4] == layout->frame.owner &&
           code[0] == layout->code.file && code[1] == layout->code.name &&
           code[3] == layout->code.lines && code[4] == layout->code.first_line &&
           code[8] == layout->code.instructions &&
           (!layout->copies.list ||
            (code[9] == layout->copies.list && frame[6] == layout->copies.index));
}

void python_layout_find_threads(const struct python_layout *layout, const void *runtime,
                                size_t *main_interpreter, size_t *first_thread)
{
    /* From 3.7 to 3.12. Later versions move them within a release, and publish them. */
    static const uint8_t offsets[][2] = {{32, 8}, {40, 8}, {40, 8}, {40, 8}, {48, 16}, {48, 72}};
    const uint64_t *words = runtime;
    *main_interpreter = layout->published.thread ? words[5] + 8 : offsets[layout->minor - 7][0];
    *first_thread = layout->published.thread ? words[9] : offsets[layout->minor - 7][1];
}
