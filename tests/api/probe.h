/* What a test exports to its fixtures, to see what they do and to stop them where it wants. */
#ifndef PROBE_H
#define PROBE_H

#ifdef __cplusplus
extern "C" {
#define EXPORT(name) extern "C" int name(void)
#else
#define EXPORT(name)                                                                               \
    int name(void);                                                                                \
    int name(void)
#endif

/* Adds a word to the notes. Safe in a signal handler, and seen across fork. */
void note(const char *word);
/* Blocks until the test opens the gate. */
void wait_at_gate(void);
/* Calls whatever the test has put into `callback`. */
int call_back(void);

#ifdef __cplusplus
}
#endif

#endif
