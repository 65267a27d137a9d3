/* Asserts in kernels: the line that the driver prints for one, and what the common ones mean. Pure.
 */
#ifndef LIB_CUDA_ASSERTS_H
#define LIB_CUDA_ASSERTS_H

#include "format/evidence.h"

struct common_assert {
    char condition[48]; /* a part of it */
    char kernel[24];    /* a part of the name of the kernels that are known for it */
    const char *words;
    const char *fix;
};

/* For any text that holds the condition, or NULL. */
const struct common_assert *asserts_find(const char *text);
/* "FILE:LINE: FUNCTION: block: [0,0,0], thread: [0,0,0] Assertion `CONDITION` failed." */
bool asserts_parse(const char *line, struct assert_evidence *assertion);

#endif
