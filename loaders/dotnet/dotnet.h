/* What the files of the dotnet loader share. The loader boots .NET in this process through hostfxr,
 * .NET's hosting library. The shim (in shim/) is its managed half, which loads, runs and unloads
 * assemblies. */
#ifndef BERTH_DOTNET_H
#define BERTH_DOTNET_H

#include <berth_loader.h>

#include <limits.h>
#include <stdbool.h>

/* What the shim is told about one run. shim/Bridge.cs has the same layout. */
struct bridge {
    berth_launch *launch;
    const char *path;
    const char *const *arguments;  /* after the program's name; ends with NULL */
    const char *const *properties; /* key, value, key, ...; ends with NULL */
    int32_t collectible;
    int32_t final;
    berth_answer (*find_file)(berth_launch *, const char *,
                              void (*)(const char *, const void *, size_t, void *), void *);
    berth_answer (*load_library)(berth_launch *, const char *, void **);
    berth_answer (*open_library)(berth_launch *, const char *, void **);
    const char *(*error)(berth_launch *);
    void (*fail)(berth_launch *, const char *);
    void (*print)(const char *);
    int32_t (*threads_are_starting)(void);
    uint64_t (*stamp)(const char *);
};

/* The files that describe a program to hostfxr. */
#define RUNTIME_CONFIG ".runtimeconfig.json"
#define DEPENDENCIES ".deps.json"

typedef void (*any_method)(void);

/* assembly.c */
enum assembly_kind {
    ASSEMBLY_UNREADABLE, /* errno says why */
    ASSEMBLY_FOREIGN,    /* not a .NET assembly */
    ASSEMBLY_CUT,        /* cut short or damaged */
    ASSEMBLY_LIBRARY,
    ASSEMBLY_PROGRAM
};
enum assembly_kind assembly_inspect(const char *path);
/* A number that changes whenever the file is written or replaced. */
uint64_t assembly_stamp(const char *path);
/* The assembly's path with another suffix. False if that is too long. */
bool assembly_companion(const char *path, const char *suffix, char out[PATH_MAX]);

/* locate.c */
struct installation {
    char root[PATH_MAX];
    char hostfxr[PATH_MAX];
    char problem[PATH_MAX + 256]; /* why none was found */
};
/* `root` is the value of the loader's key `root`, or NULL. */
bool installation_find(const char *root, struct installation *out);

/* hostfxr.c. A function that fails has given its reason to launch->fail. */
typedef void *hostfxr_context;
/* Loads the installation's hostfxr. A process keeps its first installation, so another one
 * fails. */
bool hostfxr_open(berth_launch *launch, const struct installation *installation);
bool hostfxr_has_booted(void);
/* Boots the runtime as `dotnet PATH ARGUMENT...` would, with the program's assemblies in the
 * default load context. */
bool hostfxr_boot_for_program(berth_launch *launch, const char *path, hostfxr_context *out);
/* Boots the frameworks without a program, or checks that the running ones suit `runtime_config`.
 * The hostfxr context has just the properties of that file. */
bool hostfxr_join(berth_launch *launch, const char *runtime_config, hostfxr_context *out);
/* The hostfxr context's properties, as struct bridge has them. The caller frees the list. The
 * strings last as long as that context. */
const char **hostfxr_properties(berth_launch *launch, hostfxr_context context);
/* The path of Berth.Shim with that suffix, in this module's folder. It fails if that is
 * unreadable. */
bool hostfxr_shim_file(berth_launch *launch, const char *suffix, char path[PATH_MAX]);
/* Finds a method of shim/Shim.cs. */
bool hostfxr_shim_method(berth_launch *launch, const char *name, any_method *out);
/* Runs Main, waits for the foreground threads and shuts the runtime down. Gives the status. */
int hostfxr_run_program(hostfxr_context context);
void hostfxr_release(hostfxr_context context);

/* dlsym, into a pointer to a function of any type. */
bool find_function(void *library, const char *name, void *function);

/* coreclr.c. Finds a managed method without hostfxr. False if this runtime does not allow that. */
bool coreclr_find_method(const char *assembly, const char *type, const char *name, any_method *out);

/* run.c */
berth_answer program_run(berth_launch *launch, const struct installation *installation,
                         bool collectible);
berth_answer library_load(berth_launch *launch, const struct installation *installation,
                          bool collectible);
berth_answer library_symbol(berth_launch *launch, const char *name, void **address);
/* The loader's `unload`, for a library as well as for a program. */
const char *program_unload(berth_launch *launch);

/* threads.c */
int32_t threads_are_starting(void);

#endif
