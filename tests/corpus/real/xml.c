#include <libxml/parser.h>
#include <libxml/xpath.h>
#include <string.h>

long entry(void) {
    const char *text = "<shelf><book pages='12'/><book pages='30'>&amp;</book></shelf>";
    xmlDocPtr document = xmlReadMemory(text, strlen(text), "shelf.xml", NULL, 0);
    xmlXPathContextPtr context = xmlXPathNewContext(document);
    xmlXPathObjectPtr sum = xmlXPathEvalExpression(BAD_CAST "sum(//book/@pages)", context);
    long pages = sum->floatval;
    xmlDocDump(stdout, document);
    xmlXPathFreeObject(sum);
    xmlXPathFreeContext(context);
    xmlFreeDoc(document);
    xmlCleanupParser();
    return pages;
}
