/* Choosing how strong an edge must be, in a template and in its images. */
#pragma once

#include "shape/edges.h"
#include "shape/picture.h"

/* A template's points are this many standard deviations of its noise. */
#define PXI_POINT_NOISE_MULTIPLE 4.0

/* The numbers are gradients, as in edges.h. */
typedef struct pxi_contrast {
    double least;   /* no lesser one is looked at */
    double full;    /* at a step from 0 to the pixels' own magnitude */
    double typical; /* the edges' median by energy, but no more than `strong`. So neither the faint
                       crests of noise nor a glint sways it. */
    double strong;  /* about the greatest that a fair length of edge has; 0 without edges */
    double noise;   /* the standard deviation that the grain gives */
    double white_noise; /* and that which the scatter of single pixels gives */
    double threshold;   /* of the template's points */
    bool is_given;      /* the caller chose `least`, and it is the threshold everywhere */
    bool is_soft;       /* many of the points lie on wide slopes */
} pxi_contrast;

/* Sets `least`, from a step in pixel values or, if that is 0, from the picture. It also sets
 * `full`. */
pxi_contrast pxi_start_contrast(const pxi_shape_picture *shrunk, const pxi_source *reading,
                                double given_step);

/* Sets `noise` and `white_noise`. */
void pxi_measure_noise(const pxi_shape_picture *shrunk, pxi_contrast *levels);

/* Sets `typical`, `strong` and `threshold` from the first channel of a map of every edge over
 * `least`. Noise alone never leaves fewer than `ample` of them. */
void pxi_choose_threshold(const pxi_edge_map *map, int32_t ample, pxi_contrast *levels);

/* With `has_any_ground`, the outline's contrast is not the template's to tell. */
pxi_edge_limits pxi_limits_for_images(const pxi_contrast *levels, bool has_any_ground);
