/* How a process asks its `cuwhy run` to print the verdict on a hang: it makes an empty file among
 * the traces, which also reaches a runner on another host. Whichever of the two removes the file
 * has the word, so they never both speak. A runner that finds no hang writes in the file instead,
 * and is asked again later. */
#ifndef LIB_FORMAT_HANG_REQUEST_H
#define LIB_FORMAT_HANG_REQUEST_H

#include "base/text.h"

#include <inttypes.h>
#include <limits.h>

static inline void hang_request_path(char path[PATH_MAX], const char *folder, const char *run)
{
    path[0] = '\0';
    text_append(path, PATH_MAX, "%s/.hang-request-%016" PRIx64, folder, text_hash(1, run));
}

#endif
