/* Decodes an instruction's length from two maps of opcodes: `first_map` for those of one byte, and
 * `second_map` for those after 0x0f. A map has a letter for what follows each opcode:
 *
 *   -  nothing              m  a ModRM byte        p  it is a prefix     x  it is invalid
 *   b  8 bits               B  ModRM and 8 bits    j  a short distance   J  a long distance
 *   z  16 or 32 bits        Z  ModRM and those     w  16 bits            e  24 bits
 *   v  16, 32 or 64 bits    o  an address          f  as m, or as B or Z for `test`
 *   r  it is REX            V  it begins VEX or EVEX      2, 3, 4  a further map
 */
#include "instructions.h"

#include <string.h>

static const char first_map[] = "mmmmbzxxmmmmbzx2"
                                "mmmmbzxxmmmmbzxx"
                                "mmmmbzpxmmmmbzpx"
                                "mmmmbzpxmmmmbzpx"
                                "rrrrrrrrrrrrrrrr"
                                "----------------"
                                "xxVmppppzZbB----"
                                "jjjjjjjjjjjjjjjj"
                                "BZxBmmmmmmmmmmmm"
                                "----------x-----"
                                "oooo----bz------"
                                "bbbbbbbbvvvvvvvv"
                                "BBw-VVBZe-w--bx-"
                                "mmmmxxx-mmmmmmmm"
                                "jjjjbbbbJJxj----"
                                "p-pp--ff------mm";
static const char second_map[] = "mmmmx-----x-xm-B"
                                 "mmmmmmmmmmmmmmmm"
                                 "bbbbxxxxmmmmmmmm"
                                 "------x-3x4xxxxx"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "BBBBmmm-mmmmmmmm"
                                 "JJJJJJJJJJJJJJJJ"
                                 "mmmmmmmmmmmmmmmm"
                                 "---mBmmm---mBmmm"
                                 "mmmmmmmmmmBmmmmm"
                                 "mmBmBBBm--------"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm"
                                 "mmmmmmmmmmmmmmmm";

enum {
    LONGEST = 15,
    SECOND = 0x100, /* added to an opcode of the second map */
    OTHER = 0x200   /* stands for any opcode of VEX, EVEX or XOP */
};

/* The reader checks no bounds, and may read past an instruction that proves too long. So
 * instruction_decode first copies short input into a larger buffer. */
struct reader {
    const unsigned char *bytes;
    size_t at;
    bool is_wide;   /* REX.W */
    bool is_narrow; /* prefix 66 */
    bool has_short_address;
    bool has_f2;
    unsigned opcode;
    unsigned extension; /* the middle bits of ModRM */
    size_t more;        /* further bytes of immediate */
};

static void read_prefixes(struct reader *reader) {
    for (; reader->at < LONGEST; reader->at++) {
        unsigned char byte = reader->bytes[reader->at];
        if (first_map[byte] != 'p' && first_map[byte] != 'r')
            return;
        reader->is_wide = (byte & 0xf8) == 0x48;
        reader->is_narrow |= byte == 0x66;
        reader->has_short_address |= byte == 0x67;
        reader->has_f2 |= byte == 0xf2;
    }
}

/* VEX, EVEX and XOP name their map by a number. */
static char read_vector_opcode(struct reader *reader) {
    unsigned first = reader->opcode;
    unsigned map = reader->bytes[reader->at] & (first == 0x62 ? 7U : 31U);
    if (first == 0xc5)
        map = 1;
    reader->at += 1U + (first != 0xc5) + (first == 0x62);
    char form = second_map[reader->bytes[reader->at++]];
    reader->opcode = OTHER;
    if (map == 1)
        return (char)(form == 'B' || form == '-' ? form : 'm');
    if (map == 10)
        return 'Z';
    return map == 3 || map == 8 ? 'B' : 'm';
}

static char read_opcode(struct reader *reader) {
    char form = first_map[reader->opcode = reader->bytes[reader->at++]];
    if (form == 'V' || (reader->opcode == 0x8f && (reader->bytes[reader->at] & 31) >= 8))
        return read_vector_opcode(reader);
    if (form != '2')
        return form;
    form = second_map[reader->bytes[reader->at]];
    reader->opcode = SECOND + reader->bytes[reader->at++];
    if (reader->opcode == SECOND + 0x78 && (reader->is_narrow || reader->has_f2))
        reader->more = 2; /* extrq and insertq */
    if (form != '3' && form != '4')
        return form;
    reader->at++;
    return form == '3' ? 'm' : 'B';
}

static void read_operand(struct reader *reader, struct instruction *out) {
    unsigned byte = reader->bytes[reader->at++];
    unsigned mode = byte >> 6;
    unsigned base = byte & 7;
    reader->extension = byte >> 3 & 7;
    if (mode == 0 && base == 5)
        out->relative_at = (uint8_t)reader->at;
    if (mode != 3 && base == 4)
        base = reader->bytes[reader->at++] & 7;
    if (mode == 2 || (mode == 0 && base == 5))
        reader->at += 4;
    reader->at += mode == 1;
}

static size_t immediate_size(const struct reader *reader, char form) {
    size_t usual = reader->is_narrow && !reader->is_wide ? 2 : 4;
    switch (form) {
    case 'b':
    case 'B':
    case 'j':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
    case 'J':
        return usual;
    case 'v':
        return reader->is_wide ? 8 : usual;
    case 'o':
        return reader->has_short_address ? 4 : 8;
    case 'f':
        if (reader->extension > 1)
            return 0;
        return reader->opcode == 0xf6 ? 1 : usual;
    default:
        return reader->more;
    }
}

static enum flow flow_of(const struct reader *reader, char form) {
    unsigned opcode = reader->opcode;
    if (opcode == SECOND + 0x05)
        return FLOW_SYSTEM_CALL;
    if (opcode == 0xe9 || opcode == 0xeb)
        return FLOW_JUMP;
    if (opcode >> 4 == 7 || opcode >> 4 == (SECOND + 0x80) >> 4)
        return FLOW_BRANCH;
    if (opcode == 0xc3)
        return FLOW_RETURN;
    if (opcode == 0xcc || opcode == 0xf4 || opcode == 0xc2 || opcode == SECOND + 0x0b ||
        (opcode == 0xff && reader->extension >> 1 == 2))
        return FLOW_END;
    bool is_call = form == 'j' || form == 'J' || opcode == 0xcd ||
                   (opcode == 0xff && reader->extension >> 1 == 1) ||
                   (opcode == 0xc7 && reader->extension == 7);
    return is_call ? FLOW_CALL : FLOW_NEXT;
}

struct instruction instruction_decode(const unsigned char *bytes, size_t available) {
    unsigned char room[3 * LONGEST];
    if (available < sizeof room)
        bytes = memcpy(memset(room, 0, sizeof room), bytes, available);
    struct reader reader = {bytes};
    struct instruction out = {0};
    read_prefixes(&reader);
    char form = read_opcode(&reader);
    if (form == 'm' || form == 'B' || form == 'Z' || form == 'f')
        read_operand(&reader, &out);
    size_t immediate = immediate_size(&reader, form);
    if (form == 'x' || reader.at + immediate > LONGEST || reader.at + immediate > available)
        return (struct instruction){0};
    out.size = (uint8_t)(reader.at + immediate);
    out.flow = flow_of(&reader, form);
    out.condition = reader.opcode & 15;
    out.takes_address = reader.opcode == 0x8d;
    if (form == 'j')
        out.distance = (int8_t)bytes[reader.at]; /* NOLINT(bugprone-signed-char-misuse) */
    else if ((form == 'J' && immediate == 4) || out.relative_at)
        memcpy(&out.distance, bytes + (out.relative_at ? out.relative_at : reader.at), 4);
    return out;
}
