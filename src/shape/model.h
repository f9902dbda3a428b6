/* What a template becomes for shape matching: its edge points, and the grid of its poses. For C and
 * CUDA alike.
 *
 * A large or noisy shape is sought in the image shrunk by a whole factor. Lengths here are in those
 * working pixels. A pose's position is that of the anchor, a pixel amid the points. */
#pragma once

#include "shape/planes.h"

enum {
    PXI_PROBES = 128,     /* evenly spread points, which stand for all on the grid */
    PXI_POINT_LANES = 32, /* points come in batches of this many */
    PXI_MOST_POINTS = 2048,
};

/* A list's last batch is filled with points whose normal is 0. */
typedef struct pxi_point_batch {
    float u[PXI_POINT_LANES], v[PXI_POINT_LANES];               /* from the anchor */
    float normal_u[PXI_POINT_LANES], normal_v[PXI_POINT_LANES]; /* towards the light side */
    float has_sign[PXI_POINT_LANES]; /* 1; or 0 if either side may be light */
    float strength[PXI_POINT_LANES]; /* as in an edge's word, less the template's typical one */
} pxi_point_batch;

enum { PXI_ANGLE, PXI_SCALE, PXI_STRETCH, PXI_AXES };

/* The values that the grid gives an angle, in radians, or a scale or a stretch. */
typedef struct pxi_axis {
    int32_t count;
    int32_t
        group[PXI_SHAPE_LEVELS]; /* values that share a bound; a multiple of the level below's */
    int32_t near;                /* values this many steps apart are neighbours */
    bool wraps;
    double first, step;
    float low, high; /* where refinement may take it; equal if it keeps the grid's value */
} pxi_axis;

/* An angle of the grid. A direction is in 65536ths of a turn. */
typedef struct pxi_turn {
    float cosine, sine;
    int32_t direction;
} pxi_turn;

/* A reading is one of the ways to take the template: bit 0 mirrors it and bit 1 inverts it. */
enum { PXI_MIRRORED = 1, PXI_INVERTED = 2 };

/* Its arrays lie in one block, at these offsets in bytes, so that a device can hold a copy. */
typedef struct pxi_shape_model {
    const char *block;
    size_t bytes;
    int32_t probes, points; /* of pxi_point_batch */
    int32_t turns;          /* of pxi_turn, at every half step of the angle */
    int32_t directions;     /* of int32_t: each probe's normal, at each stretch */

    int32_t point_count;
    float radius;       /* no point lies further from the anchor, at a scale and stretch of 1 */
    int32_t reach;      /* nor, along either axis, at any pose */
    int32_t half_reach; /* half of the probes lie no further in any one direction, at any pose */
    pxi_plane_set planes;

    pxi_axis axes[PXI_AXES];
    int32_t reading_count, readings[4];
    int32_t top;  /* the level at which a search starts */
    int32_t near; /* positions this far apart are neighbours */
} pxi_shape_model;

PXI_INLINE const pxi_point_batch *pxi_batches_at(const pxi_shape_model *model, int32_t offset)
{
    return (const pxi_point_batch *)(model->block + offset);
}

PXI_INLINE pxi_turn pxi_turn_at(const pxi_shape_model *model, int32_t half_steps)
{
    return ((const pxi_turn *)(model->block + model->turns))[half_steps];
}

PXI_INLINE float pxi_axis_value(const pxi_axis *axis, int32_t half_steps)
{
    return (float)(axis->first + axis->step * 0.5 * half_steps);
}

/* A pose of the grid without its position; or the first of a group. */
typedef struct pxi_grid_pose {
    uint16_t index[PXI_AXES];
    uint16_t reading;
} pxi_grid_pose;

/* How many groups a level has along an axis, and in all. */
PXI_INLINE int32_t pxi_groups_along(const pxi_axis *axis, int level)
{
    return (axis->count + axis->group[level] - 1) / axis->group[level];
}

PXI_INLINE int32_t pxi_group_count(const pxi_shape_model *model, int level)
{
    int32_t count = model->reading_count;
    for (int axis = 0; axis < PXI_AXES; axis++)
        count *= pxi_groups_along(&model->axes[axis], level);
    return count;
}

PXI_INLINE pxi_grid_pose pxi_group_at(const pxi_shape_model *model, int level, int32_t number)
{
    pxi_grid_pose pose;
    for (int axis = 0; axis < PXI_AXES; axis++) {
        const int32_t groups = pxi_groups_along(&model->axes[axis], level);
        pose.index[axis] = (uint16_t)(number % groups * model->axes[axis].group[level]);
        number /= groups;
    }
    pose.reading = (uint16_t)model->readings[number];
    return pose;
}

/* The last index of a group along an axis. */
PXI_INLINE int32_t pxi_group_end(const pxi_shape_model *model, int level, pxi_grid_pose group,
                                 int axis)
{
    const int32_t end = group.index[axis] + model->axes[axis].group[level];
    return (end < model->axes[axis].count ? end : model->axes[axis].count) - 1;
}

/* How many groups of the level below a group holds, along an axis and in all. */
PXI_INLINE int32_t pxi_children_along(const pxi_shape_model *model, int level, pxi_grid_pose group,
                                      int axis)
{
    return (pxi_group_end(model, level, group, axis) - group.index[axis]) /
               model->axes[axis].group[level - 1] +
           1;
}

PXI_INLINE int32_t pxi_child_count(const pxi_shape_model *model, int level, pxi_grid_pose group)
{
    int32_t count = 1;
    for (int axis = 0; axis < PXI_AXES; axis++)
        count *= pxi_children_along(model, level, group, axis);
    return count;
}

PXI_INLINE pxi_grid_pose pxi_child_at(const pxi_shape_model *model, int level, pxi_grid_pose group,
                                      int32_t number)
{
    pxi_grid_pose child = group;
    for (int axis = 0; axis < PXI_AXES; axis++) {
        const int32_t children = pxi_children_along(model, level, group, axis);
        child.index[axis] += (uint16_t)(number % children * model->axes[axis].group[level - 1]);
        number /= children;
    }
    return child;
}
