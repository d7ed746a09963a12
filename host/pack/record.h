/* --record: runs the program once, and takes the files that it opens. */
#ifndef BERTH_PACK_RECORD_H
#define BERTH_PACK_RECORD_H

/* This variable has the path of the log of dlopen calls. Each record there is four strings: the
 * program, or "" for a context; its current folder; the name that it asked for; and the file that
 * it got, or "" if that is not known. */
#define RECORD_VARIABLE "BERTH_RECORD"

struct pack;
struct starts;
void take_recorded(struct pack *pack, const struct starts *starts);

#endif
