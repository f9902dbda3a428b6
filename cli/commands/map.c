#include "draw/draw.h"
#include "files/array.h"
#include "files/output.h"
#include "files/save.h"
#include "options.h"
#include "text.h"
#include "volume/volume.h"

static const char *output_path;
static int64_t page;
static bool is_volume;
static pxh_type map_type = PXH_FLOAT32;

typedef struct map_job {
    pattern source;
    picture image;
    adapted laid, pixels;
    pxh_image map;
} map_job;

static bool compute_map(pxh_context *context, map_job *job, pxh_type type)
{
    pxh_form form;
    const pxh_template *templ = NULL;
    if (!measure_for_patterns(context, &job->image, &job->source, 1, &form) ||
        !template_for(context, &job->source, &form, &templ))
        return false;
    const pxh_form wanted = form_for_pair(&form, &job->source.form);
    const pxh_image *image = &job->image.pixels, *part = &job->source.file.pixels;
    const pxi_ground ground = ground_for(&job->image, &job->source.file, template_settings.alpha);
    return lay_on_ground(image, ground, &job->laid) &&
           adapt_pixels(context, &job->laid.view, &form, &wanted, false, &job->pixels) &&
           create_array(MAX(0, image->width - part->width + 1),
                        MAX(0, image->height - part->height + 1), 1, type, &job->map) &&
           succeeded(pxh_score_map(context, &job->pixels.view, templ, &job->map));
}

static bool write_map(const invocation *call, map_job *job)
{
    const char *image_path = call->operands[1];
    const bool is_heat_map = has_extension(output_path, ".png .jpg .jpeg .webp");
    protect_input(image_path);
    if (!read_patterns(call->context, call->operands, 1, &job->source) ||
        !check_array_output(output_path) || !read_page(image_path, page, &job->image) ||
        !about_file(image_path,
                    compute_map(call->context, job, is_heat_map ? PXH_FLOAT32 : map_type)))
        return false;
    return is_heat_map ? draw_heat_map(call->context, &job->map,
                                       describe_pattern(&job->source).lower_is_better, output_path)
                       : save_array(call->context, output_path, &job->map, 2);
}

static exit_status run(const invocation *call)
{
    if (is_volume)
        return check_given_among(VOLUME_OPTIONS " output dtype", "--volume") &&
                       map_volume(call, map_type, output_path)
                   ? STATUS_OK
                   : STATUS_ERROR;
    map_job job = {0};
    const bool is_written = write_map(call, &job);
    close_patterns(&job.source, 1);
    close_picture(&job.image);
    destroy_array(&job.laid.copy);
    destroy_array(&job.pixels.copy);
    destroy_array(&job.map);
    return is_written ? STATUS_OK : STATUS_ERROR;
}

static const command_option options[] = {
    {"output", 'o', "FILE", parse_text, &output_path,
     "Write the scores to a .npy or .tif, or a heat map to a .png, .jpg or .webp", true},
    {"dtype", 0, "TYPE", parse_float_type, &map_type, "Write float32 (the default) or float64"},
    {"page", 0, "N", parse_count, &page, "Score this page of the image, counting from 1"},
    {"volume", 0, NULL, NULL, &is_volume,
     "Match in three dimensions: each file is a stack of pages, or a .npy of three axes"},
    {0},
};

static const command_example examples[] = {
    {"map icon.png screen.png -o heat.png", "See where the template nearly fits"},
    {"map icon.png screen.png --method ssd -o scores.npy", "Keep every distance for NumPy"},
    {0},
};

const command map_command = {
    .name = "map",
    .operands = "TEMPLATE IMAGE",
    .least_operands = 2,
    .most_operands = 2,
    .summary = "Score every position, as an array or a heat map",
    .description = "Scores the template with its top left corner at every position where it "
                   "fits. A heat map runs from dark at the map's worst score to bright at its "
                   "best, and is grey where the window holds NaN.",
    .options = {options, template_options},
    .examples = examples,
    .run = run,
};
