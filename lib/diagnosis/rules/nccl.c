/* Rules about NCCL's own failures. One that a driver call inside explains has had its rule by now.
 */
#include "diagnosis/rules.h"

#include <string.h>

/* What NCCL's message shows, whatever the status. */
static const struct {
    char words[40];
    enum cause cause;
    const char *summary, *fix;
} messages[] = {
    {"Duplicate GPU detected", CAUSE_SIBLING_PROCESS,
     "two ranks of one communicator are on one GPU",
     "Start no more ranks than there are GPUs, and select each rank's own before its first "
     "collective: torch.cuda.set_device(local_rank)"},
    {"failed to extend /dev/shm", CAUSE_SHM_TOO_SMALL, "/dev/shm has no room for NCCL's buffers",
     "Enlarge /dev/shm (docker run --shm-size=8g, or an emptyDir of medium Memory on Kubernetes)"},
    {"essage truncated", CAUSE_COLLECTIVE_MISMATCH, "another rank sent more than this one expected",
     "Run cuwhy report on the traces of all ranks: it shows each side's size and line"},
};

bool rule_nccl(const struct facts *facts, struct verdict *verdict)
{
    const struct evidence *evidence = facts->evidence;
    if (evidence->call.library != LIBRARY_NCCL)
        return false;
    for (size_t i = 0; i < COUNT_OF(messages); i++) {
        if (strstr(evidence->message, messages[i].words)) {
            FIX(verdict, "%s", messages[i].fix);
            return CONCLUDE(verdict, messages[i].cause, "%s", messages[i].summary);
        }
    }
    /* Before ncclRemoteError, and for some transports still, this is a system error. */
    if (facts->outer_meaning != STATUS_PEER && !strstr(evidence->message, "by remote peer") &&
        !strstr(evidence->message, "reset by peer"))
        return false;
    verdict->likely = true;
    verdict->line = NO_SITE;
    FIX(verdict, "Run cuwhy report on the traces of all ranks, to see which ended first; if none "
                 "did, check the network with NCCL_DEBUG=INFO");
    return CONCLUDE(verdict, CAUSE_COLLECTIVE_TIMEOUT,
                    "another rank has ended or doesn't answer, or the network has failed");
}
