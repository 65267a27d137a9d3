/* The exception and the signal that ended a process. */
#include "views/text/report.h"

#include "model/named_stack.h"

#include <inttypes.h>
#include <string.h>

/* The program has printed all of it. */
#define BRIEF_MESSAGE_BYTES 200

/* Without frames to follow, the line itself says where. */
static void show(struct page *page, const struct process *process, const char *label,
                 const char *text, const struct site *site, size_t frames)
{
    char where[FRAME_TEXT_BYTES];
    bool has_stack = stack_line_text(process, site->stack, where);
    if (!has_stack)
        TEXT_COPY(where, site->where);
    bool says_where = where[0] && !(has_stack && frames);
    printout_line(&page->printout, frames ? label : "note", "%s%s%s%s%s", frames ? "" : label,
                  frames ? "" : " ", text, says_where ? ", at " : "", says_where ? where : "");
    page_flush(page);
    render_stack(page, process, "at", site->stack, frames);
}

static void show_exception(struct page *page, const struct process *process, const char *label,
                           const struct exception *exception, size_t frames)
{
    char message[sizeof(exception->message)];
    char text[sizeof(exception->type) + sizeof(message) + 8];
    text_copy(message, page->shows_all ? sizeof(message) : BRIEF_MESSAGE_BYTES, exception->message);
    text_clean(message);
    TEXT_SET(text, "%s%s%s%s", exception->type, message[0] ? ": " : "", message,
             strlen(message) < strlen(exception->message) ? "..." : "");
    show(page, process, label, text, &exception->site, frames);
}

static void show_signal(struct page *page, const struct process *process, size_t frames)
{
    const struct signal_evidence *signal = process->signal;
    char text[160];
    TEXT_SET(text, "signal %" PRId64 " (%s)", signal->number, strsignal((int)signal->number));
    if (KNOWN(signal->address))
        TEXT_APPEND(text, " for address 0x%" PRIx64, signal->address);
    if (signal->sender_pid == process->record.pid)
        TEXT_APPEND(text, " from itself");
    else if (signal->sender_pid > 0)
        TEXT_APPEND(text, " from pid %" PRId64 "%s%s%s", signal->sender_pid,
                    signal->sender_name[0] ? " (" : "", signal->sender_name,
                    signal->sender_name[0] ? ")" : "");
    if (KNOWN(signal->tid) && signal->tid != process->record.pid)
        TEXT_APPEND(text, ", on thread %" PRId64 " (%s)", signal->tid, signal->thread_name);
    if (signal->thrown.type[0])
        show_exception(page, process, "threw", &signal->thrown, frames);
    show(page, process, "got", text, &signal->site, frames);
}

void render_death(struct page *page, const struct process *process, size_t frames)
{
    for (int64_t i = 0; process->exception && i < process->exception->chain_count; i++) {
        const struct exception *exception = &process->exception->chain[i];
        const char *label = exception->is_cause > 0 ? "from" : "during";
        show_exception(page, process, i ? label : "raised", exception,
                       i && frames && !page->shows_all ? 1 : frames);
    }
    if (process->signal)
        show_signal(page, process, frames);
}
