# The public headers to libberth(3). A comment at the margin becomes text, /* ## TITLE */ a
# heading, and declarations stand as they are. Use with roff.awk.

function prose(text,    out, word) {
    out = ""
    while (match(text, /`[^`]+`|(berth|BERTH)_[A-Za-z_]+([.]h)?/)) {
        out = out escape(substr(text, 1, RSTART - 1))
        word = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        gsub(/`/, "", word)
        out = out "\\fB" escape(word) "\\fR"
    }
    return out escape(text)
}

function flush() {
    if (in_code)
        end_code()
    in_code = 0
}

BEGIN {
    begin_page("run native code in private contexts, and unload them safely")
    heading(".SH", "SYNOPSIS")
    print ".EX"
    for (i = 1; i < ARGC; i++) {
        name = ARGV[i]
        sub(/.*\//, "", name)
        put("#include <" name ">")
    }
    print ".PP"
    put(escape("cc host.c $(pkg-config --cflags --libs berth)"))
    put(escape("cc -shared -fPIC module.c $(pkg-config --cflags berth)"))
    print ".EE"
}

FNR == 1 {
    flush()
    name = FILENAME
    sub(/.*\//, "", name)
    heading(".SH", "<" name ">")
}

/^#ifdef __cplusplus/, /^#endif/ {
    next
}

/^#(ifndef|endif|include|pragma)/ || /^#define BERTH(_[A-Z]+)?_H$/ {
    next
}

/^\/[*] ## / {
    flush()
    heading(".SS", escape(substr($0, 7, length($0) - 9)))
    next
}

/^\/[*]/ || in_comment {
    flush()
    if (!in_comment)
        paragraph()
    line = $0
    in_comment = !sub(/ *[*]\/$/, "", line)
    sub(/^(\/[*]| [*]) ?/, "", line)
    if (line != "")
        put(prose(line))
    else if (in_comment)
        paragraph()
    next
}

/^$/ && !in_braces {
    flush()
    next
}

{
    if (!in_code++)
        begin_code()
    in_braces = /[{]$/ || (in_braces && !/^[}]/)
    put(escape($0))
}

END {
    flush()
    heading(".SH", "SEE ALSO")
    print "\\fBberth\\fR(1), \\fBberth.ini\\fR(5)"
}
