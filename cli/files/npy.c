#include "files/npy.h"

#include <inttypes.h>

#include "failure.h"
#include "files/samples.h"

#define MAGIC "\x93NUMPY"
#define NATIVE_ORDER (PXI_IS_BIG_ENDIAN ? '>' : '<')

enum { MAGIC_SIZE = sizeof MAGIC - 1, MAX_AXES = 4, HEADER_SIZE = 128 };

static const char *const type_codes[] = {
    [PXH_UINT8] = "u1",       [PXH_UINT16] = "u2", [PXH_INT16] = "i2", [PXH_FLOAT32] = "f4",
    [PXH_FLOAT64] = "f8",     [PXH_BOOL] = "b1",   [PXH_INT8] = "i1",  [PXH_UINT32] = "u4",
    [PXH_INT32] = "i4",       [PXH_UINT64] = "u8", [PXH_INT64] = "i8", [PXH_COMPLEX64] = "c8",
    [PXH_COMPLEX128] = "c16",
};

/* The header is a Python dictionary, which is not followed by a zero byte. */
typedef struct cursor {
    const char *next, *end;
} cursor;

typedef struct header {
    pxh_type type;
    bool is_half, is_swapped, is_fortran;
    int axes;
    int64_t shape[MAX_AXES];
} header;

static bool refuse_header(void)
{
    return FAIL("the .npy header is damaged");
}

/* Skips spaces, and then `word` if it is next. */
static bool take(cursor *text, const char *word)
{
    while (text->next < text->end && (*text->next == ' ' || *text->next == '\n'))
        text->next++;
    const size_t length = strlen(word);
    if ((size_t)(text->end - text->next) < length || memcmp(text->next, word, length) != 0)
        return false;
    text->next += length;
    return true;
}

static bool take_string(cursor *text, char *string, size_t room)
{
    if (!take(text, "'") && !take(text, "\""))
        return false;
    const char *close = memchr(text->next, text->next[-1], (size_t)(text->end - text->next));
    if (!close || (size_t)(close - text->next) >= room)
        return false;
    memset(string, 0, room);
    memcpy(string, text->next, (size_t)(close - text->next));
    text->next = close + 1;
    return true;
}

static bool take_length(cursor *text, int64_t *length)
{
    take(text, "");
    const char *start = text->next;
    for (*length = 0; text->next < text->end && *text->next >= '0' && *text->next <= '9';)
        if (__builtin_mul_overflow(*length, 10, length) ||
            __builtin_add_overflow(*length, *text->next++ - '0', length))
            return false;
    const bool has_digits = text->next > start;
    take(text, "L"); /* Python 2 wrote this */
    return has_digits;
}

static bool take_type(cursor *text, header *found)
{
    char code[16];
    if (take(text, "["))
        return FAIL("the array holds records, not numbers");
    if (!take_string(text, code, sizeof code) || !code[0] || !strchr("<>|=", code[0]))
        return refuse_header();
    found->is_swapped = (code[0] == '<' || code[0] == '>') && code[0] != NATIVE_ORDER;
    found->is_half = strcmp(code + 1, "f2") == 0;
    for (size_t type = 0; type < sizeof type_codes / sizeof *type_codes; type++)
        if (strcmp(found->is_half ? "u2" : code + 1, type_codes[type]) == 0) {
            found->type = (pxh_type)type;
            return true;
        }
    return FAIL("the array's type, '%s', is not supported; save it as float32, for one", code);
}

static bool take_order(cursor *text, header *found)
{
    found->is_fortran = take(text, "True");
    return found->is_fortran || take(text, "False") || refuse_header();
}

static bool take_shape(cursor *text, header *found)
{
    if (!take(text, "("))
        return refuse_header();
    for (found->axes = 0; !take(text, ")"); found->axes++) {
        int64_t length = 0;
        if (!take_length(text, &length))
            return refuse_header();
        if (found->axes == MAX_AXES)
            return FAIL("the array has more than four axes: pages, rows, columns and channels");
        found->shape[found->axes] = length;
        if (!take(text, ",") && (text->next == text->end || *text->next != ')'))
            return refuse_header();
    }
    return true;
}

static bool parse_header(cursor text, header *found)
{
    static const struct {
        const char *key;
        bool (*take_value)(cursor *text, header *found);
    } fields[] = {{"descr", take_type}, {"fortran_order", take_order}, {"shape", take_shape}};
    enum { FIELD_COUNT = sizeof fields / sizeof *fields };
    unsigned seen = 0;
    if (!take(&text, "{"))
        return refuse_header();
    while (!take(&text, "}")) {
        char key[16];
        int field = 0;
        if (!take_string(&text, key, sizeof key) || !take(&text, ":"))
            return refuse_header();
        while (field < FIELD_COUNT && strcmp(key, fields[field].key) != 0)
            field++;
        if (field == FIELD_COUNT)
            return refuse_header();
        if (!fields[field].take_value(&text, found))
            return false;
        seen |= 1U << field;
        take(&text, ",");
    }
    return seen == (1U << FIELD_COUNT) - 1 || refuse_header();
}

bool is_npy(const void *bytes, size_t size)
{
    return size >= MAGIC_SIZE && memcmp(bytes, MAGIC, MAGIC_SIZE) == 0;
}

static bool locate_header(const uint8_t *bytes, size_t size, cursor *text)
{
    if (!is_npy(bytes, size) || size < MAGIC_SIZE + 6)
        return FAIL("the file is truncated");
    const int version = bytes[MAGIC_SIZE];
    if (version < 1 || version > 3)
        return FAIL(".npy version %d is not supported", version);
    const size_t start = MAGIC_SIZE + 2 + (version == 1 ? 2 : 4);
    size_t length = 0;
    for (size_t i = start; i > MAGIC_SIZE + 2; i--)
        length = length << 8 | bytes[i - 1];
    if (length > size - start)
        return FAIL("the file is truncated");
    *text = (cursor){(const char *)bytes + start, (const char *)bytes + start + length};
    return true;
}

/* False if the size would overflow, even with its empty axes left out. */
static bool measure(const header *found, int64_t *bytes)
{
    bool is_empty = false;
    *bytes = (int64_t)pxh_type_size(found->type);
    for (int i = 0; i < found->axes; i++) {
        is_empty |= found->shape[i] == 0;
        if (found->shape[i] > 0 && __builtin_mul_overflow(*bytes, found->shape[i], bytes))
            return false;
    }
    *bytes = is_empty ? 0 : *bytes;
    return true;
}

/* The view of the axes from `first` on. */
static pxh_image view_axes(const header *found, const int64_t *strides, int first, void *data)
{
    const int axes = found->axes - first, columns = first + (axes > 1);
    pxh_image view = pxh_image_view(data, axes > 0 ? found->shape[columns] : 1,
                                    axes > 1 ? found->shape[first] : 1,
                                    axes > 2 ? found->shape[first + 2] : 1, found->type);
    if (found->is_fortran && axes > 1) {
        view.row_stride = strides[first];
        view.pixel_stride = strides[columns];
        view.channel_stride = axes > 2 ? strides[first + 2] : view.channel_stride;
    }
    return view;
}

static npy_array make_views(const header *found, void *data)
{
    int64_t strides[MAX_AXES] = {0}, stride = (int64_t)pxh_type_size(found->type);
    for (int i = 0; i < found->axes; i++) {
        const int axis = found->is_fortran ? i : found->axes - 1 - i;
        strides[axis] = stride;
        stride *= found->shape[axis];
    }
    const bool is_stack = found->axes > 2;
    return (npy_array){.view = view_axes(found, strides, found->axes == MAX_AXES, data),
                       .axes = found->axes,
                       .is_half = found->is_half,
                       .slice = view_axes(found, strides, is_stack, data),
                       .depth = is_stack ? found->shape[0] : 1,
                       .slice_stride = strides[0]};
}

bool parse_npy(void *bytes, size_t size, npy_array *array)
{
    cursor text;
    header found = {0};
    int64_t needed = 0;
    if (!locate_header(bytes, size, &text) || !parse_header(text, &found))
        return false;
    const size_t offset = (size_t)(text.end - (const char *)bytes);
    if (!measure(&found, &needed))
        return FAIL("the size in the .npy header overflows");
    if ((uint64_t)needed > size - offset)
        return FAIL("the file is truncated: it holds %zu of the array's %" PRId64 " bytes",
                    size - offset, needed);

    *array = make_views(&found, (char *)bytes + offset);
    array->file_size = offset + (size_t)needed;
    const bool is_complex = found.type == PXH_COMPLEX64 || found.type == PXH_COMPLEX128;
    if (found.is_swapped)
        pxi_to_native_order(array->view.data, needed,
                            (int)pxh_type_size(found.type) / (is_complex ? 2 : 1),
                            !PXI_IS_BIG_ENDIAN);
    return true;
}

static float float_of_half(const char *bytes)
{
    uint16_t bits = 0;
    memcpy(&bits, bytes, sizeof bits);
    return pxi_float_of_half(bits);
}

void widen_halves(const pxh_image *halves, float *floats)
{
    const bool is_empty = halves->width == 0 || halves->channels == 0;
    for (int64_t y = 0; y < halves->height && !is_empty; y++)
        for (int64_t x = 0; x < halves->width; x++)
            for (int64_t channel = 0; channel < halves->channels; channel++)
                *floats++ =
                    float_of_half((const char *)halves->data + y * halves->row_stride +
                                  x * halves->pixel_stride + channel * halves->channel_stride);
}

static void format_shape(const pxh_image *array, int axes, char *shape, size_t room)
{
    if (axes > 2 || array->channels != 1)
        snprintf(shape, room, "%" PRId64 ", %" PRId64 ", %" PRId64, array->height, array->width,
                 array->channels);
    else if (axes > 1 || array->height != 1)
        snprintf(shape, room, "%" PRId64 ", %" PRId64, array->height, array->width);
    else if (axes > 0 || array->width != 1)
        snprintf(shape, room, "%" PRId64 ",", array->width);
    else
        shape[0] = '\0';
}

void write_npy(FILE *stream, const pxh_image *array, int axes)
{
    enum { TEXT_SIZE = HEADER_SIZE - MAGIC_SIZE - 4 };
    char shape[64], text[HEADER_SIZE];
    const size_t element = pxh_type_size(array->type);
    format_shape(array, axes, shape, sizeof shape);
    snprintf(text, sizeof text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%s)}",
             element == 1 ? '|' : NATIVE_ORDER, type_codes[array->type], shape);
    fprintf(stream, MAGIC "%c%c%c%c%-*s\n", 1, 0, TEXT_SIZE, 0, TEXT_SIZE - 1, text);

    if (array->width > 0 && array->channels > 0)
        fwrite(array->data, (size_t)array->row_stride, (size_t)array->height, stream);
}
