/* Parsers for /proc and cgroup files. They take text, and are pure. */
#ifndef LIB_SYSTEM_PROCFS_H
#define LIB_SYSTEM_PROCFS_H

#include "format/evidence.h"

#include <stddef.h>

struct process_stat {
    char name[32];
    char state; /* as ps shows it */
    int64_t parent_pid;
    int64_t group;
    int64_t session;
    int64_t terminal;
    int64_t start_ticks;
};

bool procfs_parse_stat(const char *text, struct process_stat *stat);
void procfs_parse_meminfo(const char *text, struct host_evidence *host);
void procfs_parse_status(const char *text, struct host_evidence *host);

struct cgroup {
    int version;
    char path[512];      /* in the hierarchy */
    char folder[1024];   /* where its files are */
    size_t mount_length; /* of the folder's start, above which there is nothing to read */
};

/* The memory controller's cgroup, from /proc/self/cgroup. Version 1 wins where both are there. */
bool procfs_parse_cgroup(const char *text, struct cgroup *cgroup);
/* Sets the folder, if this line of /proc/self/mountinfo mounts that cgroup. */
bool procfs_parse_cgroup_mount(const char *line, struct cgroup *cgroup);
/* From memory.max or memory.limit_in_bytes. */
int64_t procfs_parse_cgroup_limit(const char *text);
/* From dmem.max or dmem.current, for the GPU at this PCI address. */
int64_t procfs_parse_dmem(const char *text, const char *address);
/* The file cache in memory.stat, which the kernel drops before it refuses memory. */
int64_t procfs_parse_cgroup_cache(const char *text, int version);

#endif
