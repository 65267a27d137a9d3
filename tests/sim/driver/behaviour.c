/* What a program's kernel does. PTX is read, not run, so a comment in the kernel's body says it
 * (behaviour_read() has them). A kernel without one does nothing. */
#include "driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct launch {
    struct work work;
    struct behaviour behaviour;
    unsigned *pointer;
};

/* The rest of the line after `mark`, or NULL. */
static const char *after(const char *body, const char *mark)
{
    const char *found = strstr(body, mark);
    return found ? found + strlen(mark) : NULL;
}

void behaviour_read(struct behaviour *behaviour, const char *body)
{
    /* That of tests/scenarios/assert_kernel.h. */
    struct assertion *assertion = &behaviour->assertion;
    *assertion = (struct assertion){"check.cu", "check", "index < 8", .line = 1};
    const char *text = after(body, "// asserts ");
    char line[12] = "1";
    if (text && sscanf(text, "%255[^|]|%11[0-9]|%511[^|]|%255[^\n]", assertion->file, line,
                       assertion->function, assertion->condition) != 4)
        abort();
    assertion->line = (unsigned)strtoul(line, NULL, 10);
    if (text || strstr(body, "__assertfail"))
        behaviour->action = ACTION_ASSERT;
    else if (strstr(body, "// increments its pointer"))
        behaviour->action = ACTION_INCREMENT;
    else if (strstr(body, "// faults"))
        behaviour->action = ACTION_FAULT;
    else if (strstr(body, "// spins until its flag is set"))
        behaviour->action = ACTION_AWAIT_FLAG;
    else if (strstr(body, "// spins for ever") ||
             ((text = after(body, "// spins until there is ")) &&
              sscanf(text, "%511[^\n]", behaviour->path) == 1))
        behaviour->action = ACTION_AWAIT_FILE;
}

static void run(const struct work *work)
{
    const struct launch *launch = (const struct launch *)work;
    CUcontext context = queue_running_context();
    if (launch->behaviour.action == ACTION_ASSERT) {
        context->assertion = launch->behaviour.assertion;
        fault_raise(context, (CUresult)settings_get()->fault_status);
    } else if (launch->pointer) {
        ++*launch->pointer;
    } else {
        fault_raise(context, CUDA_ERROR_ILLEGAL_ADDRESS);
    }
}

static bool has_stopped_spinning(const struct work *work)
{
    const struct launch *launch = (const struct launch *)work;
    if (launch->behaviour.action == ACTION_AWAIT_FILE)
        return access(launch->behaviour.path, F_OK) == 0;
    return launch->pointer && __atomic_load_n(launch->pointer, __ATOMIC_ACQUIRE);
}

CUresult behaviour_submit(const struct behaviour *behaviour, CUstream stream, size_t threads,
                          void **params)
{
    enum action action = behaviour->action;
    if (action == ACTION_NONE)
        return stream_submit(stream, &(struct work){.size = sizeof(struct work)});
    struct launch launch = {{.size = sizeof launch}, *behaviour, NULL};
    launch.behaviour.assertion.threads = (unsigned)threads;
    if (action == ACTION_INCREMENT || action == ACTION_AWAIT_FLAG) {
        REQUIRE(params, INVALID_VALUE);
        launch.work.buffers[0] = launch.pointer = *(unsigned **)params[0];
    }
    if (action == ACTION_AWAIT_FLAG || action == ACTION_AWAIT_FILE)
        launch.work.is_ready = has_stopped_spinning;
    else
        launch.work.run = run;
    return stream_submit(stream, &launch.work);
}
