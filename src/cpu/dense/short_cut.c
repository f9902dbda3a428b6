/* Passing an engine's 32-bit cross sums to the kernel that scores bytes. */
#include "cpu/dense/short_cut.h"

pxh_status pxi_start_short_cut(pxi_tile *tile, pxi_short_cut *cut)
{
    const pxh_template *templ = tile->templ;
    const pxi_scoring *scoring = &templ->pattern.scoring;
    tile->has_unusable = false;
    PXI_TRY(tile->dense->engine->start_pass(tile->dense->operands, tile));

    const int64_t lead = pxi_round_up(templ->width, 16) + 16;
    const int64_t pitch = pxi_round_up(tile->pixels.width, PXI_ROW_PADDING) + lead;
    const int planes = scoring->planes;
    const int64_t rows = pxi_max(PXI_ZNCC_ROWS, tile->block_rows);
    const int64_t zeroed = lead + (int64_t)(1 + planes) * PXI_ZNCC_ROWS * pitch;
    uint32_t *words = NULL;
    PXI_TAKE(words, tile->scratch, zeroed + (rows + 1 + planes) * pitch);
    memset(words, 0, sizeof *words * (size_t)zeroed);
    pxi_zncc_tile zncc = {
        .planes = planes,
        .pixels = tile->pixels.data,
        .pixel_pitch = tile->pixels.row_stride,
        .plane_pitch = tile->pixels.channel_stride,
        .template_width = templ->width,
        .template_height = templ->height,
        .per_norm = (float)sqrt((double)scoring->pixels / scoring->variance),
        .most = (float)(1 - PXI_ESTIMATE_ERROR),
        .columns = words + lead,
        .windows = words + zeroed + rows * pitch,
        .pitch = pitch,
    };
    for (int plane = 0; plane < planes; plane++) {
        zncc.pivot[plane] = (int32_t)(scoring->pivot[plane] - tile->frame.template_pivot[plane]);
        zncc.residual[plane] = (int32_t)scoring->residual[plane];
        const int64_t weight_sum = zncc.residual[plane] + zncc.pivot[plane] * scoring->pixels;
        zncc.offset += (uint32_t)((int64_t)tile->frame.pivot[plane] * weight_sum);
    }
    *cut = (pxi_short_cut){tile, zncc, words + zeroed, rows};
    return PXH_OK;
}

bool pxi_take_short_cut(const pxi_short_cut *cut, const pxh_image *scores, int64_t y)
{
    pxi_tile *tile = cut->tile;
    const int64_t rows = pxi_min(cut->block_rows, tile->height - y), pitch = cut->zncc.pitch;
    for (int64_t row = 0; row < rows; row += tile->block_rows)
        tile->dense->engine->sum_words(tile->dense->operands, tile, y + row,
                                       cut->crosses + row * pitch, pitch);
    bool has_uncertain = false;
    for (int64_t row = 0; row < rows; row += PXI_ZNCC_ROWS)
        has_uncertain |= PXI_KERNELS(tile->isa, zncc)
                             ->score_rows(&cut->zncc, cut->crosses + row * pitch, scores, y + row);
    return has_uncertain;
}
