/* The warning for a leak, in the same words live and in reports. Pure. */
#ifndef LIB_DIAGNOSIS_TEXT_LEAK_WARNING_H
#define LIB_DIAGNOSIS_TEXT_LEAK_WARNING_H

#include "format/records.h"

struct line leak_warning_text(const struct leak_record *leak);

#endif
