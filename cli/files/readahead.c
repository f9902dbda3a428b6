#include "files/readahead.h"

#include "files/codec.h"

enum { MAX_READERS = 16, SLOTS_PER_READER = 2 };

typedef struct slot {
    picture image;
    char *failure;
    int64_t bytes;
    bool is_ready;
} slot;

struct readahead {
    const GArray *inputs;
    int64_t page;
    int64_t largest_bytes;
    GThread *readers[MAX_READERS];
    size_t reader_count;
    GRWLock codecs; /* shared while decoding; see read_input */

    GMutex lock; /* guards the rest */
    GCond changed;
    slot slots[MAX_READERS * SLOTS_PER_READER];
    size_t started, taken; /* counts of inputs */
    int64_t bytes_held;
    bool is_stopping;
};

static slot *slot_of(readahead *queue, size_t index)
{
    return &queue->slots[index % G_N_ELEMENTS(queue->slots)];
}

/* The file that is wanted next never waits, so the queue always moves. */
static bool reserve_memory(readahead *queue, size_t index, int64_t bytes)
{
    g_mutex_lock(&queue->lock);
    while (!queue->is_stopping && index != queue->taken &&
           queue->bytes_held + bytes > 2 * queue->largest_bytes)
        g_cond_wait(&queue->changed, &queue->lock);
    queue->bytes_held += bytes;
    slot_of(queue, index)->bytes = bytes;
    const bool is_wanted = !queue->is_stopping;
    g_mutex_unlock(&queue->lock);
    return is_wanted;
}

static bool open_input(const readahead *queue, const input *file, picture *image)
{
    return queue->page > 0 ? open_picture(file->path, queue->page, image)
                           : open_pages(file->path, image);
}

/* libvips has one error buffer for all threads, so a failure is repeated alone to learn its
 * cause. What came from a pipe cannot be. */
static void explain_failure(readahead *queue, const input *file)
{
    if (g_str_equal(file->path, "-") || !g_file_test(file->path, G_FILE_TEST_IS_REGULAR))
        return;
    picture again;
    g_rw_lock_writer_lock(&queue->codecs);
    if (open_input(queue, file, &again))
        decode_picture(&again);
    close_picture(&again);
    g_rw_lock_writer_unlock(&queue->codecs);
}

static bool read_input(readahead *queue, size_t index, picture *image)
{
    const input *file = &g_array_index(queue->inputs, input, index);
    g_rw_lock_reader_lock(&queue->codecs);
    bool is_read = open_input(queue, file, image);
    g_rw_lock_reader_unlock(&queue->codecs);
    if (is_read && !image->pixels.data && picture_size(image) <= queue->largest_bytes &&
        reserve_memory(queue, index, picture_size(image))) {
        g_rw_lock_reader_lock(&queue->codecs);
        is_read = decode_picture(image);
        g_rw_lock_reader_unlock(&queue->codecs);
    }
    if (!is_read && !image->is_unrecognised && queue->reader_count > 1)
        explain_failure(queue, file);
    return is_read;
}

static void *read_inputs(void *argument)
{
    readahead *queue = argument;
    g_mutex_lock(&queue->lock);
    while (!queue->is_stopping && queue->started < queue->inputs->len) {
        if (queue->started >= queue->taken + SLOTS_PER_READER * queue->reader_count) {
            g_cond_wait(&queue->changed, &queue->lock);
            continue;
        }
        const size_t index = queue->started++;
        slot *next = slot_of(queue, index);
        g_mutex_unlock(&queue->lock);
        if (!read_input(queue, index, &next->image))
            next->failure = g_strdup(failure_message());
        g_mutex_lock(&queue->lock);
        next->is_ready = true;
        g_cond_broadcast(&queue->changed);
    }
    g_mutex_unlock(&queue->lock);
    leave_codecs();
    return NULL;
}

readahead *start_readahead(const GArray *inputs, int64_t page, int64_t largest_bytes, int threads)
{
    readahead *queue = g_new(readahead, 1);
    *queue = (readahead){.inputs = inputs,
                         .page = page,
                         .largest_bytes = largest_bytes,
                         .reader_count = MIN((size_t)MIN(threads, MAX_READERS), inputs->len)};
    g_rw_lock_init(&queue->codecs);
    g_mutex_init(&queue->lock);
    g_cond_init(&queue->changed);
    for (size_t i = 0; i < queue->reader_count; i++)
        queue->readers[i] = g_thread_new("reader", read_inputs, queue);
    return queue;
}

bool take_picture(readahead *queue, picture *image)
{
    g_mutex_lock(&queue->lock);
    slot *next = slot_of(queue, queue->taken);
    while (!next->is_ready)
        g_cond_wait(&queue->changed, &queue->lock);
    g_autofree char *failure = next->failure;
    *image = next->image;
    queue->bytes_held -= next->bytes;
    queue->taken++;
    *next = (slot){0};
    g_cond_broadcast(&queue->changed);
    g_mutex_unlock(&queue->lock);
    return !failure || FAIL("%s", failure);
}

void stop_readahead(readahead *queue)
{
    g_mutex_lock(&queue->lock);
    queue->is_stopping = true;
    g_cond_broadcast(&queue->changed);
    g_mutex_unlock(&queue->lock);
    for (size_t i = 0; i < queue->reader_count; i++)
        g_thread_join(queue->readers[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(queue->slots); i++) {
        close_picture(&queue->slots[i].image);
        g_free(queue->slots[i].failure);
    }
    g_rw_lock_clear(&queue->codecs);
    g_mutex_clear(&queue->lock);
    g_cond_clear(&queue->changed);
    g_free(queue);
}
