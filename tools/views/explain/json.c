/* What `explain` found, as JSON. The schema is public: keys are added, never changed.
 * docs/explain.md lists them. */
#include "util/json.h"
#include "util/common.h"
#include "views/explain/show.h"

static json_t *failure_json(const struct log_failure *failure)
{
    static const char *const kinds[] = {
        [WEIGHT_FAILURE] = "failed",    [WEIGHT_FALLBACK] = "survivable",
        [WEIGHT_WARNING] = "warning",   [WEIGHT_REFUSAL] = "handled",
        [WEIGHT_MENTION] = "mentioned", [WEIGHT_SURVIVED] = "handled",
    };
    if (!failure)
        return json_null();
    return JSON_OBJECT("line", json_known(failure->line), "call", json_text(failure->call),
                       "status", json_text(failure->status), "text", json_text(failure->text),
                       "count", json_known(failure->count), "outcome",
                       json_text(kinds[failure->weight]));
}

static json_t *later_json(const struct figures *figures)
{
    json_t *list = need(json_array());
    for (size_t i = 0; i < figures->log->failure_count; i++) {
        if (show_is_later(figures, &figures->log->failures[i]))
            json_array_append_new(list, failure_json(&figures->log->failures[i]));
    }
    return list;
}

static json_t *launch_json(const struct log_launch *launch)
{
    if (!launch->line)
        return json_null();
    return JSON_OBJECT("line", json_known(launch->line), "site", json_text(launch->site), "kernel",
                       json_text(launch->kernel));
}

static json_t *holders_json(const struct figures *figures)
{
    const struct log_holders *holders = figures->card ? &figures->card->holders : NULL;
    if (figures->failure && figures->failure->holders.count > 0)
        holders = &figures->failure->holders;
    json_t *list = need(json_array());
    for (size_t i = 0; holders && i < holders->count; i++) {
        const struct log_holder *holder = &holders->largest[i];
        json_array_append_new(list, JSON_OBJECT("pid", json_known(holder->pid), "name",
                                                json_text(holder->name), "bytes",
                                                json_known(holder->bytes), "graphics",
                                                json_boolean(holder->graphics)));
    }
    return list;
}

static json_t *figures_json(const struct figures *figures)
{
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {
        {"gpu", figures->gpu},
        {"total_bytes", figures->total_bytes},
        {"start_free_bytes", figures->start_free_bytes},
        {"free_bytes", figures->free_bytes},
        {"requested_bytes", figures->request_bytes},
        {"pool_bytes", figures->pool_bytes},
        {"own_bytes", figures->own_bytes},
        {"allocated_bytes", figures->allocated_bytes},
        {"cached_bytes", figures->cached_bytes},
        {"limit_bytes", figures->cap_bytes},
        {"used_bytes", figures->card ? figures->card->used_bytes : UNKNOWN},
    };
    json_t *object = need(json_object());
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        json_object_set_new(object, numbers[i].key, json_known(numbers[i].value));
    double fraction = (double)figures->fraction / FRACTION_ONE;
    json_object_set_new(object, "fraction", fraction > 0 ? json_real(fraction) : json_null());
    json_object_set_new(object, "gpu_assumed", json_boolean(figures->gpu_assumed));
    json_object_set_new(object, "holders", holders_json(figures));
    return object;
}

static json_t *candidates_json(const struct candidates *candidates)
{
    json_t *list = need(json_array());
    for (size_t i = 0; i < candidates->count; i++) {
        const struct candidate *candidate = &candidates->list[i];
        json_array_append_new(
            list, JSON_OBJECT("cause", json_text(cause_id(candidate->cause)), "why",
                              json_text(candidate_reason(candidate).text), "certainty",
                              json_text(weigh_certainty(candidate->score)), "settle",
                              json_text(candidate->settle), "fix", json_text(candidate->fix)));
    }
    return list;
}

static json_t *ruled_out_json(const struct candidates *candidates)
{
    json_t *list = need(json_array());
    for (size_t i = 0; i < candidates->ruled_out_count; i++)
        json_array_append_new(list,
                              JSON_OBJECT("cause", json_text(cause_id(candidates->ruled_out[i])),
                                          "why", json_text(candidates->ruled_out_why)));
    return list;
}

static json_t *ending_json(const struct candidates *candidates)
{
    const struct log_ending *ending = &candidates->figures->log->ending;
    json_t *list = need(json_array());
    for (size_t i = 0; show_has_ending(candidates) && i < ending->count; i++)
        json_array_append_new(list, JSON_OBJECT("line", json_known(ending->quotes[i].line), "text",
                                                json_text(ending->quotes[i].text)));
    return list;
}

static json_t *path_json(const struct show_file *file)
{
    return file->path ? json_text(file->path) : json_null();
}

static json_t *files_json(const struct show_files *files)
{
    json_t *list = need(json_array());
    for (const struct show_file *file = files->list;
         files->count > 1 && file < files->list + files->count; file++)
        json_array_append_new(list,
                              JSON_OBJECT("file", path_json(file), "cause", json_text(file->cause),
                                          "failed", json_boolean(file->failed), "chosen",
                                          json_boolean(file == files->list + files->chosen)));
    return list;
}

void show_json(const struct candidates *candidates, const struct show_files *files)
{
    const struct figures *figures = candidates->figures;
    json_print(
        JSON_OBJECT("schema", json_integer(JSON_SCHEMA), "candidates", candidates_json(candidates),
                    "decided", json_boolean(show_is_decided(candidates)), "ruled_out",
                    ruled_out_json(candidates), "failure", failure_json(figures->failure), "later",
                    later_json(figures), "framework", json_text(figures->framework->id), "system",
                    json_text(figures->windows ? "windows" : ""), "figures", figures_json(figures),
                    "survived", failure_json(figures->survived), "ending", ending_json(candidates),
                    "files", files_json(files), "launch", launch_json(&figures->log->launch)));
}
