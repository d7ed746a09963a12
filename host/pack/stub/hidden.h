/* The build includes this in each of the stub's files. The compiler then reaches every name
 * directly, and not through a table that somebody would have to relocate. */
#ifndef __ASSEMBLER__
#pragma GCC visibility push(hidden)
#endif
