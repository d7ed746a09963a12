# What both kinds of manual page need. The variables: page, such as berth.1, and version.
# Text is read as bytes, so set LC_ALL=C.

function fail(cause) {
    print FILENAME ":" FNR ": " cause | "cat >&2"
    failed = 1
    exit 1
}

# Takes the next byte of a UTF-8 sequence, and gives the character after its last.
function decode(byte) {
    if (byte >= 192) {
        bytes_due = byte >= 240 ? 3 : byte >= 224 ? 2 : 1
        character = byte % (64 / 2 ^ bytes_due)
        return ""
    }
    character = character * 64 + byte - 128
    return --bytes_due ? "" : sprintf("\\[u%04X]", character)
}

# One character at a time, since the awks disagree on backslashes in gsub's replacement.
function escape(text,    out, i, c) {
    out = ""
    for (i = 1; i <= length(text); i++) {
        c = substr(text, i, 1)
        out = out (c in BYTES ? decode(BYTES[c]) : c in ESCAPES ? ESCAPES[c] : c)
    }
    return out
}

# A line of text that cannot be taken for a request.
function put(roff) {
    print (roff ~ /^[.]/ ? "\\&" : "") roff
    after_heading = 0
}

function paragraph() {
    if (!after_heading)
        print ".PP"
}

function begin_page(summary,    name) {
    name = substr(page, 1, length(page) - 2)
    print ".TH " toupper(name) " " substr(page, length(page)) " \"\" \"berth " version "\""
    print ".nr HY 0\n.nh"
    print ".ad l"
    print ".SH NAME"
    put(name " \\- " summary)
}

function heading(request, roff) {
    print request " \"" roff "\""
    after_heading = 1
}

function begin_code() {
    paragraph()
    print ".RS 4\n.EX"
}

function end_code() {
    print ".EE\n.RE"
}

BEGIN {
    for (i = 128; i < 256; i++)
        BYTES[sprintf("%c", i)] = i
    ESCAPES["\\"] = "\\e"
    ESCAPES["-"] = "\\-"
    ESCAPES["'"] = "\\(aq"
    ESCAPES["\""] = "\\(dq"
    ESCAPES["`"] = "\\(ga"
    ESCAPES["^"] = "\\(ha"
    ESCAPES["~"] = "\\(ti"
}
