/* Keeps the descriptors of contained contexts apart. The kernel gives out the lowest free number,
 * so one that a context has just closed would go to a neighbour, and a careless write would land in
 * that neighbour's file.
 *
 * While there are several contexts, each therefore moves its new descriptors into **bands** of
 * numbers that are its own. There it gets the lowest free one, as a process does. The numbers stay
 * real, and within the reach of select. All of this is async-signal-safe. */
#ifndef BERTH_CONTAIN_KERNEL_BANDS_H
#define BERTH_CONTAIN_KERNEL_BANDS_H

struct context;

/* bands_begin counts a context that is new or has been reset; a second call does no harm. bands_end
 * stops counting it, and frees its bands. */
void bands_begin(struct context *context);
void bands_end(struct context *context);

/* Moves a new descriptor into the context's bands, and gives its number. It stays where it is if
 * the context is alone or the file is locked. If the bands are full, it stays too, or moves past
 * them. */
int band_move_into(const struct context *context, int real);

#endif
