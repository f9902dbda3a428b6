/* Running sums: pxh_integral, pxh_moment_tables, pxh_row_scan and pxh_phasor_scan. */
#include "core/image.h"
#include "primitives/fit.h"
#include "primitives/primitives.h"

enum { NARROW = 16 };

pxh_type pxh_sum_type(pxh_type type)
{
    return pxi_type_is_float(type) ? PXH_FLOAT64 : PXH_INT64;
}

static pxh_image shape_like(const pxh_image *image, uint64_t border, pxh_type type)
{
    return (pxh_image){.width = (int64_t)((uint64_t)image->width + border),
                       .height = (int64_t)((uint64_t)image->height + border),
                       .channels = image->channels,
                       .type = type};
}

static pxh_status fill_tables(pxh_context *context, const pxh_image *image, const pxh_image *tables,
                              int count)
{
    if (pxi_image_is_empty(image)) {
        for (int i = 0; i < count; i++)
            PXI_TRY(pxi_fill_with_zeros(context, &tables[i]));
        return PXH_OK;
    }
    bool must_check_total = false;
    PXI_TRY(pxi_check_tables_fit(context, image, count, tables->type, &must_check_total));
    if (!pxi_is_narrow(image, NARROW))
        return PXI_BACKEND(context, primitives)
            ->tables(context, image, tables, count, must_check_total);

    /* The transposed image has the transposed tables, with x and y changing places. */
    static const int turned_term[] = {PXI_TERM_VALUE, PXI_TERM_SQUARE, PXI_TERM_TIMES_Y,
                                      PXI_TERM_TIMES_X};
    const pxh_image turned = pxi_transposed(image);
    pxh_image turned_tables[PXI_TERM_COUNT];
    for (int i = 0; i < count; i++)
        turned_tables[i] = pxi_transposed(&tables[turned_term[i]]);
    return PXI_BACKEND(context, primitives)
        ->tables(context, &turned, turned_tables, count, must_check_total);
}

pxh_status pxh_integral(pxh_context *context, const pxh_image *image, const pxh_image *table)
{
    PXI_TRY(pxi_check_real(context, image, "the image"));
    PXI_REQUIRE(table);
    const bool is_compact = table->type == PXH_UINT32 && !pxi_type_is_float(image->type);
    const pxh_image shape =
        shape_like(image, 1, is_compact ? PXH_UINT32 : pxh_sum_type(image->type));
    PXI_TRY(pxi_check_result(context, table, "the table", shape, image, "the image"));
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, fill_tables(context, image, table, 1));
}

/* Tables that are the planes of one array may interleave without sharing an element. */
static bool are_planes_of_one_array(const pxh_image *tables)
{
    const intptr_t step = (intptr_t)tables[1].data - (intptr_t)tables[0].data;
    for (int i = 1; i < PXI_TERM_COUNT; i++)
        if ((intptr_t)tables[i].data - (intptr_t)tables[i - 1].data != step ||
            tables[i].row_stride != tables->row_stride ||
            tables[i].pixel_stride != tables->pixel_stride)
            return false;
    pxh_image all = *tables;
    all.channels = PXI_TERM_COUNT;
    all.channel_stride = step;
    return tables->channels == 1 && pxi_check_output(&all, "the tables", all.width, all.height,
                                                     all.channels, all.type) == PXH_OK;
}

pxh_status pxh_moment_tables(pxh_context *context, const pxh_image *image,
                             const pxh_image tables[4])
{
    PXI_TRY(pxi_check_real(context, image, "the image"));
    PXI_REQUIRE(tables);
    const pxh_image shape = shape_like(image, 1, pxh_sum_type(image->type));
    for (int i = 0; i < PXI_TERM_COUNT; i++)
        PXI_TRY(pxi_check_result(context, &tables[i], "a table", shape, image, "the image"));
    if (!are_planes_of_one_array(tables))
        for (int i = 0; i < PXI_TERM_COUNT; i++)
            for (int j = 0; j < i; j++)
                PXI_TRY(pxi_check_apart(&tables[i], "a table", &tables[j], "another"));
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, fill_tables(context, image, tables, PXI_TERM_COUNT));
}

static pxh_status scan_rows(pxh_context *context, const pxh_image *image, const pxh_image *sums)
{
    PXI_TRY(pxi_check_row_sums_fit(context, image));
    return PXI_BACKEND(context, primitives)->row_scan(context, image, sums);
}

pxh_status pxh_row_scan(pxh_context *context, const pxh_image *image, const pxh_image *sums)
{
    PXI_TRY(pxi_check_real(context, image, "the image"));
    const pxh_image shape = shape_like(image, 0, pxh_sum_type(image->type));
    PXI_TRY(pxi_check_result(context, sums, "the output", shape, image, "the image"));
    if (pxi_image_is_empty(image))
        return PXH_OK;
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context, scan_rows(context, image, sums));
}

pxh_status pxh_phasor_scan(pxh_context *context, const pxh_image *phase, double start_real,
                           double start_imaginary, const pxh_image *phasors)
{
    PXI_TRY(pxi_check_operand(context, phase, "the phase"));
    if (!pxi_type_is_float(phase->type))
        return PXI_FAIL(PXH_ERROR_TYPE, "the phase is %s but must be float32 or float64",
                        pxh_type_name(phase->type));
    const pxh_image shape =
        shape_like(phase, 0, phase->type == PXH_FLOAT32 ? PXH_COMPLEX64 : PXH_COMPLEX128);
    PXI_TRY(pxi_check_result(context, phasors, "the output", shape, phase, "the phase"));
    if (pxi_image_is_empty(phase))
        return PXH_OK;
    PXI_TRY(pxi_begin_call(context));
    return pxi_end_call(context,
                        PXI_BACKEND(context, primitives)
                            ->phasor_scan(context, phase, start_real, start_imaginary, phasors));
}
