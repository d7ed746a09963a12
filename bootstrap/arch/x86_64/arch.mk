# What the build needs to know of x86-64.

MULTIARCH := x86_64-linux-gnu
# The flags of this processor's entries in ld.so.cache.
LD_CACHE_FLAGS := 0x0303
