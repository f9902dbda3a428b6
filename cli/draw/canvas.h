/* A picture in 8-bit colour to draw on with cairo, in the picture's own coordinates. */
#pragma once

#include <cairo.h>

#include "files/picture.h"

/* Start it zeroed, and close it whether or not opening succeeds. */
typedef struct canvas {
    pxh_image pixels; /* as cairo lays them out */
    cairo_t *pen;
    double unit; /* a line's width that shows when the whole is viewed */
} canvas;

/* Deeper pixels are stretched from black to white, and a huge picture is shrunk. */
bool open_canvas(pxh_context *context, picture *image, canvas *sheet);
bool save_canvas(pxh_context *context, const canvas *sheet, const char *path);
void close_canvas(canvas *sheet);

typedef struct colour {
    double red, green, blue;
} colour;

/* Strokes the path with a dark rim, so that it shows on any ground. */
void stroke_path(const canvas *sheet, colour ink, double width);

/* Dark text on a tag whose bottom left is at `corner`, or as near as fits on the sheet. */
void draw_label(const canvas *sheet, pxh_point corner, colour tag, const char *text);
