/* The parts of the report's text that other renderers show too. */
#ifndef TOOLS_RENDER_TEXT_H
#define TOOLS_RENDER_TEXT_H

#include "render.h"

/* Notes on what the trace lacks. */
void render_losses(struct page *page, const struct process *process);
void render_incident(struct page *page, const struct process *process,
                     const struct incident *incident, size_t frames);

#endif
