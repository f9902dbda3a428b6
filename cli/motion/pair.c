/* Reading two frames into one form, with their mask. */
#include "motion/pair.h"

#include "files/array.h"
#include "files/codec.h"
#include "options.h"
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

typedef struct page_job {
    const char *path;
    picture *image;
} page_job;

static void *read_second_frame(void *argument)
{
    const page_job *job = argument;
    const bool is_read = read_page(job->path, pages[1], job->image);
    forget_failure();
    leave_codecs();
    return is_read ? argument : NULL;
}

/* Decoding takes longer than tracking. libvips has one error buffer for all threads, so a failure
 * only closes both frames, for them to be read again in turn. A pipe could not be. */
static bool read_together(char *const *paths, picture files[2])
{
    for (int i = 0; i < 2; i++)
        if (common.threads < 2 || g_str_equal(paths[i], "-") ||
            !g_file_test(paths[i], G_FILE_TEST_IS_REGULAR))
            return false;
    page_job second = {paths[1], &files[1]};
    GThread *reader = g_thread_try_new("reader", read_second_frame, &second, NULL);
    const bool has_first = reader && read_page(paths[0], pages[0], &files[0]);
    if (reader && g_thread_join(reader) && has_first)
        return true;
    forget_failure();
    close_picture(&files[0]);
    close_picture(&files[1]);
    return false;
}

bool read_frames(const invocation *call, frame_pair *pair)
{
    pxh_form forms[2];
    const bool are_read = read_together(call->operands, pair->files);
    for (int i = 0; i < 2; i++)
        if (!(are_read || read_page(call->operands[i], pages[i], &pair->files[i])) ||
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
