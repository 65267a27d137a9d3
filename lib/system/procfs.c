/* Parses the text of /proc and cgroup files. */
#include "system/procfs.h"

#include "base/text.h"

#include <string.h>

static const char *skip_words(const char *at, int count)
{
    while (count-- > 0) {
        at += strcspn(at, " \n");
        at += strspn(at, " ");
    }
    return at;
}

static int64_t number_at(const char *text, int words)
{
    const char *at = skip_words(text, words);
    return text_read_number(&at);
}

bool procfs_parse_stat(const char *text, struct process_stat *stat)
{
    /* The name may hold blanks and brackets of its own. */
    const char *open = strchr(text, '(');
    const char *close = strrchr(text, ')');
    if (!open || !close || close < open)
        return false;
    TEXT_SET(stat->name, "%.*s", (int)(close - open - 1), open + 1);
    stat->state = *(close + strspn(close, ") "));
    stat->parent_pid = number_at(close, 2);
    stat->group = number_at(close, 3);
    stat->session = number_at(close, 4);
    stat->terminal = number_at(close, 5);
    stat->start_ticks = number_at(close, 20);
    return KNOWN(stat->parent_pid);
}

void procfs_parse_meminfo(const char *text, struct host_evidence *host)
{
    host->total_bytes = text_keyed_number(text, "MemTotal:");
    host->available_bytes = text_keyed_number(text, "MemAvailable:");
    int64_t free_bytes = text_keyed_number(text, "MemFree:");
    if (!KNOWN(host->available_bytes) && KNOWN(free_bytes)) /* before Linux 3.14 */
        host->available_bytes = free_bytes + max_of(text_keyed_number(text, "Cached:"), 0);
    host->swap_total_bytes = text_keyed_number(text, "SwapTotal:");
    host->swap_free_bytes = text_keyed_number(text, "SwapFree:");
    host->commit_limit_bytes = text_keyed_number(text, "CommitLimit:");
    host->committed_bytes = text_keyed_number(text, "Committed_AS:");
}

void procfs_parse_status(const char *text, struct host_evidence *host)
{
    host->mapped_bytes = text_keyed_number(text, "VmSize:");
    host->resident_bytes = text_keyed_number(text, "VmRSS:");
    host->data_bytes = text_keyed_number(text, "VmData:");
    host->threads = text_keyed_number(text, "Threads:");
}

/* Whether the comma-separated list that starts here names the memory controller. */
static bool lists_memory(const char *list)
{
    for (;; list++) {
        size_t length = strcspn(list, ",: \n");
        if (length == strlen("memory") && text_starts_with(list, "memory"))
            return true;
        list += length;
        if (*list != ',')
            return false;
    }
}

bool procfs_parse_cgroup(const char *text, struct cgroup *cgroup)
{
    cgroup->version = 0;
    for (const char *line = text; line && cgroup->version != 1; line = text_next_line(line)) {
        const char *controllers = strchr(line, ':');
        const char *path = controllers ? strchr(controllers + 1, ':') : NULL;
        if (!path || (!text_starts_with(line, "0::") && !lists_memory(controllers + 1)))
            continue;
        cgroup->version = text_starts_with(line, "0::") ? 2 : 1;
        TEXT_SET(cgroup->path, "%.*s", (int)strcspn(path + 1, "\n"), path + 1);
    }
    return cgroup->version != 0;
}

bool procfs_parse_cgroup_mount(const char *line, struct cgroup *cgroup)
{
    const char *type = strstr(line, " - ");
    if (!type || !text_starts_with(type, cgroup->version == 2 ? " - cgroup2 " : " - cgroup ") ||
        (cgroup->version == 1 && !lists_memory(skip_words(type + 1, 3))))
        return false;
    /* A container mounts its own part of the tree, and may still see the whole path. */
    const char *root = skip_words(line, 3);
    size_t root_length = root[1] == ' ' ? 0 : strcspn(root, " ");
    const char *below = "";
    if (strncmp(cgroup->path, root, root_length) == 0 && strcmp(cgroup->path, "/") != 0 &&
        !text_starts_with(cgroup->path, "/.."))
        below = cgroup->path + root_length;
    const char *mount = skip_words(root, 1);
    cgroup->mount_length = strcspn(mount, " ");
    TEXT_SET(cgroup->folder, "%.*s%s", (int)cgroup->mount_length, mount, below);
    return true;
}

int64_t procfs_parse_cgroup_limit(const char *text)
{
    if (text_starts_with(text, "max"))
        return UNLIMITED;
    return min_of(text_read_number(&text), UNLIMITED);
}

int64_t procfs_parse_dmem(const char *text, const char *address)
{
    char region[64];
    TEXT_SET(region, "nvidia/%s/vidmem ", address);
    /* The driver writes the address's digits in either case. */
    const char *found = strcasestr(text, region);
    return found ? procfs_parse_cgroup_limit(found + strlen(region)) : UNKNOWN;
}

int64_t procfs_parse_cgroup_cache(const char *text, int version)
{
    int64_t active = text_keyed_number(text, version == 1 ? "total_active_file " : "active_file ");
    int64_t inactive =
        text_keyed_number(text, version == 1 ? "total_inactive_file " : "inactive_file ");
    return max_of(active, 0) + max_of(inactive, 0);
}
