/* Passing an engine's 32-bit cross sums to the kernel that scores grey bytes. */
#include "cpu/dense/short_cut.h"

pxh_status pxi_start_short_cut(pxi_tile *tile, pxi_short_cut *cut)
{
    const pxh_template *templ = tile->templ;
    const pxi_scoring *scoring = &templ->pattern.scoring;
    tile->has_unusable = false;
    PXI_TRY(tile->dense->engine->start_pass(tile->dense->operands, tile));

    const int64_t lead = pxi_round_up(templ->width, 16) + 16;
    const int64_t pitch = pxi_round_up(tile->pixels.width, PXI_ROW_PADDING) + lead;
    const int64_t block = PXI_GREY_ROWS * pitch, rows = pxi_max(PXI_GREY_ROWS, tile->block_rows);
    uint32_t *words = NULL;
    PXI_TAKE(words, tile->scratch, lead + 2 * block + (rows + 2) * pitch);
    memset(words, 0, sizeof *words * (size_t)(lead + 2 * block));
    const int32_t pivot = (int32_t)(scoring->pivot[0] - tile->frame.template_pivot[0]);
    const int64_t weight_sum = (int64_t)scoring->residual[0] + pivot * scoring->pixels;
    const pxi_grey_tile grey = {
        .pixels = tile->pixels.data,
        .pixel_pitch = tile->pixels.row_stride,
        .template_width = templ->width,
        .template_height = templ->height,
        .offset = (uint32_t)((int64_t)tile->frame.pivot[0] * weight_sum),
        .pivot = pivot,
        .residual = (int32_t)scoring->residual[0],
        .per_norm = (float)sqrt((double)scoring->pixels / scoring->variance),
        .most = (float)(1 - PXI_ESTIMATE_ERROR),
        .sums = words + lead,
        .squares = words + lead + block,
        .window_sums = words + lead + 2 * block + rows * pitch,
        .pitch = pitch,
    };
    *cut = (pxi_short_cut){tile, grey, words + lead + 2 * block, rows};
    return PXH_OK;
}

bool pxi_take_short_cut(const pxi_short_cut *cut, const pxh_image *scores, int64_t y)
{
    pxi_tile *tile = cut->tile;
    const int64_t rows = pxi_min(cut->block_rows, tile->height - y), pitch = cut->grey.pitch;
    for (int64_t row = 0; row < rows; row += tile->block_rows)
        tile->dense->engine->sum_words(tile->dense->operands, tile, y + row,
                                       cut->crosses + row * pitch, pitch);
    bool has_uncertain = false;
    for (int64_t row = 0; row < rows; row += PXI_GREY_ROWS)
        has_uncertain |= PXI_KERNELS(tile->isa, grey)
                             ->score_rows(&cut->grey, cut->crosses + row * pitch, scores, y + row);
    return has_uncertain;
}
