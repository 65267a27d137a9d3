# The assembler reads the page's sources, so the compiler can't list them as dependencies.
$(call objects,tools,tools/html/html.c): $(wildcard tools/html/page/*)
