/* Reading two frames into one form, with their mask. */
#include "motion/pair.h"

#include "files/array.h"
#include "search/mask.h"

static const char *mask_path;
static int64_t pages[2];

const command_option frame_options[] = {
    {"mask", 0, "FILE", parse_text, &mask_path,
     "Leave out the pixels that are black or transparent in this picture, of BEFORE's size"},
    {"pages", 0, "A,B", parse_pages, pages,
     "Take page A of BEFORE and page B of AFTER, counting from 1"},
    {0},
};

bool read_frames(const invocation *call, frame_pair *pair)
{
    pxh_form forms[2];
    for (int i = 0; i < 2; i++)
        if (!read_page(call->operands[i], pages[i], &pair->files[i]) ||
            !about_file(call->operands[i],
                        measure_picture(call->context, &pair->files[i], PXH_ALPHA_AUTO, &forms[i])))
            return false;
    for (int i = 0; i < 2; i++) {
        const pxh_form wanted = form_for_pair(&forms[i], &forms[1 - i]);
        if (!adapt_pixels(call->context, &pair->files[i].pixels, &forms[i], &wanted, false,
                          &pair->frames[i]))
            return false;
    }
    return !mask_path || read_mask(mask_path, &pair->mask);
}

void close_frames(frame_pair *pair)
{
    for (int i = 0; i < 2; i++) {
        close_picture(&pair->files[i]);
        destroy_array(&pair->frames[i].copy);
    }
    destroy_array(&pair->mask);
}
