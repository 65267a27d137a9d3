/* The kernel module's messages. An Xid's number says whether the GPU or a program is at fault. */
#include "logs/programs/program.h"

/* A row for each kind of cuda/xids.h. */
#define ROW_OF_PROGRAM(text, ...) NAMES(text, EARLIER_ERROR, FAVOURED + 9, __VA_ARGS__)
#define ROW_OF_WARNING(text, ...) WARNS(text, HARDWARE_FAULT, FAVOURED, __VA_ARGS__)
#define ROW_OF_SUSPECT(text, ...) NAMES(text, HARDWARE_FAULT, FAVOURED + 9, __VA_ARGS__)
#define ROW_OF_PARTIAL(text, ...) \
    NAMES(text, HARDWARE_FAULT, LIKELY, .overrides = true, __VA_ARGS__)
#define ROW_OF_DAMAGE(text, ...) NAMES(text, HARDWARE_FAULT, SHOWN, .overrides = true, __VA_ARGS__)
#define ROW_OF_FATAL ROW_OF_DAMAGE

static const struct message messages[] = {
#define XID(number, kind, words) \
    ROW_OF_##kind("NVRM: Xid (~): " #number ",", .why = "reports " words),
#include "cuda/xids.def"
#undef XID
    ROW_OF_FATAL("GPU has fallen off the bus"),
    ROW_OF_FATAL("NVRM: GPU ~fallen off the bus"),
    ROW_OF_FATAL("NVRM: fallen off the bus"),
    NAMES("fallen off the bus", HARDWARE_FAULT, FAVOURED), /* so do disks and network cards */
    NAMES("RmInitAdapter failed", HARDWARE_FAULT, FAVOURED,
          .why = "says that the driver could not start the GPU: a fault of the card, its power, "
                 "its firmware or its passthrough"),
    NAMES("NVRM: API mismatch", DRIVER_MISMATCH, SHOWN, .clue = CLUE_DRIVER_MISMATCH),
    NAMES("Unable to determine the device handle for GPU~: Unknown Error", HARDWARE_FAULT, LIKELY),
    NAMES("GPU requires reset", HARDWARE_FAULT, LIKELY),
    NAMES("fabric manager NVIDIA GPU driver interface version ~ match", FABRIC_MANAGER, SHOWN),
    NAMES("Failed to start NVIDIA fabric manager", FABRIC_MANAGER, LIKELY),
    NAMES("NVRM: Xid (~): {number}, ~ Fatal XC", HARDWARE_FAULT, LIKELY, .overrides = true),
    NAMES("NVRM: Xid (", UNDETERMINED, REMOTE, .is_echo = true,
          .fix = "Look its number up in NVIDIA's catalogue of Xid errors"),
};

const struct program program_xid = {
    MESSAGES(messages),
};
