/* cuwhy's own message of a fault, as lib/diagnosis/rules/fault.c words it. */
#include "logs/programs/program.h"

/* It may have said "most likely", so only a status can show the cause. */
#define LAUNCH(text) \
    NAMES(text " ~~~~~~~[earlier-error]", EARLIER_ERROR, LIKELY, .names_launch = true)

static const struct message messages[] = {
    LAUNCH("in a kernel launched at"),
    LAUNCH("from a launch at"),
};

const struct program program_cuwhy = {
    MESSAGES(messages),
};
