#include "cpu/match/tile.h"

#include "cpu/match/exact.h"

bool pxi_read_tile_row(const pxi_tile *tile, int plane, int64_t y, double *values, double *flags)
{
    const pxi_samples_kernels *kernels = PXI_KERNELS(tile->isa, samples);
    const pxi_plane_reader reader =
        pxi_read_plane(&tile->pixels, &tile->templ->pattern.scoring, plane, tile->frame.scale,
                       tile->frame.pivot[plane]);
    kernels->read(&reader, pxi_rect(0, y, tile->pixels.width, 1), values, 0);
    return flags && kernels->screen(values, tile->pixels.width, tile->clip, flags);
}

static void bound_rounding(pxi_tile *tile)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    pxi_frame *frame = &tile->frame;
    if (!scoring->is_float && frame->most_squares < 0x1p52)
        return;
    const double down = (double)(scoring->planes * tile->pixels.height);
    const double across = (double)tile->width * (0.5 + 8 / (double)tile->templ->width);
    const double error = (down + across + 16) * 0x1p-53;
    frame->squares_error = error * frame->most_squares + 0x1p-900;
    frame->sum_error = error * sqrt((double)scoring->pixels * frame->most_squares);
}

/* `leaving` is negative while the first windows fill. */
static void slide_down(const pxi_tile *tile, const pxi_box_sums *box, int64_t entering,
                       int64_t leaving)
{
    const pxi_rows_kernels *kernels = PXI_KERNELS(tile->isa, rows);
    const int64_t width = tile->pixels.width;
    for (int plane = 0; plane < tile->templ->pattern.scoring.planes; plane++) {
        pxi_read_tile_row(tile, plane, entering, box->entering, box->entering_flags);
        if (leaving >= 0)
            pxi_read_tile_row(tile, plane, leaving, box->leaving, box->leaving_flags);
        kernels->slide_columns(box->entering, box->leaving, width, box->columns.sum[plane],
                               box->columns.squares);
    }
    if (!tile->has_unusable)
        return;
    kernels->slide_columns(box->entering_flags, box->leaving_flags, width, box->columns.unusable,
                           NULL);
    memset(box->entering_flags, 0, sizeof(double) * (size_t)width);
    memset(box->leaving_flags, 0, sizeof(double) * (size_t)width);
}

pxh_status pxi_start_box_sums(pxi_tile *tile, pxi_box_sums *box)
{
    enum { LEAD = PXI_ALIGNMENT / sizeof(double) }; /* zeros ahead of the first row */
    const int planes = tile->templ->pattern.scoring.planes;
    const int64_t pitch = pxi_round_up(tile->pixels.width, LEAD) + PXI_ROW_PADDING;
    const int64_t count = LEAD + (planes + (tile->has_unusable ? 6 : 3)) * pitch;
    double *rows = NULL;
    PXI_TAKE(rows, tile->scratch, count);
    rows = (double *)memset(rows, 0, sizeof *rows * (size_t)count) + LEAD;
    *box = (pxi_box_sums){
        .entering = rows, .leaving = rows + pitch, .columns.squares = rows + 2 * pitch};
    for (int plane = 0; plane < planes; plane++)
        box->columns.sum[plane] = rows + (3 + plane) * pitch;
    if (tile->has_unusable) {
        box->columns.unusable = rows + (3 + planes) * pitch;
        box->entering_flags = box->columns.unusable + pitch;
        box->leaving_flags = box->entering_flags + pitch;
    }
    for (int64_t y = 0; y < tile->templ->height - 1; y++)
        slide_down(tile, box, y, -1);
    bound_rounding(tile);
    return PXH_OK;
}

void pxi_advance_box_sums(const pxi_tile *tile, const pxi_box_sums *box, int64_t y,
                          const pxi_sum_rows *sums)
{
    const pxi_rows_kernels *kernels = PXI_KERNELS(tile->isa, rows);
    const int64_t side = tile->templ->width;
    slide_down(tile, box, y + tile->templ->height - 1, y - 1);
    kernels->slide_across(box->columns.squares, side, tile->width, sums->squares);
    for (int plane = 0; plane < tile->templ->pattern.scoring.planes; plane++)
        kernels->slide_across(box->columns.sum[plane], side, tile->width, sums->sum[plane]);
    if (tile->has_unusable)
        kernels->slide_across(box->columns.unusable, side, tile->width, sums->unusable);
}
