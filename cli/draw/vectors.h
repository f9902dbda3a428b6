/* Pictures of a field of vectors. */
#pragma once

#include "files/picture.h"
#include "values.h"

/* Something that a picture can show in colour. */
typedef struct quantity quantity;

value_parser parse_quantity; /* const quantity *, from speed, vorticity or strain */

typedef struct vector_field {
    const pxh_vector *vectors;
    size_t count;
    double spacing;        /* the room for one vector */
    const quantity *shown; /* or NULL */
} vector_field;

/* An arrow for each valid vector, and a cross for each other. Messages name the file. */
bool draw_vectors(pxh_context *context, picture *image, const vector_field *field,
                  const char *path);
