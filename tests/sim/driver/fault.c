/* Device faults. One stops its context at once, and the host learns of it when it next waits. */
#undef _FORTIFY_SOURCE /* the real driver imports vfprintf, not __vfprintf_chk */
#include "driver.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    XID_PAGE_FAULT = 31,
    XID_STOPPED = 43,
};

void fault_raise(CUcontext context, CUresult status)
{
    context->fault = status;
    xids_raise(device_card(context->object.device),
               status == CUDA_ERROR_ILLEGAL_ADDRESS ? XID_PAGE_FAULT : XID_STOPPED);
}

__attribute__((format(printf, 1, 2))) static void print_piece(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
}

/* As the real driver does it: one call for each conversion, with the text that comes before it. */
static void *print_assertion(void *argument)
{
    const struct assertion *assertion = argument;
    for (unsigned thread = 0; thread < assertion->threads; thread++) {
        print_piece("%s", assertion->file);
        print_piece(":%u", assertion->line);
        print_piece(": %s", assertion->function);
        print_piece(": block: [%u", 0U);
        print_piece(",%u", 0U);
        print_piece(",%u", 0U);
        print_piece("], thread: [%u", thread);
        print_piece(",%u", 0U);
        print_piece(",%u", 0U);
        print_piece("] Assertion `%s", assertion->condition);
        print_piece("` failed.\n");
    }
    return NULL;
}

CUresult fault_reveal(CUcontext context)
{
    if (settings_get()->ecc_errors > 0)
        context->fault = CUDA_ERROR_ECC_UNCORRECTABLE;
    if (settings_get()->loss == LOST_AT_SYNCHRONIZATION)
        context->fault = CUDA_ERROR_UNKNOWN;
    pthread_t thread;
    if (context->fault == CUDA_ERROR_ASSERT && !context->poisoned &&
        host_start_thread(&thread, print_assertion, &context->assertion))
        pthread_join(thread, NULL);
    context->seen_ticket = queue_last_ticket();
    context->poisoned = context->fault != CUDA_SUCCESS;
    return context_check(context);
}
