/* The report as one HTML page: the files in page/, and a JSON document that their scripts draw. */
#ifndef TOOLS_HTML_HTML_H
#define TOOLS_HTML_HTML_H

#include "export/output.h"
#include "runs.h"

/* Says what is wrong and returns false if `path` can't be written. */
bool html_write(const struct runs *runs, const char *path);

#endif
