/* Tells what kind of file this is, and checks its ELF header and its program headers. dynamic.c
 * goes on from there. All segments must be there, since a file that is cut short would raise SIGBUS
 * inside dlopen. */
#include "headers.h"

#include "arch/pages.h"
#include "base/macros.h"
#include "dynamic.h"
#include "file.h"
#include "machine.h"
#include "symbols.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_SEGMENTS = 256,
    MAX_ALIGNMENT = 1 << 30
};
#define MAX_ADDRESS ((uint64_t)1 << 46)

static enum elf_verdict PRINTF(3, 4)
    refuse(char *reason, enum elf_verdict verdict, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, ELF_REASON_SIZE, format, arguments);
    va_end(arguments);
    return verdict;
}

static const char *machine_name(unsigned machine) {
    switch (machine) {
    case EM_386:
        return "i386";
    case EM_X86_64:
        return "x86-64";
    case EM_ARM:
        return "arm";
    case EM_AARCH64:
        return "aarch64";
    case EM_RISCV:
        return "riscv";
    case EM_PPC64:
        return "ppc64";
    default:
        return "another processor";
    }
}

static const char *describe_other_file(const unsigned char *bytes, size_t size) {
    size_t head = size < SMALLEST_PAGE ? size : SMALLEST_PAGE;
    bool is_script = size >= 2 && memcmp(bytes, "#!", 2) == 0;
    if (!is_script && !memchr(bytes, 0, head) &&
        (memmem(bytes, head, "GROUP (", 7) || memmem(bytes, head, "GROUP(", 6) ||
         memmem(bytes, head, "INPUT (", 7) || memmem(bytes, head, "INPUT(", 6)))
        return "a linker script, not an ELF file";
    if (size >= 8 && memcmp(bytes, "!<arch>\n", 8) == 0)
        return "a static archive, not an ELF file";
    return "not an ELF file";
}

static enum elf_verdict truncated(const struct elf *elf, uint64_t needed, char *reason) {
    return refuse(reason, ELF_DAMAGED, "truncated: it has %zu bytes and needs at least %llu",
                  elf->size, (unsigned long long)needed);
}

static enum elf_verdict identify(const struct elf *elf, char *reason) {
    if (elf->size == 0)
        return refuse(reason, ELF_DAMAGED, "the file is empty (truncated to nothing?)");
    if (memcmp(elf->bytes, ELFMAG, elf->size < SELFMAG ? elf->size : SELFMAG) != 0)
        return refuse(reason, ELF_NOT_ELF, "%s", describe_other_file(elf->bytes, elf->size));
    if (elf->size > EI_CLASS && elf->bytes[EI_CLASS] == ELFCLASS32)
        return refuse(reason, ELF_FOREIGN, "a 32-bit file, this host is 64-bit " MACHINE_NAME);
    if (elf->size < sizeof(Elf64_Ehdr))
        return truncated(elf, sizeof(Elf64_Ehdr), reason);
    const Elf64_Ehdr *header = elf->header;
    if (header->e_ident[EI_DATA] == ELFDATA2MSB)
        return refuse(reason, ELF_FOREIGN,
                      "built for a big-endian processor, this host is " MACHINE_NAME);
    if (header->e_machine != MACHINE_ELF_CODE)
        return refuse(reason, ELF_FOREIGN, "built for %s, this host is " MACHINE_NAME,
                      machine_name(header->e_machine));
    if (header->e_type != ET_DYN && header->e_type != ET_EXEC)
        return refuse(reason, ELF_FOREIGN, "%s, not a shared object or an executable",
                      header->e_type == ET_REL ? "an unlinked object file" : "an ELF file");
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB ||
        header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum == 0 ||
        header->e_phnum > MAX_SEGMENTS || header->e_phoff % _Alignof(Elf64_Phdr))
        return refuse(reason, ELF_DAMAGED, "malformed: the ELF header");
    return ELF_USABLE;
}

static uint64_t end_of_headers(const Elf64_Ehdr *header) {
    return end_of(header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
}

static uint64_t described_length(const Elf64_Ehdr *header) {
    const Elf64_Phdr *segments = (const void *)((const char *)header + header->e_phoff);
    uint64_t length = end_of_headers(header);
    /* Section headers come last, so they reveal a truncation that has spared the segments. */
    uint64_t sections =
        header->e_shoff ? end_of(header->e_shoff, (uint64_t)header->e_shnum * header->e_shentsize)
                        : 0;
    length = sections > length ? sections : length;
    for (size_t i = 0; i < header->e_phnum; i++) {
        uint64_t end =
            segments[i].p_filesz ? end_of(segments[i].p_offset, segments[i].p_filesz) : 0;
        length = end > length ? end : length;
    }
    return length;
}

static enum elf_verdict check_length(struct elf *elf, char *reason) {
    uint64_t needed = end_of_headers(elf->header);
    if (needed > elf->size)
        return truncated(elf, needed, reason);
    elf->segments = (const void *)(elf->bytes + elf->header->e_phoff);
    elf->segment_count = elf->header->e_phnum;
    needed = described_length(elf->header);
    return needed > elf->size ? truncated(elf, needed, reason) : ELF_USABLE;
}

/* Tools such as patchelf put sections after the section headers, so a modest tail is kept. */
uint64_t elf_extent(const void *head, size_t head_size, uint64_t size) {
    enum {
        TAIL = 1 << 20
    };
    char reason[ELF_REASON_SIZE];
    if (identify(&(struct elf){.bytes = head, .size = head_size, .header = head}, reason) !=
        ELF_USABLE)
        return head_size;
    uint64_t length =
        end_of_headers(head) <= head_size ? end_of(described_length(head), TAIL) : size;
    return length < size ? length : size;
}

static bool is_power_of_two(uint64_t value) {
    return value && !(value & (value - 1));
}

/* The linker maps a segment's first page from the file even if p_filesz is 0, so the offset may not
 * lie far past the file's end either. */
static bool is_sound_load(const struct elf *elf, const Elf64_Phdr *load) {
    return load->p_filesz <= load->p_memsz && end_of(load->p_vaddr, load->p_memsz) <= MAX_ADDRESS &&
           page_offset(load->p_vaddr - load->p_offset) == 0 && load->p_align <= MAX_ALIGNMENT &&
           (page_down(load->p_offset) < elf->size || load->p_offset == page_up(elf->size)) &&
           (load->p_flags & (PF_R | PF_X));
}

/* Whether `load` may come after `before`. A page that both share is mapped as the later one says,
 * so that must give the earlier one's bytes, and at least its access. */
static bool may_follow(const Elf64_Phdr *before, const Elf64_Phdr *load) {
    uint64_t end = before->p_vaddr + before->p_memsz;
    if (page_down(load->p_vaddr) >= end)
        return true;
    return load->p_vaddr >= end && before->p_filesz == before->p_memsz &&
           load->p_vaddr - load->p_offset == before->p_vaddr - before->p_offset &&
           !(before->p_flags & ~load->p_flags & (PF_R | PF_W | PF_X));
}

/* The linker reads the program headers from whichever segment has their page, so that segment must
 * be readable. */
static bool hides_headers(const struct elf *elf, const Elf64_Phdr *load) {
    return !(load->p_flags & PF_R) && elf->header->e_phoff >= page_down(load->p_offset) &&
           elf->header->e_phoff < page_up(load->p_offset + load->p_filesz);
}

static const char *check_loads(struct elf *elf) {
    const Elf64_Phdr *before = NULL;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *load = &elf->segments[i];
        if (load->p_type != PT_LOAD)
            continue;
        if (!is_sound_load(elf, load) || hides_headers(elf, load))
            return "a loadable segment";
        if (before && !may_follow(before, load))
            return "loadable segments overlap or are out of order";
        if (!before)
            elf->memory_start = page_down(load->p_vaddr);
        elf->memory_end = load->p_vaddr + load->p_memsz;
        before = load;
    }
    return elf->memory_end ? NULL : "no loadable segment";
}

/* The initial image may not be at address 0. glibc takes that to mean that there is none, and then
 * still copies from there. */
static bool is_sound_tls(const struct elf *elf, const Elf64_Phdr *tls) {
    return tls == elf_segment(elf, PT_TLS) && tls->p_filesz <= tls->p_memsz &&
           tls->p_memsz <= MAX_ALIGNMENT && tls->p_align <= MAX_ALIGNMENT &&
           (is_power_of_two(tls->p_align) || !tls->p_memsz) &&
           (!tls->p_filesz || (tls->p_vaddr && elf_at(elf, tls->p_vaddr, tls->p_filesz, 1)));
}

/* Only writable segments may lie in the RELRO pages. The linker makes those pages read-only, so
 * code in them could no longer run. */
static bool is_sound_relro(const struct elf *elf, const Elf64_Phdr *relro) {
    uint64_t start = page_down(relro->p_vaddr);
    uint64_t end = page_down(end_of(relro->p_vaddr, relro->p_memsz));
    for (size_t i = 0; i < elf->segment_count && start < end; i++) {
        const Elf64_Phdr *load = &elf->segments[i];
        if (load->p_type == PT_LOAD && !(load->p_flags & PF_W) && load->p_vaddr < end &&
            load->p_vaddr + load->p_memsz > start)
            return false;
    }
    return start == end || (start >= elf->memory_start && end <= page_up(elf->memory_end));
}

/* The linker looks for properties in notes that are aligned to 8, and trusts their sizes. */
static bool are_sound_notes(const struct elf *elf, const Elf64_Phdr *notes) {
    if (notes->p_align != 8 || !notes->p_memsz)
        return true;
    const unsigned char *bytes = elf_at(elf, notes->p_vaddr, notes->p_memsz, 4);
    for (uint64_t at = 0; bytes && at + sizeof(Elf64_Nhdr) < notes->p_memsz;) {
        const Elf64_Nhdr *note = (const void *)(bytes + at);
        uint64_t content = (at + sizeof *note + note->n_namesz + 7) & ~7UL;
        if (note->n_type == NT_GNU_PROPERTY_TYPE_0 && content + note->n_descsz > notes->p_memsz)
            return false;
        at = (content + note->n_descsz + 7) & ~7UL;
    }
    return bytes != NULL;
}

/* Whether a segment that the linker reads from memory lies in what is loaded. */
static bool is_in_place(const struct elf *elf, const Elf64_Phdr *segment) {
    switch (segment->p_type) {
    case PT_TLS:
        return is_sound_tls(elf, segment);
    case PT_GNU_RELRO:
        return is_sound_relro(elf, segment);
    case PT_PHDR:
        return elf_at(elf, segment->p_vaddr, elf->segment_count * sizeof *segment, 1) ==
               elf->segments;
    case PT_NOTE:
    case PT_GNU_PROPERTY:
        return are_sound_notes(elf, segment);
    case PT_GNU_EH_FRAME:
        return !segment->p_memsz || elf_at(elf, segment->p_vaddr, segment->p_memsz, 1);
    case PT_DYNAMIC:
        return segment == elf_segment(elf, PT_DYNAMIC);
    case PT_INTERP:
        return segment->p_filesz && !elf->bytes[segment->p_offset + segment->p_filesz - 1];
    default:
        return true;
    }
}

static const char *read_segments(struct elf *elf) {
    const char *flaw = check_loads(elf);
    if (flaw)
        return flaw;
    for (size_t i = 0; i < elf->segment_count; i++) {
        const Elf64_Phdr *segment = &elf->segments[i];
        if (!is_in_place(elf, segment))
            return "a program header points outside the module";
        if (segment->p_type == PT_TLS)
            elf->tls_size = segment->p_memsz;
        if (segment->p_type == PT_INTERP)
            elf->interpreter = (const char *)elf->bytes + segment->p_offset;
    }
    return NULL;
}

/* An interpreter does not make a file an executable, since libc and libcap have one too. DF_1_PIE
 * does, but executables from older linkers lack it. */
static bool is_executable(const struct elf *elf) {
    return elf->header->e_type == ET_EXEC || (elf_tag(elf, DT_FLAGS_1) & DF_1_PIE) ||
           (elf->interpreter && !elf->soname && elf_imports(elf, "__libc_start_main"));
}

static enum elf_verdict read_with(const char *(*read_dynamic)(struct elf *), struct elf *elf,
                                  char reason[ELF_REASON_SIZE]) {
    enum elf_verdict verdict = identify(elf, reason);
    if (verdict == ELF_USABLE)
        verdict = check_length(elf, reason);
    if (verdict != ELF_USABLE)
        return verdict;
    const char *flaw = read_segments(elf);
    if (!flaw && (elf->header->e_type == ET_DYN || elf_segment(elf, PT_DYNAMIC)))
        flaw = read_dynamic(elf);
    if (flaw)
        return refuse(reason, ELF_DAMAGED, "malformed: %s", flaw);
    elf->executable = is_executable(elf);
    if (elf->executable && !elf_is_code(elf, elf->header->e_entry))
        return refuse(reason, ELF_DAMAGED, "malformed: the entry point");
    return ELF_USABLE;
}

enum elf_verdict elf_read(struct elf *elf, const void *bytes, size_t size,
                          char reason[ELF_REASON_SIZE]) {
    *elf = (struct elf){.bytes = bytes, .size = size, .header = bytes};
    return read_with(elf_read_dynamic, elf, reason);
}

enum elf_verdict elf_read_outline(struct elf *elf, const void *bytes, size_t size,
                                  char reason[ELF_REASON_SIZE]) {
    *elf = (struct elf){.bytes = bytes, .size = size, .header = bytes};
    return read_with(elf_read_needs, elf, reason);
}
