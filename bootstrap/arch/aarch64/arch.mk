# What the build needs to know of aarch64.

MULTIARCH := aarch64-linux-gnu
DEB_ARCHITECTURE := arm64
# The flags of this processor's entries in ld.so.cache.
LD_CACHE_FLAGS := 0x0a03
# What a pack's stub needs to divert system calls.
ARCH_DIVERTING := diversions.c gate.S sites.c
# Landing pads and signed return addresses. Older processors skip both.
ARCH_FLAGS := -mbranch-protection=standard
# Atomics out of line would need libc.
ARCH_FREESTANDING := $(ARCH_FLAGS) -mno-outline-atomics
