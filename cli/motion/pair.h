/* The two frames and the mask that track and register both read. */
#pragma once

#include "command.h"
#include "search/pairing.h"

/* Start it zeroed, and close it whether or not reading succeeds. */
typedef struct frame_pair {
    picture files[2];
    adapted frames[2]; /* in one form */
    pxh_image mask;    /* its data is NULL if there is none */
} frame_pair;

/* --mask and --pages. */
extern const command_option frame_options[];

/* Reads the files of the first two operands, as those options direct. */
bool read_frames(const invocation *call, frame_pair *pair);
void close_frames(frame_pair *pair);
