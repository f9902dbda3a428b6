/* Summed-area tables. */
#include "cuda/primitives/kernels/tables.h"

#include <stdio.h>

#include "core/image.h"
#include "cuda/primitives/operations.h"
#include "primitives/fit.h"

extern pxi_cuda_module pxi_cuda_module_tables;

/* The tallest band is short enough that a tile of 16-bit pixels sums within 32 bits. */
enum { MIN_BAND_HEIGHT = 16, MAX_BAND_HEIGHT = 128, WARPS_PER_MULTIPROCESSOR = 32 };

/* Whether the kernels for plain bytes apply. */
static bool has_plain_bytes(const pxi_table_arguments *job)
{
    const pxh_image *image = &job->image;
    for (int i = 0; i < job->terms; i++)
        if (!pxi_rows_are_contiguous(&job->tables[i]))
            return false;
    const int64_t offsets = (int64_t)(uintptr_t)image->data | image->row_stride | image->width;
    return image->type == PXH_UINT8 && image->channels == 1 && image->pixel_stride == 1 &&
           offsets % 4 == 0;
}

static pxi_cuda_grid grid_of(const pxi_table_arguments *job, int64_t shared_per_thread)
{
    pxi_cuda_grid grid =
        pxi_grid_of(32 * job->image.channels * job->strips * job->bands, PXI_TABLE_THREADS);
    grid.shared_bytes =
        (size_t)shared_per_thread * pxh_type_size(job->tables->type) * PXI_TABLE_THREADS;
    return grid;
}

static pxh_status launch(pxh_context *context, const char *stage, const pxi_table_arguments *job)
{
    char name[40];
    snprintf(name, sizeof name, "%s_%s_%d%s", stage, pxh_type_name(job->tables->type), job->terms,
             has_plain_bytes(job) ? "_bytes" : "");
    return pxi_cuda_launch(context, &pxi_cuda_module_tables, name,
                           grid_of(job, PXI_TABLE_LANE_COLUMNS), job);
}

static bool is_turned(const pxi_table_arguments *job)
{
    return job->image.height < MIN_BAND_HEIGHT &&
           pxi_magnitude(job->tables->row_stride) < pxi_magnitude(job->tables->pixel_stride);
}

static pxh_status write_turned(pxh_context *context, const pxi_table_arguments *job)
{
    char name[40];
    snprintf(name, sizeof name, "write_turned_tables_%s", pxh_type_name(job->tables->type));
    return pxi_cuda_launch(context, &pxi_cuda_module_tables, name,
                           grid_of(job, PXI_TABLE_LANE_COLUMNS * (job->image.height + 1) + 1), job);
}

/* The tiles take equal time, so their number just fills the card where the band height allows. */
static void cut_into_tiles(const pxh_context *context, pxi_table_arguments *job)
{
    const pxh_image *image = &job->image;
    job->strips = pxi_divide_up(image->width, PXI_TABLE_STRIP);
    const int64_t warps = WARPS_PER_MULTIPROCESSOR * (int64_t)context->cuda->card.multiprocessors;
    const int64_t bands = pxi_max(1, warps / (job->strips * image->channels));
    job->band_height = (int32_t)pxi_max(
        MIN_BAND_HEIGHT, pxi_min(pxi_divide_up(image->height, bands), MAX_BAND_HEIGHT));
    job->bands = pxi_divide_up(image->height, job->band_height);
}

static pxh_status find_carries(pxh_context *context, pxi_table_arguments *job)
{
    const pxh_type type = pxh_sum_type(job->image.type);
    const int64_t planes = job->image.channels * job->terms;
    const bool has_rights = job->strips > 1, has_bottoms = job->bands > 1 || job->posted_total;
    if (!has_rights && !has_bottoms)
        return PXH_OK;

    /* A row scan treats channels apart, so the elements of an edge stand as channels. */
    pxh_image rights = {0}, bottoms = {0}, corners;
    if (has_rights)
        PXI_TRY(
            pxi_cuda_scratch_image(context, job->strips, planes, job->image.height, type, &rights));
    if (has_bottoms)
        PXI_TRY(pxi_cuda_scratch_image(context, job->bands, planes, job->strips * PXI_TABLE_STRIP,
                                       type, &bottoms));
    job->rights = rights.data;
    job->bottoms = bottoms.data;
    PXI_TRY(launch(context, "sum_edges", job));
    if (has_rights)
        PXI_TRY(pxi_cuda_row_scan(context, &rights, &rights));
    if (job->bands > 1)
        PXI_TRY(pxi_cuda_row_scan(context, &bottoms, &bottoms));
    if (!has_bottoms || !(has_rights || job->posted_total))
        return PXH_OK;

    PXI_TRY(pxi_cuda_scratch_image(context, job->strips, planes * job->bands, 1, type, &corners));
    job->corners = corners.data;
    pxh_image ends = corners;
    ends.data = (uint64_t *)bottoms.data + PXI_TABLE_STRIP - 1;
    ends.pixel_stride *= PXI_TABLE_STRIP;
    ends.row_stride *= PXI_TABLE_STRIP;
    return pxi_cuda_row_scan(context, &ends, &corners);
}

pxh_status pxi_cuda_tables(pxh_context *context, const pxh_image *image, const pxh_image *tables,
                           int count, bool must_check_total)
{
    pxi_table_arguments job = {.image = *image, .terms = count};
    for (int i = 0; i < count; i++)
        job.tables[i] = pxi_crop(&tables[i], pxi_rect(1, 1, image->width, image->height));
    cut_into_tiles(context, &job);
    if (must_check_total)
        PXI_TRY(pxi_cuda_open_mailbox(context, &job.posted_total));
    PXI_TRY(find_carries(context, &job));
    PXI_TRY(is_turned(&job) ? write_turned(context, &job) : launch(context, "write_tables", &job));
    if (!must_check_total)
        return PXH_OK;

    /* The kernel posts the total as it starts, and goes on only if that fits. So the host need not
     * wait for the table, and the card has work while the caller prepares its next call. */
    PXI_TRY(pxi_cuda_await_mail(context));
    return pxi_check_total(*job.posted_total);
}
