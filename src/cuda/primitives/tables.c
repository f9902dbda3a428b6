/* Summed-area tables. */
#include "cuda/kernels/tables.h"

#include <stdio.h>

#include "core/image.h"
#include "cuda/primitives/operations.h"
#include "primitives/fit.h"

extern pxi_cuda_module pxi_cuda_module_tables;

/* The tallest band is short enough that a tile of 16-bit pixels sums within 32 bits. */
enum { NARROW = 24, MIN_BAND_HEIGHT = 16, MAX_BAND_HEIGHT = 64 };

/* Where the card reports an image's totals while it goes on to write the table. */
typedef struct mailbox {
    pxi_cuda_state state;
    uint64_t *totals; /* pinned */
    int64_t capacity;
    CUevent posted;
} mailbox;

static void destroy_mailbox(pxi_cuda_state *state)
{
    mailbox *box = (mailbox *)state;
    if (box->totals)
        pxi_driver.cuMemFreeHost(box->totals);
    if (box->posted)
        pxi_driver.cuEventDestroy(box->posted);
    pxi_free(box);
}

static pxh_status open_mailbox(pxh_context *context, int64_t count, mailbox **opened)
{
    static const char kind;
    mailbox *box = (mailbox *)pxi_cuda_find_state(context, &kind);
    if (!box) {
        box = pxi_allocate(sizeof *box);
        if (!box)
            return PXH_ERROR_MEMORY;
        *box = (mailbox){.state = {.kind = &kind, .destroy = destroy_mailbox}};
        pxi_cuda_keep_state(context, &box->state);
    }
    *opened = box;
    if (!box->posted)
        PXI_TRY(PXI_CUDA(cuEventCreate, &box->posted, CU_EVENT_DISABLE_TIMING));
    if (box->capacity >= count)
        return PXH_OK;
    void *memory = NULL;
    PXI_TRY(PXI_CUDA(cuMemHostAlloc, &memory, (size_t)count * sizeof *box->totals, 0));
    if (box->totals)
        pxi_driver.cuMemFreeHost(box->totals);
    box->totals = memory;
    box->capacity = count;
    return PXH_OK;
}

/* Whether the kernels for plain bytes apply. */
static bool has_plain_bytes(const pxi_table_arguments *job, int count)
{
    const pxh_image *image = &job->image;
    for (int i = 0; i < count; i++)
        if (!pxi_rows_are_contiguous(&job->tables[i]))
            return false;
    const int64_t offsets = (int64_t)(uintptr_t)image->data | image->row_stride | image->width;
    return image->type == PXH_UINT8 && image->channels == 1 && image->pixel_stride == 1 &&
           offsets % 4 == 0;
}

static pxh_status launch(pxh_context *context, const char *stage, int count,
                         const pxi_table_arguments *job)
{
    char name[40];
    snprintf(name, sizeof name, "%s_%s_%d%s", stage, pxh_type_name(job->tables->type), count,
             has_plain_bytes(job, count) ? "_bytes" : "");
    pxi_cuda_grid grid =
        pxi_grid_of(32 * job->image.channels * job->strips * job->bands, PXI_TABLE_THREADS);
    grid.shared_bytes = sizeof(double) * PXI_TABLE_THREADS * PXI_TABLE_LANE_COLUMNS;
    return pxi_cuda_launch(context, &pxi_cuda_module_tables, name, grid, job);
}

static pxh_status find_carries(pxh_context *context, int count, pxi_table_arguments *job)
{
    const pxh_type type = pxh_sum_type(job->image.type);
    const int64_t planes = job->image.channels * count;
    const bool has_rights = job->strips > 1, has_bottoms = job->bands > 1 || job->must_check_total;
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
    PXI_TRY(launch(context, "sum_edges", count, job));
    if (has_rights)
        PXI_TRY(pxi_cuda_row_scan(context, &rights, &rights));
    if (job->bands > 1)
        PXI_TRY(pxi_cuda_row_scan(context, &bottoms, &bottoms));
    if (!has_bottoms || !(has_rights || job->must_check_total))
        return PXH_OK;

    PXI_TRY(pxi_cuda_scratch_image(context, job->strips, planes * job->bands, 1, type, &corners));
    job->corners = corners.data;
    pxh_image ends = corners;
    ends.data = (uint64_t *)bottoms.data + PXI_TABLE_STRIP - 1;
    ends.pixel_stride *= PXI_TABLE_STRIP;
    ends.row_stride *= PXI_TABLE_STRIP;
    return pxi_cuda_row_scan(context, &ends, &corners);
}

/* The kernel checks the totals for itself, so the host need not hold it back while it looks. */
static pxh_status write_if_totals_fit(pxh_context *context, const pxi_table_arguments *job)
{
    mailbox *box = NULL;
    PXI_TRY(open_mailbox(context, job->image.channels, &box));
    pxh_image to = pxh_image_view(box->totals, job->image.channels, 1, 1, PXH_UINT64);
    to.memory = PXH_MEMORY_CUDA;
    pxh_image from = to;
    from.data = (uint64_t *)job->corners + job->bands * job->strips - 1;
    from.pixel_stride *= job->bands * job->strips;
    PXI_TRY(pxi_cuda_copy(context, &from, &to));
    PXI_TRY(PXI_CUDA(cuEventRecord, box->posted, pxi_cuda_stream(context)));
    PXI_TRY(launch(context, "write_tables", 1, job));
    PXI_TRY(PXI_CUDA(cuEventSynchronize, box->posted));
    for (int64_t channel = 0; channel < job->image.channels; channel++)
        PXI_TRY(pxi_check_total(box->totals[channel]));
    return PXH_OK;
}

pxh_status pxi_cuda_tables(pxh_context *context, const pxh_image *image, const pxh_image *tables,
                           int count, bool must_check_total)
{
    const bool is_turned = pxi_is_narrow(image, NARROW);
    pxi_table_arguments job = {.image = is_turned ? pxi_transposed(image) : *image,
                               .must_check_total = must_check_total};
    for (int i = 0; i < count; i++) {
        const pxh_image inner = pxi_crop(&tables[i], pxi_rect(1, 1, image->width, image->height));
        const int term =
            is_turned && i >= PXI_TERM_TIMES_X ? PXI_TERM_TIMES_X + PXI_TERM_TIMES_Y - i : i;
        job.tables[term] = is_turned ? pxi_transposed(&inner) : inner;
    }
    job.strips = pxi_divide_up(job.image.width, PXI_TABLE_STRIP);
    job.band_height = MAX_BAND_HEIGHT;
    const int64_t threads_per_band = 32 * job.strips * image->channels;
    while (job.band_height > MIN_BAND_HEIGHT &&
           threads_per_band * (job.image.height / job.band_height) < pxi_enough_threads(context))
        job.band_height /= 2;
    job.bands = pxi_divide_up(job.image.height, job.band_height);
    PXI_TRY(find_carries(context, count, &job));
    return must_check_total ? write_if_totals_fit(context, &job)
                            : launch(context, "write_tables", count, &job);
}
