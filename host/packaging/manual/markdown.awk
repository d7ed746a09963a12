# Markdown to a manual page: a title, a first paragraph that becomes NAME, headings, lists,
# tables, fenced code, `code`, **bold** and links. Use with roff.awk.

function bold(roff) {
    return "\\fB" roff "\\fR"
}

# A link keeps its words and gives its target, unless it names a manual page or stays on this one.
function link(markup,    middle, words, target) {
    middle = index(markup, "](")
    words = substr(markup, 2, middle - 2)
    target = substr(markup, middle + 2, length(markup) - middle - 2)
    if (words ~ /[(][1-8][)]$/)
        return bold(escape(substr(words, 1, length(words) - 3))) substr(words, length(words) - 2)
    if (target ~ /^#/)
        return inline(words)
    return inline(words) " (" escape(target) ")"
}

function inline(text,    out, markup) {
    out = ""
    while (match(text, /`[^`]+`|[*][*][^*]+[*][*]|[[]([^]`]|`[^`]+`)+[]][(][^)]+[)]/)) {
        out = out escape(substr(text, 1, RSTART - 1))
        markup = substr(text, RSTART, RLENGTH)
        text = substr(text, RSTART + RLENGTH)
        if (markup ~ /^`/)
            out = out bold(escape(substr(markup, 2, length(markup) - 2)))
        else if (markup ~ /^[*]/)
            out = out bold(inline(substr(markup, 3, length(markup) - 4)))
        else
            out = out link(markup)
    }
    return out escape(text)
}

function trim(text) {
    gsub(/^[ \t]+|[ \t]+$/, "", text)
    return text
}

function split_row(row, cells,    count, i) {
    gsub(/\\[|]/, SUBSEP, row)
    gsub(/^[|]|[|] *$/, "", row)
    count = split(row, cells, "|")
    for (i = 1; i <= count; i++) {
        gsub(SUBSEP, "|", cells[i])
        cells[i] = trim(cells[i])
    }
    return count
}

# A row becomes a tagged paragraph, which fits any terminal. With more than two columns, each
# cell stands after its heading.
function table_row(row,    cells, i) {
    if (split_row(row, cells) != columns)
        fail("the row has another number of cells than the table's heading")
    print ".TP"
    put(inline(cells[1]) "\\&")
    for (i = 2; i <= columns; i++) {
        if (i > 2)
            print ".br"
        put((columns > 2 ? inline(headings[i]) ": " : "") inline(cells[i]) "\\&")
    }
}

# Text is gathered to the end of its paragraph, since markup may span lines.
function flush() {
    if (pending != "" && !named++)
        begin_page(summarize(pending))
    else if (pending != "")
        put(inline(pending))
    pending = ""
}

# "berth runs programs." under the name berth gives "runs programs".
function summarize(text,    name) {
    name = substr(page, 1, length(page) - 2) " "
    if (index(text, name) == 1)
        text = substr(text, length(name) + 1)
    sub(/[.]$/, "", text)
    return inline(text)
}

function begin_block(kind) {
    flush()
    if (!named)
        fail("a paragraph must follow the title")
    block = kind
}

/^```/ {
    if (block == "code") {
        end_code()
        block = ""
    } else {
        begin_block("code")
        begin_code()
    }
    next
}

block == "code" {
    put(escape($0))
    next
}

/^# / || /^[ \t]*$/ {
    flush()
    block = ""
    next
}

/^##+ / {
    begin_block("")
    title = substr($0, length($1) + 2)
    if ($1 == "##")
        heading(".SH", escape(toupper(title)))
    else
        heading(".SS", inline(title))
    next
}

/^[|]/ {
    if (block != "table") {
        begin_block("table")
        columns = split_row($0, headings)
    } else if ($0 !~ /^[-|: ]*---[-|: ]*$/) {
        table_row($0)
    }
    next
}

/^(-|[0-9]+[.]) / {
    begin_block("text")
    print ($1 == "-" ? ".IP \\(bu 2" : ".IP " $1 " 4")
    pending = trim(substr($0, length($1) + 2))
    next
}

{
    if (block != "text" && named)
        paragraph()
    block = "text"
    pending = pending (pending == "" ? "" : " ") trim($0)
}

END {
    if (failed)
        exit 1
    if (block == "code")
        fail("the fence is never closed")
    flush()
}
