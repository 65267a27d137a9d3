/* The list of frameworks, and look-ups in it. */
#include "cuda/frameworks/framework.h"

#include "cuda/marks.h"

#include <string.h>

const struct framework *const all_frameworks[] = {
#define FRAMEWORK(name) &framework_##name,
#include "cuda/frameworks/frameworks.def"
#undef FRAMEWORK
    NULL,
};

static const struct framework none;

const struct framework *framework_of_owner(int64_t owner)
{
    if (owner == CUWHY_OWNER_PROGRAM)
        return &none;
    EACH_FRAMEWORK (framework) {
        if (framework->owner == owner)
            return framework;
    }
    return &none;
}

const struct framework *framework_of_id(const char *id)
{
    EACH_FRAMEWORK (framework) {
        if (strcmp(framework->id, id) == 0)
            return framework;
    }
    return &none;
}

bool framework_has_support_library(const char *path)
{
    EACH_FRAMEWORK (framework) {
        if (path_has_mark(path, framework->support_library_marks))
            return true;
    }
    return false;
}

bool framework_has_header(const char *path)
{
    EACH_FRAMEWORK (framework) {
        if (framework->header_folder[0] && strstr(path, framework->header_folder))
            return true;
    }
    return false;
}

bool framework_has_backward_node(const char *function)
{
    EACH_FRAMEWORK (framework) {
        if (framework->backward_prefix[0] &&
            text_starts_with(function, framework->backward_prefix) &&
            text_ends_with(function, framework->backward_suffix))
            return true;
    }
    return false;
}

bool framework_is_loaded(const struct framework *framework, const struct evidence *evidence)
{
    int64_t loaded = evidence->software.frameworks;
    return framework->owner != CUWHY_OWNER_PROGRAM && KNOWN(loaded) &&
           (loaded >> framework->owner & 1);
}

struct advice framework_advice(const struct framework *framework, enum advice_topic topic,
                               const struct situation *situation)
{
    struct advice advice = {""};
    if (framework->advise)
        framework->advise(topic, situation, &advice);
    return advice;
}

struct advice framework_advice_of_loaded(const struct evidence *evidence, enum advice_topic topic,
                                         struct situation situation)
{
    struct advice advice = {""};
    situation.variables = variables_of(evidence);
    EACH_FRAMEWORK (framework) {
        if (!advice.text[0] && framework_is_loaded(framework, evidence))
            advice = framework_advice(framework, topic, &situation);
    }
    return advice;
}

bool framework_lacks_pool(const struct framework *framework, struct variables variables)
{
    return framework->lacks_pool && framework->lacks_pool(variables);
}

bool framework_pool_grows(const struct framework *framework, struct variables variables)
{
    return (framework->pool_grows && framework->pool_grows(variables)) ||
           framework_lacks_pool(framework, variables);
}

int64_t framework_pool_limit_bytes(const struct framework *framework, int64_t told_bytes,
                                   struct variables variables, int64_t total_bytes)
{
    int64_t bytes = told_bytes <= 0 && framework->pool_limit_bytes
                        ? framework->pool_limit_bytes(variables, total_bytes)
                        : told_bytes;
    return bytes > 0 ? bytes : UNLIMITED;
}

enum activity framework_activity(const struct framework *framework, const char *file,
                                 const char *function)
{
    for (const struct activity_mark *mark = framework->activity_marks; mark && mark->activity;
         mark++) {
        if (strstr(file, mark->path) &&
            (!mark->function[0] || strcmp(function, mark->function) == 0))
            return mark->activity;
    }
    return ACTIVITY_OTHER;
}
