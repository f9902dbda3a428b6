/* pixhound track: the motion of patches between two frames. */
#include "command.h"
#include "draw/naming.h"
#include "draw/vectors.h"
#include "files/points.h"
#include "motion/pair.h"
#include "terminal.h"
#include "text.h"

static pxh_track_options settings = PXH_TRACK_OPTIONS_INIT;
static const char *points_path, *drawing;
static const quantity *shown;
static bool wants_csv, only_shifts;

typedef struct track_job {
    frame_pair pair;
    GArray *points;
    pxh_vector *vectors;
    size_t count;
} track_job;

static bool follow(pxh_context *context, track_job *job)
{
    const pxh_image *before = &job->pair.frames[0].view, *after = &job->pair.frames[1].view;
    int64_t columns = 0, rows = 0;
    settings.points = points_path ? &g_array_index(job->points, pxh_point, 0) : NULL;
    settings.point_count = job->points->len;
    settings.mask = job->pair.mask.data ? &job->pair.mask : NULL;
    settings.deform = !only_shifts;
    if (!succeeded(pxh_track_shape(before, &settings, &columns, &rows)))
        return false;
    job->count = (size_t)(columns * rows);
    job->vectors = g_try_new(pxh_vector, job->count + 1);
    return job->vectors ? succeeded(pxh_track(context, before, after, &settings, job->vectors))
                        : FAIL("not enough memory for %zu vectors", job->count);
}

static void print_csv_row(const pxh_vector *vector)
{
    printf("%s,%s,%s,%s,%s,%d,%u", exact_number(vector->x).text, exact_number(vector->y).text,
           exact_number(vector->dx).text, exact_number(vector->dy).text,
           exact_number(vector->score).text, !vector->flags, vector->flags);
    for (int i = 0; i < 4; i++)
        printf(",%s", exact_number(vector->gradient[i / 2][i % 2]).text);
    printf(",%s\n", exact_number(vector->error).text);
}

static void print_text_row(const pxh_vector *vector)
{
    static const char *const flag_names[] = {"flat", "edge", "ambiguous", "border", "no-data"};
    printf("%9.2f %9.2f %8.3f %8.3f %7.3f", vector->x, vector->y, vector->dx, vector->dy,
           vector->score);
    for (int i = 0; i < 4; i++)
        printf(" %8.4f", vector->gradient[i / 2][i % 2]);
    printf(" %6.3f", vector->error);
    for (size_t bit = 0; bit < G_N_ELEMENTS(flag_names); bit++)
        if (vector->flags >> bit & 1)
            printf("  %s", flag_names[bit]);
    puts(vector->flags ? "" : "  ok");
}

/* Returns the status that the vectors deserve. */
static exit_status print_vectors(const track_job *job)
{
    size_t valid = 0, on_border = 0;
    puts(wants_csv ? "x,y,dx,dy,score,valid,flags,dx_by_x,dx_by_y,dy_by_x,dy_by_y,error"
                   : "        x         y       dx       dy   score"
                     "  dx_by_x  dx_by_y  dy_by_x  dy_by_y  error  status");
    for (const pxh_vector *vector = job->vectors; vector < job->vectors + job->count; vector++) {
        (wants_csv ? print_csv_row : print_text_row)(vector);
        valid += !vector->flags;
        on_border += (vector->flags & PXH_TRACK_BORDER) != 0;
    }
    if (!flush_standard_output())
        return STATUS_ERROR;
    if (valid < job->count)
        fprintf(stderr, "%zu of %zu vectors are valid%s\n", valid, job->count,
                on_border * 10 > job->count ? "; many pass the radius, so try a larger --radius"
                                            : "");
    return valid > 0 ? STATUS_OK : STATUS_NOT_FOUND;
}

static exit_status track(const invocation *call, track_job *job)
{
    if (shown && !drawing) {
        set_failure("--show colours a picture, so it needs --draw");
        return STATUS_ERROR;
    }
    if ((points_path && !read_points(points_path, job->points)) || !read_frames(call, &job->pair) ||
        (drawing && !check_drawing(drawing)) || !follow(call->context, job))
        return STATUS_ERROR;
    const vector_field field = {job->vectors, job->count,
                                (double)(points_path ? settings.window : settings.step), shown};
    if (drawing && !draw_vectors(call->context, &job->pair.files[0], &field, drawing))
        return STATUS_ERROR;
    return print_vectors(job);
}

static exit_status run(const invocation *call)
{
    track_job job = {.points = g_array_new(FALSE, FALSE, sizeof(pxh_point))};
    const exit_status status = track(call, &job);
    close_frames(&job.pair);
    g_array_unref(job.points);
    g_free(job.vectors);
    return status;
}

static const command_option options[] = {
    {"window", 'w', "N", parse_count, &settings.window, "The side of a patch (default 32)"},
    {"step", 0, "N", parse_count, &settings.step, "The distance between patches (default 16)"},
    {"radius", 'r', "N", parse_count, &settings.radius,
     "The greatest movement each way (default: a quarter of the frame)"},
    {"points", 0, "FILE", parse_text, &points_path,
     "Centre the patches on the x,y of each line of this CSV file, or on the hits of find --csv"},
    {"no-deform", 0, NULL, NULL, &only_shifts, "Only shift the patches; do not turn or bend them"},
    {"csv", 0, NULL, NULL, &wants_csv, "Print the vectors as CSV"},
    {"draw", 'd', "FILE", parse_text, &drawing, "Save BEFORE with an arrow for each vector"},
    {"show", 0, "WHAT", parse_quantity, &shown,
     "Colour that picture by speed, vorticity or strain"},
    {0},
};

static const command_example examples[] = {
    {"track before.png after.png --csv > field.csv", "A velocity field for a spreadsheet"},
    {"track before.png after.png --window 24 --step 12 --draw flow.png", "A finer one, as arrows"},
    {"track before.png after.png --draw eddies.png --show vorticity", "Where the flow turns"},
    {0},
};

const command track_command = {
    .name = "track",
    .operands = "BEFORE AFTER",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Follow patches from one frame to the next",
    .description =
        "Follows a grid of patches from BEFORE into AFTER. It prints each one's centre, its "
        "movement in pixels with y downwards, the derivatives of that, and its standard error.\n"
        "A vector is not valid if its patch is flat (flag 1) or a lone edge (2), if no one "
        "movement fits it clearly (4), if it moves past the radius (8), or if it lacks data (16). "
        "The exit status is 1 if none is valid.",
    .options = {options, frame_options},
    .examples = examples,
    .run = run,
};
