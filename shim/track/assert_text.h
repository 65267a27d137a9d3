/* The text of a kernel's assert, which the driver prints with vfprintf from a thread of its own.
 * Only the driver's import of that function is redirected, and all that it prints is passed on. */
#ifndef SHIM_TRACK_ASSERT_TEXT_H
#define SHIM_TRACK_ASSERT_TEXT_H

#include "format/evidence.h"

/* With each new context, without the shim's lock. */
void assert_text_listen(void);
/* The first assert since that, or since the last one was taken. */
bool assert_text_take(struct assert_evidence *assertion);

#endif
