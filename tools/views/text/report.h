/* The parts of the report's text that other renderers show too. */
#ifndef TOOLS_VIEWS_TEXT_REPORT_H
#define TOOLS_VIEWS_TEXT_REPORT_H

#include "views/views.h"

/* Notes on what the trace lacks. */
void render_losses(struct page *page, const struct process *process);
/* Its state and its threads, with up to `frames` lines of each stack. Nothing while it works. */
void render_threads(struct page *page, const struct process *process, size_t frames);
void render_incident(struct page *page, const struct process *process,
                     const struct incident *incident, size_t frames);
/* Its last exception and its fatal signal. With no frames, each is one note that names its line. */
void render_death(struct page *page, const struct process *process, size_t frames);

#endif
