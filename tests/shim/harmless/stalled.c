/* stalled CALL [kill]: holds up the shim's first `rename`, `pwrite` or `pread` on the main thread
 * until another thread has allocated and freed 100 blocks. With "kill", that thread is then refused
 * and kills the process as soon as its call returns. It prints "done" if nothing was amiss. */
#include "../../support/programs/syscalls.h"
#include "work.h"

#include <fcntl.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>

#define ROUNDS 10000
#define OTHERS_ROUNDS 100
/* Only a shim that makes the other thread wait gets this far. */
#define PATIENCE_S 10

static __thread const char *stalled_call;
static bool kills;
static sem_t is_ready;
static sem_t is_stalled;
static sem_t may_go_on;

static void stall_if(const char *call)
{
    if (!stalled_call || strcmp(stalled_call, call) != 0)
        return;
    stalled_call = NULL;
    sem_post(&is_stalled);
    if (sem_timedwait(&may_go_on, &(struct timespec){time(NULL) + PATIENCE_S, 0}) != 0) {
        fputs("the other thread waited for this one's I/O\n", stderr);
        _exit(1);
    }
}

static long take_call(long sysno, const long *words)
{
    if (sysno == SYS_pwrite64 || sysno == SYS_pread64)
        stall_if(sysno == SYS_pwrite64 ? "pwrite" : "pread");
    /* A thread that waits without a deadline has queued its failure, and needs the write done. */
    if (sysno == SYS_futex && kills && !words[3])
        sem_post(&may_go_on);
    return pass_on(sysno, words);
}

int rename(const char *old, const char *new)
{
    stall_if("rename");
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

static void *work(void *argument)
{
    use_primary_context();
    sem_post(&is_ready);
    sem_wait(&is_stalled);
    churn(OTHERS_ROUNDS);
    if (argument) {
        kills = true;
        be_refused();
        raise(SIGKILL);
    }
    sem_post(&may_go_on);
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        usage("stalled CALL [kill]");
    sem_init(&is_ready, 0, 0);
    sem_init(&is_stalled, 0, 0);
    sem_init(&may_go_on, 0, 0);
    use_primary_context();
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, work, argv[2]));
    sem_wait(&is_ready);
    stalled_call = argv[1];
    churn(ROUNDS);
    MUST(stalled_call != NULL);
    pthread_join(thread, NULL);
    puts("done");
    return 0;
}
