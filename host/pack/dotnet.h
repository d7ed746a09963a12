/* Takes a .NET program's own files into a pack, and notes the runtime that it needs. */
#ifndef BERTH_PACK_DOTNET_H
#define BERTH_PACK_DOTNET_H

#include "pack.h"

void take_dotnet_program(struct pack *pack, const char *path);

#endif
