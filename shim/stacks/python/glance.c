#include "stacks/python/glance.h"

#include "base/text.h"
#include "stacks/python/code.h"
#include "stacks/python/frames.h"

/* With the interpreter's own frames, which are about one in three. */
#define TRAIL_FRAMES (PYTHON_DEPTH * 3 / 2)
#define OBJECT_ALIGNMENT 8 /* the bits below may be tags */

/* The main thread's last glance. An operation makes several tensors and launches, and to check
 * their frames against these is quicker than to follow them, as no load waits for another. */
static struct trail {
    uint64_t hash;
    size_t depth;
    struct visit {
        uintptr_t frame; /* 0 after the outermost */
        uintptr_t instruction;
    } visits[TRAIL_FRAMES + 1];
    uintptr_t frames[TRAIL_FRAMES];
} trail;

/* The version that tells a frame's code from all other code, or 0 for a frame of the interpreter's
 * own, which comes and goes as a call is specialized. */
static inline uint32_t version_of(const char *frame, struct python_layout layout, bool is_exposed)
{
    if ((uint8_t)frame[layout.frame.owner] >= PYTHON_OWNER_INTERPRETER)
        return 0;
    uintptr_t code = python_frame_code(&layout, frame);
    /* Where code may go, its address must do. */
    return is_exposed && layout.longer_head
               ? (uint32_t)code | 1
               : (uint32_t)python_int((const char *)code, layout.code.version);
}

/* For code without a version: its first line, its name, and those parts of its file's where a
 * notebook and PyTorch put their numbers. Those of a short string begin in its head. */
static inline uint64_t fingerprint_of(const char *code, const struct python_layout *layout)
{
    const char *file = (const char *)python_word(code, layout->code.file);
    const char *name = (const char *)python_word(code, layout->code.name);
    uint64_t print =
        python_word(name, PYTHON_STRING_HASH) + python_int(code, layout->code.first_line);
    int32_t state = python_int(file, PYTHON_STRING_STATE);
    if (!(state & PYTHON_STRING_COMPACT))
        return print;
    size_t start = state & PYTHON_STRING_ASCII ? layout->string.ascii_data : layout->string.data;
    size_t end =
        start + python_word(file, PYTHON_OBJECT_LENGTH) * (state >> PYTHON_STRING_WIDTH_SHIFT & 7);
    print += python_word(file, start + 24 < end ? start + 16 : end - 8) * HASH_FACTOR;
    return hash_mix(print ^ python_word(file, end - 16), 0) + python_word(file, end - 8);
}

/* The constant arguments give each case a loop of its own, and the copy of the layout lets that
 * stay in registers. */
static ALWAYS_INLINE bool hash_frames(struct python_glance *glance, uintptr_t address,
                                      bool is_exposed, bool has_versions)
{
    const struct python_layout layout = *glance->reader.layout;
    size_t frame_bytes = max_of(layout.frame.owner + 1, layout.frame.instruction + sizeof(int32_t));
    uint64_t hash = 0;
    size_t depth = 0;
    while (address && depth < PYTHON_SEARCHED_DEPTH) {
        const char *frame = (const char *)address;
        if (is_exposed && (layout.frame.owner || depth == 0) &&
            !(frame = python_copy(&glance->reader, address, frame_bytes)))
            return false;
        uint64_t code = has_versions ? version_of(frame, layout, is_exposed)
                                     : python_word(frame, layout.frame.code);
        if (!has_versions || code) {
            if (depth < PYTHON_DEPTH)
                glance->own_frames[depth] = address;
            if (depth < PYTHON_DEPTH && is_exposed && !has_versions)
                glance->codes[depth] = code;
            /* No position stands for a frame this far out, and the user's line may be there. */
            if (depth++ >= PYTHON_DEPTH && !has_versions)
                code += fingerprint_of((const char *)code, &layout);
            hash = (hash + code) * HASH_FACTOR;
            hash =
                (hash << 32 | hash >> 32) ^ (uint32_t)python_int(frame, layout.frame.instruction);
        }
        address = python_word(frame, layout.frame.previous);
    }
    glance->hash = hash;
    glance->depth = depth;
    return depth > 0;
}

__attribute__((noinline)) static bool hash_any_frames(struct python_glance *glance,
                                                      uintptr_t innermost)
{
    bool has_versions = glance->reader.layout->code.version;
    glance->frames = glance->own_frames;
    return glance->reader.is_exposed || has_versions
               ? hash_frames(glance, innermost, glance->reader.is_exposed, has_versions)
               : hash_frames(glance, innermost, false, false);
}

/* It goes outwards and stops at the first change, so it reads only frames that are alive. */
static inline bool is_on_trail(const struct python_layout *layout, uintptr_t address)
{
    size_t instruction = layout->frame.instruction;
    size_t previous = layout->frame.previous;
    for (const struct visit *visit = trail.visits;; visit++) {
        uintptr_t frame = visit->frame;
        uintptr_t difference = address ^ frame;
        /* Or the compiler may use `address` for `frame`, and each load would wait for the last. */
        __asm__("" : "+r"(difference));
        if (__builtin_expect(difference != 0, 0))
            return false;
        if (!frame)
            return true;
        if (__builtin_expect(python_word((const char *)frame, instruction) != visit->instruction,
                             0))
            return false;
        address = python_word((const char *)frame, previous);
    }
}

/* An instruction's address also tells its code, so this touches the frames alone. It has no branch
 * but the loop's: between two calls, the processor forgets which frames were the interpreter's own.
 * False if the stack is too deep. */
static inline bool lay_trail(struct python_layout layout, uintptr_t address)
{
    uint64_t hash = 0;
    size_t depth = 0;
    struct visit *visit = trail.visits;
    while (address && visit < trail.visits + TRAIL_FRAMES) {
        const char *frame = (const char *)address;
        uintptr_t instruction = python_word(frame, layout.frame.instruction);
        *visit++ = (struct visit){address, instruction};
        hash = (hash + instruction) * HASH_FACTOR;
        trail.frames[depth] = address;
        depth += (uint8_t)frame[layout.frame.owner] < PYTHON_OWNER_INTERPRETER;
        address = python_word(frame, layout.frame.previous);
    }
    bool is_whole = !address && depth <= PYTHON_DEPTH;
    /* No frame has that address, so a stack that is too deep is never on the trail. */
    visit->frame = is_whole ? 0 : UINTPTR_MAX;
    trail.hash = hash;
    trail.depth = depth;
    return is_whole;
}

ALWAYS_INLINE bool python_glance(struct python_glance *glance)
{
    const struct python_interpreter *interpreter = python_known();
    struct python_reader *reader = &glance->reader;
    const char *state = interpreter ? python_reader_open(reader, interpreter) : NULL;
    if (__builtin_expect(!state, 0))
        return false;
    uintptr_t innermost = python_innermost_frame(reader, state);
    glance->has_versions = reader->layout->code.version && !python_code_may_go(reader);
    if (__builtin_expect(
            !reader->layout->frame.owner || reader->is_exposed ||
                !(is_on_trail(reader->layout, innermost) || lay_trail(*reader->layout, innermost)),
            0))
        return hash_any_frames(glance, innermost);
    glance->hash = trail.hash;
    glance->depth = trail.depth;
    glance->frames = trail.frames;
    return glance->depth > 0;
}

static ALWAYS_INLINE uint64_t mix_codes(const struct python_glance *glance,
                                        const struct python_positions *positions, bool has_versions)
{
    const struct python_layout layout = *glance->reader.layout;
    uint64_t identity = 0;
    for (size_t word = 0; word < COUNT_OF(positions->words); word++) {
        for (uint64_t bits = positions->words[word]; bits; bits &= bits - 1) {
            size_t position = 64 * word + (unsigned)__builtin_ctzll(bits);
            if (__builtin_expect(position >= glance->depth, 0))
                break;
            const char *code =
                (const char *)(!has_versions && glance->reader.is_exposed
                                   ? glance->codes[position]
                                   : python_frame_code(&layout,
                                                       (const char *)glance->frames[position]));
            identity = has_versions ? (identity + (uint32_t)python_int(code, layout.code.version)) *
                                          HASH_FACTOR
                                    : hash_mix(identity, fingerprint_of(code, &layout));
        }
    }
    return identity;
}

__attribute__((noinline)) static uint64_t mix_fingerprints(const struct python_glance *glance,
                                                           const struct python_positions *positions)
{
    return mix_codes(glance, positions, false);
}

ALWAYS_INLINE uint64_t python_glance_identity(const struct python_glance *glance,
                                              const struct python_positions *positions)
{
    if (__builtin_expect(!glance->reader.layout->code.version, 0))
        return mix_fingerprints(glance, positions);
    /* There the hash has the versions already, if they can be read at all. */
    return __builtin_expect(glance->reader.is_exposed, 0) ? 0 : mix_codes(glance, positions, true);
}

uint16_t python_glance_line(struct python_glance *glance, size_t position)
{
    struct python_frame frame;
    if (position >= glance->depth ||
        !python_read_frame(&glance->reader, glance->frames[position], position == 0, &frame) ||
        !frame.code)
        return PYTHON_LINE_UNREAD;
    return python_code_line(&glance->reader, frame.code, frame.offset, STACK_FOR_BLOCK);
}

ALWAYS_INLINE uint32_t python_glance_self(struct python_glance *glance, size_t position)
{
    if (position >= glance->depth)
        return 0;
    uintptr_t address = glance->frames[position] + glance->reader.layout->frame.locals;
    const char *variable = python_view(&glance->reader, address, sizeof(uintptr_t));
    return variable ? python_word(variable, 0) / OBJECT_ALIGNMENT : 0;
}
