/* Sliding each window's sum and sum of squares down a tile, with a bound on their rounding. */
#include "cpu/dense/box_sums.h"

#include "cpu/dense/tile.h"

static void bound_rounding(pxi_tile *tile)
{
    const pxi_scoring *scoring = &tile->templ->pattern.scoring;
    pxi_frame *frame = &tile->frame;
    if (!scoring->is_float && frame->most_squares < 0x1p52)
        return;
    const double down = (double)(scoring->planes * tile->pixels.height);
    const double across = (double)tile->pixels.width * (0.5 + 8 / (double)tile->templ->width);
    const double error = (down + across + 16) * 0x1p-53;
    frame->squares_error = error * frame->most_squares + 0x1p-900;
    frame->sum_error = error * sqrt((double)scoring->pixels * frame->most_squares);
}

/* Copies the two rows with their unusable pixels zeroed, and slides the copies. */
static void slide_screened(const pxi_tile *tile, const pxi_box_sums *box, int64_t entering,
                           int64_t leaving)
{
    const pxi_samples_kernels *kernels = PXI_KERNELS(tile->isa, samples);
    const int planes = tile->templ->pattern.scoring.planes;
    const int64_t width = tile->pixels.width, rows[2] = {entering, leaving};
    double *flags =
        memset(box->screened + 2 * box->pitch, 0, sizeof(double) * 2 * (size_t)box->pitch);
    pxi_plane_reader copies = {pxh_image_view(box->screened, box->pitch, 4, 1, PXH_FLOAT64), 1, 0};
    copies.pixels.width = pxi_round_up(width, PXI_LANE_COLUMNS);
    for (int plane = 0; plane < planes; plane++) {
        for (int64_t i = 0; i < 1 + (leaving >= 0); i++) {
            double *values = box->screened + i * box->pitch;
            kernels->read(&box->readers[plane], pxi_rect(0, rows[i], width, 1), values, 0);
            kernels->screen(values, width, tile->clip, flags + i * box->pitch);
        }
        kernels->slide_down(&copies, 0, leaving < 0 ? -1 : 1, box->columns[1 + plane],
                            box->columns[0]);
    }
    kernels->slide_down(&copies, 2, 3, box->columns[1 + planes], box->columns[2 + planes]);
}

/* `leaving` is negative while the first windows fill. */
static void slide_down(const pxi_tile *tile, const pxi_box_sums *box, int64_t entering,
                       int64_t leaving)
{
    if (box->screened)
        slide_screened(tile, box, entering, leaving);
    for (int plane = 0; !box->screened && plane < tile->templ->pattern.scoring.planes; plane++)
        PXI_KERNELS(tile->isa, samples)
            ->slide_down(&box->readers[plane], entering, leaving, box->columns[1 + plane],
                         box->columns[0]);
}

pxh_status pxi_start_box_sums(pxi_tile *tile)
{
    pxi_box_sums *box = &tile->box;
    const int planes = tile->templ->pattern.scoring.planes;
    const bool screens = tile->has_unusable || tile->pixels.width < PXI_LANE_COLUMNS;
    const int64_t lead = pxi_round_up(tile->templ->width, 8) + PXI_ROW_PADDING / 4;
    box->pitch = lead + pxi_round_up(tile->pixels.width, 8) + PXI_ROW_PADDING / 4;
    box->count = 1 + planes + tile->has_unusable;
    const int64_t row_count = planes + 3, count = (row_count + 1 + (screens ? 4 : 0)) * box->pitch;
    double *rows = NULL;
    PXI_TAKE(rows, tile->scratch, count);
    memset(rows, 0, sizeof *rows * (size_t)count);
    for (int64_t i = 0; i < row_count; i++)
        box->columns[i] = rows + i * box->pitch + lead;
    box->spare = rows + row_count * box->pitch;
    box->screened = screens ? rows + (row_count + 1) * box->pitch : NULL;
    for (int plane = 0; plane < planes; plane++)
        box->readers[plane] = pxi_tile_reader(tile, plane);
    for (int64_t y = 0; y < tile->templ->height - 1; y++)
        slide_down(tile, box, y, -1);
    bound_rounding(tile);
    return PXH_OK;
}

void pxi_advance_box_sums(const pxi_tile *tile, int64_t y, int64_t count)
{
    const pxi_box_sums *box = &tile->box;
    const int planes = tile->templ->pattern.scoring.planes;
    for (int64_t row = 0; row < count; row++) {
        const int64_t offset = row * tile->sums.pitch;
        double *sums[PXI_BOX_ROWS] = {tile->sums.squares + offset};
        for (int plane = 0; plane < planes; plane++)
            sums[1 + plane] = tile->sums.sum[plane] + offset;
        sums[1 + planes] = tile->sums.unusable + offset;
        sums[2 + planes] = box->spare;
        slide_down(tile, box, y + row + tile->templ->height - 1, y + row - 1);
        for (int i = 0; i < box->count; i += 2)
            PXI_KERNELS(tile->isa, rows)
                ->slide_across((const double *const *)box->columns + i, tile->templ->width,
                               tile->width, sums + i);
    }
}
