#include "diagnosis/text/leak_warning.h"

#include "base/text.h"

#include <inttypes.h>

struct line leak_warning_text(const struct leak_record *leak)
{
    struct line line;
    TEXT_SET(line.text, "%s keeps %s more at every step, %s so far; at this rate ",
             leak->site.where[0] ? leak->site.where : "a loop", BYTES(leak->step_bytes),
             BYTES(leak->kept_bytes));
    if (leak->limit_bytes > 0)
        TEXT_APPEND(line.text, "its pool of %s on ", BYTES(leak->limit_bytes));
    TEXT_APPEND(line.text, "GPU %" PRId64, leak->device);
    if (leak->pretended_bytes > 0)
        TEXT_APPEND(line.text, " (a pretended %s)", BYTES(leak->pretended_bytes));
    TEXT_APPEND(line.text, " is full in about %" PRId64 " step%s (%s)", leak->left_steps,
                PLURAL(leak->left_steps),
                leak->left_ns < SECOND_NS ? "under 1 s" : DURATION(leak->left_ns));
    text_clean(line.text);
    return line;
}
