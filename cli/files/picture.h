/* Image files, pipes of them and .npy arrays, a page at a time. */
#pragma once

#include <glib.h>
#include <stdio.h>

#include "files/npy.h"
#include "files/pipe.h"

/* Start it zeroed, and close it whether or not reading succeeds. */
typedef struct picture {
    const char *path; /* borrowed; "-" is standard input */
    pxh_image pixels; /* in host memory and writable. `data` is NULL until they are decoded */
    int axes;         /* a .npy array's; for an image, 2 if it has one channel and otherwise 3 */
    bool is_array;
    pxi_last_channel last_channel; /* of an image; an array does not say */
    bool is_unrecognised;          /* opening failed because the file is in no known format */
    int64_t page;                  /* counting from 1 */
    int64_t page_count;            /* 0 on a pipe, where it is not known */
    int64_t depth, slice_stride;   /* see read_volume */

    bool must_be_alone, wants_every_page;
    FILE *file;
    pxi_pipe *pipe;
    int64_t pages_before; /* in the frames that the pipe has already given */
    pxi_reader *reader;
    bool is_at_top;
    npy_array array;
    void *mapping;
    size_t mapping_size;
    pxh_image owned; /* the memory of `pixels`, unless they are an array's own */
} picture;

/* These three open and decode, and their messages name the file. */

/* Refuses a file that has several pages. An array is read whole. */
bool read_picture(const char *path, picture *image);

/* `page` counts from 1; 0 is read_picture. An array's pages lie along its first axis, if it has
 * four axes, or three of which the last is too long to be channels. */
bool read_page(const char *path, int64_t page, picture *image);

/* All pages of a file, or an array of three axes, as slices of one channel. `pixels` is the first
 * of `depth`, which lie `slice_stride` bytes apart. */
bool read_volume(const char *path, picture *image);

void close_picture(picture *image);

/* The steps apart, for a file that may be too large to hold. Their messages do not name it. */

/* Reads the header of a page, as read_page chooses it. */
bool open_picture(const char *path, int64_t page, picture *image);

/* Opens the first page, and then each next one in its place; on a pipe, as soon as it arrives. */
bool open_pages(const char *path, picture *image);
bool open_next_page(picture *image, bool *has_page);

bool decode_picture(picture *image);

/* For a page that is not decoded: goes to its top, and then reads its next rows, unpadded. */
bool rewind_picture(picture *image);
bool read_rows(picture *image, int64_t count, void *rows);

/* Bytes of the decoded pixels. */
int64_t picture_size(const picture *image);

/* Whether results should say which page they are from. */
static inline bool has_pages(const picture *image)
{
    return image->wants_every_page && image->page_count != 1;
}

/* Returns `success`. If that is false, the message now starts with any page, and the file's name.
 */
bool about_page(const picture *image, bool success);
