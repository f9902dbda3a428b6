/* Memory that ends in a fault when a test reads past it. */
#pragma once

#include <stddef.h>

size_t page_size(void);

/* `size` zeroed bytes, a whole number of pages, with an inaccessible page on both sides. */
char *map_guarded(size_t size);
void unmap_guarded(char *start, size_t size);
