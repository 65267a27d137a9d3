/* probe_aborts here|in_check|later: finds no GPU, and aborts at that or after other work. */
#include "common.h"

#include <stdlib.h>
#include <string.h>

__attribute__((noinline)) static void insist(int status)
{
    if (status)
        abort();
}

int main(int argc, char **argv)
{
    int count = 0;
    const char *how = argc > 1 ? argv[1] : "";
    if (strcmp(how, "in_check") == 0) {
        insist(cudaGetDeviceCount(&count));
    } else if (strcmp(how, "here") == 0) {
        if (cudaGetDeviceCount(&count))
            abort();
    } else {
        int status = cudaGetDeviceCount(&count);
        for (int i = 0; i < argc; i++)
            printf("%d GPUs (status %d): doing %s on the CPU\n", count, status, argv[i]);
        insist(argc);
    }
    return 0;
}
