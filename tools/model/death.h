/* The exception and the signal that ended a process, made ready to be shown. */
#ifndef TOOLS_MODEL_DEATH_H
#define TOOLS_MODEL_DEATH_H

#include "format/evidence.h"

/* Gives a C++ exception's type its name in the source. */
void death_demangle(struct exception *thrown);
/* With its line breaks. Free the result. */
char *death_message(const struct exception *exception);

#endif
