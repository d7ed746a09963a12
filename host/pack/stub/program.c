/* Does the kernel's part of starting the executable that follows the stub: it maps that and its
 * dynamic linker, builds the first stack, and jumps to the linker.
 *
 * An exec of the program would look for the linker at a fixed path, and an exec of the linker would
 * make that /proc/self/exe. This way /proc/self/exe stays the stub's file, which lies in the
 * program's place, and anyone can start it. The headers were checked when the pack was made. */
#include "arch/pages.h"
#include "entry.h"
#include "stub.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct image {
    const char *name;
    int file;
    uint64_t at; /* where it begins in the file */
    Elf64_Ehdr header;
    Elf64_Phdr *segments;
    uintptr_t base;
};

#define FOR_EACH_SEGMENT(each, image)                                                              \
    for (const Elf64_Phdr *(each) = (image)->segments;                                             \
         (each) < (image)->segments + (image)->header.e_phnum; (each)++)

static void require(bool holds, const struct image *image) {
    if (!holds)
        give_up(JOIN("cannot load ", image->name, ": ", strerror(errno)));
}

static void *read_part(const struct image *image, void *to, size_t size, uint64_t offset) {
    errno = ENOEXEC;
    require(pread(image->file, to, size, (off_t)(image->at + offset)) == (ssize_t)size, image);
    return to;
}

static void reserve(struct image *image) {
    uintptr_t low = UINTPTR_MAX;
    uintptr_t high = 0;
    uintptr_t alignment = page_size();
    FOR_EACH_SEGMENT (each, image)
        if (each->p_type == PT_LOAD) {
            low = each->p_vaddr < low ? page_down(each->p_vaddr) : low;
            high = each->p_vaddr + each->p_memsz > high ? each->p_vaddr + each->p_memsz : high;
            alignment = each->p_align > alignment ? each->p_align : alignment;
        }
    bool is_fixed = image->header.e_type == ET_EXEC;
    void *start =
        mmap(is_fixed ? (void *)low : NULL, high - low + (is_fixed ? 0 : alignment - page_size()),
             PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (is_fixed ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    require(start != MAP_FAILED, image);
    image->base = is_fixed ? 0 : ((uintptr_t)start + alignment - 1) / alignment * alignment - low;
}

static void map_segment(const struct image *image, const Elf64_Phdr *segment) {
    int access = (segment->p_flags & PF_R ? PROT_READ : 0) |
                 (segment->p_flags & PF_W ? PROT_WRITE : 0) |
                 (segment->p_flags & PF_X ? PROT_EXEC : 0);
    uintptr_t start = page_down(image->base + segment->p_vaddr);
    uintptr_t bytes_end = image->base + segment->p_vaddr + segment->p_filesz;
    uintptr_t mapped_end = segment->p_filesz ? page_up(bytes_end) : start;
    uintptr_t end = page_up(image->base + segment->p_vaddr + segment->p_memsz);
    require(start == mapped_end ||
                mmap((void *)start, mapped_end - start, access, MAP_PRIVATE | MAP_FIXED,
                     image->file, (off_t)(image->at + page_down(segment->p_offset))) != MAP_FAILED,
            image);
    if (segment->p_memsz > segment->p_filesz && mapped_end > bytes_end && (access & PROT_WRITE))
        memset((void *)bytes_end, 0, mapped_end - bytes_end);
    require(end == mapped_end || mprotect((void *)mapped_end, end - mapped_end, access) == 0,
            image);
}

static void load(struct image *image) {
    require(image->file >= 0, image);
    read_part(image, &image->header, sizeof image->header, 0);
    size_t size = image->header.e_phnum * sizeof(Elf64_Phdr);
    image->segments = read_part(image, allocate(size), size, image->header.e_phoff);
    reserve(image);
    FOR_EACH_SEGMENT (each, image)
        if (each->p_type == PT_LOAD)
            map_segment(image, each);
}

static const Elf64_Phdr *segment_of(const struct image *image, uint32_t type) {
    FOR_EACH_SEGMENT (each, image)
        if (each->p_type == type)
            return each;
    return NULL;
}

static const char *linker_for(const struct stub *stub, const struct image *program) {
    const char *place = note_find(&stub->note, TAG_LINKER);
    const Elf64_Phdr *interpreter = segment_of(program, PT_INTERP);
    return place ? path_of_place(stub, place)
                 : (const char *)(program->base + interpreter->p_vaddr);
}

/* The address of the program headers: in the loaded image if a segment has them, else the copy. */
static uintptr_t headers_of(const struct image *image) {
    FOR_EACH_SEGMENT (each, image)
        if (each->p_type == PT_LOAD && image->header.e_phoff - each->p_offset < each->p_filesz)
            return image->base + each->p_vaddr + image->header.e_phoff - each->p_offset;
    return (uintptr_t)image->segments;
}

/* Makes an entry of the auxiliary vector describe the program and its linker, and not the stub. */
static void describe(Elf64_auxv_t *entry, const struct image *program, const struct image *linker) {
    if (entry->a_type == AT_PHDR)
        entry->a_un.a_val = headers_of(program);
    else if (entry->a_type == AT_PHNUM)
        entry->a_un.a_val = program->header.e_phnum;
    else if (entry->a_type == AT_ENTRY)
        entry->a_un.a_val = program->base + program->header.e_entry;
    else if (entry->a_type == AT_BASE)
        entry->a_un.a_val = linker->base;
}

static _Noreturn void enter(const struct stub *stub, const struct image *program,
                            const struct image *linker) {
    struct words environment = environment_for_program(stub);
    size_t arguments = count_words(stub->argv);
    size_t entries = 0;
    do
        describe(&stub->auxiliary[entries], program, linker);
    while (stub->auxiliary[entries++].a_type != AT_NULL);
    size_t count = 1 + arguments + 1 + environment.count + 1 + 2 * entries;
    uintptr_t *words = allocate(count * sizeof *words);
    words[0] = arguments;
    memcpy(words + 1, stub->argv, arguments * sizeof *words);
    memcpy(words + arguments + 2, environment.items, environment.count * sizeof *words);
    memcpy(words + count - 2 * entries, stub->auxiliary, 2 * entries * sizeof *words);
    enter_with_stack(linker->base + linker->header.e_entry, words, count);
}

void program_start(const struct stub *stub) {
    struct image program = {own_name(), stub->file, note_payload_at(&stub->note)};
    load(&program);
    close(program.file);
    struct image linker = {linker_for(stub, &program)};
    if ((linker.file = openat(AT_FDCWD, linker.name, O_RDONLY | O_CLOEXEC)) < 0 &&
        !note_find(&stub->note, TAG_LINKER))
        give_up(JOIN("cannot run ", program.name, ": this system lacks ", linker.name,
                     "; pack it with --with-libc"));
    load(&linker);
    close(linker.file);
    name_missing_libraries(stub);
    if (note_find(&stub->note, TAG_REDIRECTS))
        divert_linker(stub, linker.base);
    /* The kernel has set the stack up for the stub, but the program may need it executable. */
    const Elf64_Phdr *stack = segment_of(&program, PT_GNU_STACK);
    if (stack && (stack->p_flags & PF_X))
        mprotect((void *)page_down((uintptr_t)stub->argv), page_size(),
                 PROT_READ | PROT_WRITE | PROT_EXEC | PROT_GROWSDOWN);
    enter(stub, &program, &linker);
}
