/* Lets a command that was linked against a new glibc start on glibc 2.17. The release is linked
 * with --wrap for each __wrap_ name here, which also reaches the calls in static libraries.
 * check-glibc.sh names what a newer toolchain adds to the list. */
#include <stddef.h>

#if defined(__x86_64__)
#define GLIBC_BASE "GLIBC_2.2.5"
#define JUMP "jmp"
#define THROUGH_PLT "@PLT"
#define STAT_LAYOUT 1
#define FIRST_FSTATAT "GLIBC_2.4"
#else
#define GLIBC_BASE "GLIBC_2.17"
#define JUMP "b"
#define THROUGH_PLT ""
#define STAT_LAYOUT 0
#define FIRST_FSTATAT GLIBC_BASE
#endif

#define OLD_NAME(name, version) __asm__(".symver old_" #name "," #name "@" version)

/* A jump needs no prototype. */
#define REDIRECT(name, old, version)                                                    \
    __asm__(".symver for_" #name "," #old "@" version "\n.pushsection .text\n.balign 4" \
            "\n.globl __wrap_" #name "\n.type __wrap_" #name ",%function"               \
            "\n__wrap_" #name ": " JUMP " for_" #name THROUGH_PLT "\n.popsection")

/* ---- The same function, which got a new version when it moved or gained a detail. */

#define AS_BEFORE(name) REDIRECT(name, name, GLIBC_BASE)
AS_BEFORE(dladdr);
AS_BEFORE(dlclose);
AS_BEFORE(dlerror);
AS_BEFORE(dlopen);
AS_BEFORE(dlsym);
AS_BEFORE(glob);
AS_BEFORE(pthread_attr_setstacksize);
AS_BEFORE(pthread_create);
AS_BEFORE(pthread_detach);
AS_BEFORE(pthread_once);
AS_BEFORE(pthread_rwlock_destroy);
AS_BEFORE(pthread_rwlock_init);
AS_BEFORE(pthread_rwlock_rdlock);
AS_BEFORE(pthread_rwlock_tryrdlock);
AS_BEFORE(pthread_rwlock_unlock);
AS_BEFORE(pthread_rwlock_wrlock);
AS_BEFORE(pthread_sigmask);
#if defined(__x86_64__)
REDIRECT(dlinfo, dlinfo, "GLIBC_2.3.3");
#else
AS_BEFORE(dlinfo);
#endif

/* ---- The headers of glibc 2.38 rename these, as they have learned to read "0b101". */

REDIRECT(__isoc23_strtol, strtol, GLIBC_BASE);
REDIRECT(__isoc23_strtoll, strtoll, GLIBC_BASE);
REDIRECT(__isoc23_strtoul, strtoul, GLIBC_BASE);
REDIRECT(__isoc23_strtoull, strtoull, GLIBC_BASE);
REDIRECT(__isoc23_sscanf, sscanf, GLIBC_BASE);
REDIRECT(__isoc23_fscanf, fscanf, GLIBC_BASE);

/* ---- Before glibc 2.33, the stat family were inline functions around these. */

#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define STAT(name, old, subject_type)                      \
    OLD_NAME(old, GLIBC_BASE);                             \
    int old_##old(int layout, subject_type, void *status); \
    int __wrap_##name(subject_type subject, void *status)  \
    {                                                      \
        return old_##old(STAT_LAYOUT, subject, status);    \
    }
STAT(stat, __xstat, const char *)
STAT(stat64, __xstat64, const char *)
STAT(lstat, __lxstat, const char *)
STAT(fstat, __fxstat, int)
STAT(fstat64, __fxstat64, int)

OLD_NAME(__fxstatat, FIRST_FSTATAT);
int old___fxstatat(int layout, int folder, const char *path, void *status, int flags);

int __wrap_fstatat(int folder, const char *path, void *status, int flags)
{
    return old___fxstatat(STAT_LAYOUT, folder, path, status, flags);
}

/* ---- Before glibc 2.34, a program ran its own constructors. */

typedef void constructor(int argc, char **argv, char **environment);
extern constructor *__init_array_start[], *__init_array_end[];

static void construct(int argc, char **argv, char **environment)
{
    for (ptrdiff_t i = 0; i < __init_array_end - __init_array_start; i++)
        __init_array_start[i](argc, argv, environment);
}

OLD_NAME(__libc_start_main, GLIBC_BASE);
int old___libc_start_main(void *program, int argc, char **argv, constructor *init, void *fini,
                          void *loader_fini, void *stack_end);

int __wrap___libc_start_main(void *program, int argc, char **argv, constructor *init, void *fini,
                             void *loader_fini, void *stack_end)
{
    return old___libc_start_main(program, argc, argv, init ? init : construct, fini, loader_fini,
                                 stack_end);
}
