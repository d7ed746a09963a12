/* Access to a thread's record of its C++ exceptions, which a context shares with a C++ host. A
 * guarded call notes the record, so that it can be put back after a jump out of the context. */
#ifndef BERTH_GLIBC_EXCEPTIONS_H
#define BERTH_GLIBC_EXCEPTIONS_H

/* __cxa_eh_globals in the Itanium C++ ABI. */
struct exceptions {
    void *caught;
    unsigned uncaught;
};

/* Gives the host's __cxa_get_globals, which modules use from then on; NULL if it has none. */
void *exceptions_share(void);
/* The calling thread's record, or NULL if no module shares it. */
struct exceptions *thread_exceptions(void);

#endif
