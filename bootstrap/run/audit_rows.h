/* Writing what the audit module reads; see audit/audit.h. */
#ifndef BERTH_RUN_AUDIT_ROWS_H
#define BERTH_RUN_AUDIT_ROWS_H

#include "base/text.h"
#include "berth.h"
#include "program.h"

#include <stdbool.h>
#include <stdint.h>

/* A NULL piece fails the row. */
void row_add(struct text *row, const char *piece);
/* This program and the arguments; nothing if those are NULL. The caller frees the result. */
char *row_of_launcher(const char *prefix, const char *const *arguments);
/* The audit module's path, for the caller to free. */
berth_status audit_module_find(char **path);
/* What stands for that path in LD_AUDIT: itself, or a link to it. The caller frees *name. */
berth_status audit_module_name(const char *module, char **name);
bool is_in_ld_audit(const char *module);
/* The static TLS that ld.so keeps spare for this environment's programs. */
uint64_t spare_static_tls(void);

/* Puts [search] inherit in force for whatever the program starts. */
berth_status inheritance_begin(const struct program *program);

#endif
