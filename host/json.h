/* JSON strings. */
#ifndef BERTH_JSON_H
#define BERTH_JSON_H

/* NULL gives null. */
void json_string(const char *text);

#endif
