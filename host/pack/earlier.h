/* Checks and removes an earlier folder pack that a new one is to replace. The app may have written
 * there, and berth never deletes what it has not written itself. */
#ifndef BERTH_PACK_EARLIER_H
#define BERTH_PACK_EARLIER_H

/* Gives up if the pack of that name has a file that is not as berth has written it. */
void earlier_must_be_untouched(const char *folder, const char *name);
/* Removes berth's own files from a folder that has been replaced. If others remain, so does the
 * folder, and the user is told. */
void earlier_remove(const char *folder, const char *name);

#endif
