/* Descriptors and address space are really taken, so that `ulimit -n` and `ulimit -v` bite as they
 * do with a real driver. Pages cost RAM only once they are written. */
#include "driver.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

void *host_map(size_t bytes, int protection)
{
    void *memory =
        mmap(NULL, bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void host_give_back(struct footprint *footprint)
{
    while (footprint->file_count > 0)
        close(footprint->files[--footprint->file_count]);
    if (footprint->mapping)
        munmap(footprint->mapping, footprint->bytes);
    footprint->mapping = NULL;
}

CUresult host_take(struct footprint *footprint, int file_count, size_t bytes)
{
    *footprint = (struct footprint){.bytes = bytes};
    while (footprint->file_count < file_count) {
        int file = open("/dev/null", O_RDWR | O_CLOEXEC);
        if (file < 0) {
            host_give_back(footprint);
            return CUDA_ERROR_OPERATING_SYSTEM;
        }
        footprint->files[footprint->file_count++] = file;
    }
    footprint->mapping = host_map(bytes, PROT_NONE);
    if (footprint->mapping)
        return CUDA_SUCCESS;
    host_give_back(footprint);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

bool host_start_thread(pthread_t *thread, void *(*run)(void *), void *argument)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return started;
}

bool host_can_pin(size_t bytes)
{
    static const char key[] = "MemAvailable:";
    size_t available_kib = SIZE_MAX;
    FILE *file = fopen("/proc/meminfo", "re");
    if (!file)
        return true;
    char line[128];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) == 0)
            available_kib = strtoull(line + strlen(key), NULL, 10);
    }
    fclose(file);
    return bytes / 1024 <= available_kib;
}
