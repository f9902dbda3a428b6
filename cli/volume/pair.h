/* A template's file and a volume's, read and brought to one type. */
#pragma once

#include "files/picture.h"

/* Start it zeroed, and close it whether or not reading succeeds. */
typedef struct volume_file {
    picture file;
    pxh_image converted; /* a row for each slice; no data unless the type had to change */
    pxh_volume view;
} volume_file;

/* The messages of these three name the file. */
bool read_volume_file(const char *path, volume_file *read);

/* Reads the mask of template_settings, if there is one, and sets the options' method and mask. */
bool read_volume_settings(volume_file *mask, pxh_volume_options *options);

/* Sets both views. Files of one type that matching takes are used in place. */
bool pair_volumes(pxh_context *context, volume_file *volume, volume_file *templ);

void close_volume_file(volume_file *read);
