/* The calling thread's Python stack. This takes neither the GIL nor any memory, and is called
 * without the shim's lock. */
#ifndef SHIM_STACKS_PYTHON_FRAMES_H
#define SHIM_STACKS_PYTHON_FRAMES_H

#include "stacks/python/memory.h"
#include "stacks/stacks.h"

/* Fills in the Python half of a stack whose native half was just taken, and with that its place. */
void python_capture(struct stack *stack);

/* Past PYTHON_DEPTH, this many frames are searched for the user's own line. */
#define PYTHON_SEARCHED_DEPTH 2048

struct python_frame {
    uintptr_t previous;
    uintptr_t code; /* 0 for a frame that a traceback leaves out */
    int64_t offset;
};

static inline uintptr_t python_innermost_frame(struct python_reader *reader, const char *state)
{
    const struct python_layout *layout = reader->layout;
    uintptr_t frame = python_word(state, layout->thread.frame);
    if (!frame || !layout->thread.has_cframe)
        return frame;
    const char *link = python_view(reader, frame + layout->thread.cframe_frame, sizeof(frame));
    return link ? python_word(link, 0) : 0;
}

bool python_read_frame(struct python_reader *reader, uintptr_t address, bool is_innermost,
                       struct python_frame *into);

#endif
