/* berth's side of the audit module: finding it, naming it in LD_AUDIT, and writing the rows that it
 * reads. audit/audit.h gives their form. */
#ifndef BERTH_RUN_AUDIT_ROWS_H
#define BERTH_RUN_AUDIT_ROWS_H

#include "base/text.h"
#include "berth.h"
#include "program.h"

#include <stdbool.h>
#include <stdint.h>

/* Adds a string to a row. NULL marks the row as failed, so the caller need not check an
 * allocation. */
void row_add(struct text *row, const char *piece);
/* `prefix`, and then a row of the berth command's file and the arguments. The row is empty if those
 * are NULL. The caller frees the result. */
char *row_of_launcher(const char *prefix, const char *const *arguments);
/* The audit module's path, for the caller to free. */
berth_status audit_module_find(char **path);
/* The name for the module in LD_AUDIT: its path or, if ld.so would not take that, a link to it. The
 * caller frees *name. */
berth_status audit_module_name(const char *module, char **name);
bool is_in_ld_audit(const char *module);
/* The static TLS that ld.so keeps spare for this environment's programs. */
uint64_t spare_static_tls(void);

/* Puts [search] inherit in force for whatever the program starts. */
berth_status inheritance_begin(const struct program *program);

#endif
