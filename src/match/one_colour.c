/* A template of one colour, with its method changed to ssd so that bounds apply. */
#include "match/one_colour.h"

/* With more, two sums of 16-bit squares could round to one difference. */
enum { MOST_SAMPLES = 1 << 17 };

/* It borrows the pixels and the mask. */
typedef struct stand_in_attachment {
    pxi_attachment attachment;
    pxh_template templ;
} stand_in_attachment;

static const char stand_in_kind;

static void destroy_stand_in(pxi_attachment *attachment)
{
    pxi_destroy_attachments(&((stand_in_attachment *)attachment)->templ);
    pxi_free(attachment);
}

static bool is_ranked_by_difference(const pxi_search *search)
{
    const pxi_scoring *scoring = &search->templ->pattern.scoring;
    return pxi_is_centred(scoring->method) && scoring->variance == 0 && !scoring->is_float &&
           !scoring->is_glyph &&
           (search->templ->pattern.pixels.type == PXH_UINT8 ||
            scoring->pixels * scoring->planes <= MOST_SAMPLES) &&
           pxi_wants_only_best(search) && search->threshold <= 0 && !search->exhaustive &&
           search->found.count == 0;
}

pxh_status pxi_find_stand_in(const pxi_search *search, const pxh_template **stand_in)
{
    const pxh_template *templ = search->templ;
    *stand_in = NULL;
    if (!is_ranked_by_difference(search))
        return PXH_OK;
    stand_in_attachment *held =
        (stand_in_attachment *)pxi_find_attachment(templ, &stand_in_kind, 0);
    if (!held) {
        held = pxi_allocate(sizeof *held);
        if (!held)
            return PXH_ERROR_MEMORY;
        *held = (stand_in_attachment){{.kind = &stand_in_kind, .destroy = destroy_stand_in},
                                      {.matcher = templ->matcher,
                                       .width = templ->width,
                                       .height = templ->height,
                                       .channels = templ->channels,
                                       .pattern = templ->pattern}};
        held->templ.pattern.scoring.method = PXH_SSD;
        pxi_attach(templ, &held->attachment);
    }
    *stand_in = &held->templ;
    return PXH_OK;
}

void pxi_adopt_nearest(pxi_search *search, const pxi_search *by_distance)
{
    search->found = by_distance->found;
    if (search->found.count == 0)
        return;
    pxi_candidate *nearest = search->found.items;
    nearest->similarity =
        pxi_is_cosine(search->templ->pattern.scoring.method) && nearest->difference == 0;
}
