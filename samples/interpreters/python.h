/* What the module that embeds CPython offers to its host. */
#ifndef PYTHON_MODULE_H
#define PYTHON_MODULE_H

/* The value as text, for berth_free; or NULL, once Python has printed why. */
char *python_evaluate(const char *expression);

#endif
