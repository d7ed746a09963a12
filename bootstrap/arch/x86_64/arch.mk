# What the build needs to know of x86-64.

MULTIARCH := x86_64-linux-gnu
DEB_ARCHITECTURE := amd64
# The flags of this processor's entries in ld.so.cache.
LD_CACHE_FLAGS := 0x0303
# What a pack's stub needs to divert system calls.
ARCH_DIVERTING := diversions.c gate.S instructions.c sites.c
