/* Real work for libxml2: it parses documents, and searches them with XPath. */
#include "../../api/probe.h"

#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <stdio.h>
#include <stdlib.h>

/* The encoding goes through iconv, and so through a module that libc loads. */
static int count_items(int items) {
    char *text = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&text, &size);
    fprintf(out, "<?xml version='1.0' encoding='KOI8-R'?><list>");
    for (int i = 0; i < items; i++)
        fprintf(out, "<item weight='%d.5'>\xc1\xc2 &amp; %d</item>", i % 7, i);
    fprintf(out, "</list>");
    fclose(out);
    xmlDocPtr document = xmlReadMemory(text, (int)size, "list.xml", NULL, 0);
    xmlXPathContextPtr search = xmlXPathNewContext(document);
    xmlXPathObjectPtr found = xmlXPathEval((const xmlChar *)"count(//item[@weight > 3])", search);
    int count = found ? (int)found->floatval : 0;
    xmlXPathFreeObject(found);
    xmlXPathFreeContext(search);
    xmlFreeDoc(document);
    free(text);
    return count;
}

EXPORT(work) {
    int sum = 0;
    for (int items = 100; items <= 1000; items += 100)
        sum += count_items(items);
    return sum;
}
