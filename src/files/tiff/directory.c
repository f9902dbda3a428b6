#include "files/tiff/directory.h"

#include "core/memory.h"

enum { SHORT = 3, LONG = 4, LONG8 = 16, MAX_ENTRIES = 4096 };

/* The offset of a field that pxi_set_tag made, whose value is `first`. */
enum { NOT_IN_FILE = -2 };

#define NUMBER(name, number) number,
static const uint16_t tag_numbers[] = {PXI_TIFF_TAGS(NUMBER)};

/* 0 for a type that TIFF does not have. */
static int size_of_type(int type)
{
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4, 0, 0, 8, 8, 8};
    return type < (int)sizeof sizes ? sizes[type] : 0;
}

static int64_t integer_at(const pxi_tiff_file *file, const uint8_t *bytes, int size)
{
    const uint64_t value = pxi_unpack(bytes, size, file->is_big_endian), most = UINT64_C(1) << 62;
    return (int64_t)(value < most ? value : most);
}

pxh_status pxi_open_tiff_file(const pxi_input *input, pxi_tiff_file *file, int64_t *first)
{
    uint8_t header[16];
    PXI_TRY(pxi_read_at(input, 0, sizeof header, header));
    const int size = header[2] == '+' || header[3] == '+' ? 8 : 4;
    *file = (pxi_tiff_file){input, header[0] == 'M', size};
    *first = integer_at(file, header + size, size);
    return PXH_OK;
}

static pxh_status read_field(const pxi_tiff_file *file, const uint8_t *entry, int64_t entry_offset,
                             pxi_tiff_field *field)
{
    const int type = (int)integer_at(file, entry + 2, 2), size = size_of_type(type);
    const int64_t count = integer_at(file, entry + 4, file->offset_size);
    if (size == 0 || count == 0)
        return PXH_OK;
    const uint8_t *value = entry + 4 + file->offset_size;
    *field = (pxi_tiff_field){.type = type, .count = count};
    if (count <= file->offset_size / size) {
        field->offset = entry_offset + (value - entry);
        field->first = integer_at(file, value, size);
        return PXH_OK;
    }
    field->offset = integer_at(file, value, file->offset_size);
    if (count <= file->input->size && pxi_input_holds(file->input, field->offset, count * size))
        return pxi_read_integers(file, field, 1, &field->first, 1);
    field->offset = -1;
    return PXH_OK;
}

/* 0 if the entry holds its values itself. */
static int64_t end_of_values(const pxi_tiff_file *file, const uint8_t *entry)
{
    const int64_t count =
        pxi_min(integer_at(file, entry + 4, file->offset_size), file->input->size);
    const int64_t size = count * size_of_type((int)integer_at(file, entry + 2, 2));
    return size > file->offset_size
               ? integer_at(file, entry + 4 + file->offset_size, file->offset_size) + size
               : 0;
}

pxh_status pxi_read_directory(const pxi_tiff_file *file, int64_t offset, pxi_directory *directory)
{
    const int count_size = file->offset_size == 8 ? 8 : 2, entry_size = 4 + 2 * file->offset_size;
    pxi_cursor cursor = {.input = file->input, .at = offset};
    uint8_t entry[20];
    *directory = (pxi_directory){0};
    if (!pxi_take_bytes(&cursor, count_size, entry))
        return PXI_TRUNCATED();
    const int64_t count = integer_at(file, entry, count_size);
    if (offset < 8 || count == 0 || count > MAX_ENTRIES)
        return PXI_DAMAGED("a page's directory is missing");
    for (int64_t i = 0; i < count; i++) {
        if (!pxi_take_bytes(&cursor, entry_size, entry))
            return PXI_TRUNCATED();
        const int64_t number = integer_at(file, entry, 2);
        directory->end = pxi_max(directory->end, end_of_values(file, entry));
        for (pxi_tag tag = 0; tag < PXI_TAG_COUNT; tag++)
            if (tag_numbers[tag] == number && !pxi_has_tag(directory, tag))
                PXI_TRY(read_field(file, entry, cursor.at - entry_size, &directory->fields[tag]));
    }
    if (pxi_take_bytes(&cursor, file->offset_size, entry))
        directory->next = integer_at(file, entry, file->offset_size);
    directory->end = pxi_max(directory->end, cursor.at);
    return PXH_OK;
}

void pxi_set_tag(pxi_directory *directory, pxi_tag tag, int64_t value)
{
    directory->fields[tag] =
        (pxi_tiff_field){value > UINT16_MAX ? LONG : SHORT, 1, NOT_IN_FILE, value};
}

pxh_status pxi_read_integers(const pxi_tiff_file *file, const pxi_tiff_field *field, int64_t count,
                             int64_t *values, int64_t stride)
{
    enum { BATCH = 512 };
    const int size = size_of_type(field->type);
    uint8_t bytes[BATCH * 8];
    if (count > field->count)
        return PXI_DAMAGED("a tag has too few values");
    for (int64_t done = 0; done < count; done += BATCH) {
        const int64_t batch = pxi_min(BATCH, count - done);
        PXI_TRY(pxi_read_at(file->input, field->offset + done * size, batch * size, bytes));
        for (int64_t i = 0; i < batch; i++)
            values[(done + i) * stride] = integer_at(file, bytes + i * size, size);
    }
    return PXH_OK;
}

void pxi_read_text(const pxi_tiff_file *file, const pxi_tiff_field *field, char *text, size_t room)
{
    const int64_t size = pxi_min(field->count, (int64_t)room - 1);
    text[pxi_read_at(file->input, field->offset, size, text) == PXH_OK ? size : 0] = '\0';
}

/* ---- The tidy file --------------------------------------------------------------------------
 * It is a BigTIFF in the original's byte order: a head, and then the whole of the original. The
 * head holds the header, the directory, and the chunks' offsets and sizes. */

enum { ENTRIES_AT = 24, ENTRY_SIZE = 20 };
enum { ARRAYS_AT = ENTRIES_AT + ENTRY_SIZE * PXI_TAG_SUBFILE_TYPE + 8 };

typedef struct tidy_head {
    const pxi_tiff_file *file;
    uint8_t *bytes;
    int64_t size, entries;
} tidy_head;

static void put(const tidy_head *head, int64_t at, int size, int64_t value)
{
    pxi_pack(head->bytes + at, size, head->file->is_big_endian, (uint64_t)value);
}

/* Returns where its value, or the offset of its values, goes. */
static int64_t add_entry(tidy_head *head, pxi_tag tag, int type, int64_t count)
{
    const int64_t at = ENTRIES_AT + ENTRY_SIZE * head->entries++;
    put(head, at, 2, tag_numbers[tag]);
    put(head, at + 2, 2, type);
    put(head, at + 4, 8, count);
    return at + 12;
}

static void add_chunks(tidy_head *head, pxi_tag tag, const pxi_chunk *chunks, int64_t count)
{
    const bool are_sizes = tag == PXI_TAG_STRIP_SIZES || tag == PXI_TAG_TILE_SIZES;
    const int64_t value = add_entry(head, tag, LONG8, count);
    const int64_t array = count == 1 ? value : ARRAYS_AT + 8 * count * are_sizes;
    put(head, value, 8, array);
    for (int64_t i = 0; i < count; i++)
        put(head, array + 8 * i, 8, are_sizes ? chunks[i].size : head->size + chunks[i].offset);
}

static pxh_status add_field(tidy_head *head, pxi_tag tag, const pxi_tiff_field *field)
{
    const int size = size_of_type(field->type);
    if (field->offset == -1)
        return PXI_TRUNCATED();
    const int64_t value = add_entry(head, tag, field->type, field->count);
    if (field->offset == NOT_IN_FILE)
        put(head, value, size, field->first);
    else if (field->count * size > 8)
        put(head, value, 8, head->size + field->offset);
    else
        return pxi_read_at(head->file->input, field->offset, field->count * size,
                           head->bytes + value);
    return PXH_OK;
}

static pxh_status write_head(tidy_head *head, const pxi_directory *directory,
                             const pxi_chunk *chunks, int64_t count)
{
    const bool is_tiled = pxi_has_tag(directory, PXI_TAG_TILE_WIDTH);
    memset(head->bytes, head->file->is_big_endian ? 'M' : 'I', 2);
    put(head, 2, 2, '+');
    put(head, 4, 2, 8);
    put(head, 8, 8, ENTRIES_AT - 8);
    for (pxi_tag tag = 0; tag < PXI_TAG_SUBFILE_TYPE; tag++) {
        const bool lists_strips = tag == PXI_TAG_STRIP_OFFSETS || tag == PXI_TAG_STRIP_SIZES;
        const bool lists_tiles = tag == PXI_TAG_TILE_OFFSETS || tag == PXI_TAG_TILE_SIZES;
        if (is_tiled ? lists_tiles : lists_strips)
            add_chunks(head, tag, chunks, count);
        else if (!lists_strips && !lists_tiles && pxi_has_tag(directory, tag))
            PXI_TRY(add_field(head, tag, &directory->fields[tag]));
    }
    put(head, ENTRIES_AT - 8, 8, head->entries);
    return PXH_OK;
}

pxh_status pxi_open_tidy_tiff(const pxi_tiff_file *file, const pxi_directory *directory,
                              const pxi_chunk *chunks, int64_t chunk_count, pxi_encoded encoded,
                              pxi_decoder *decoder)
{
    tidy_head head = {.file = file, .size = ARRAYS_AT + 16 * chunk_count};
    head.bytes = pxi_allocate_zeroed((size_t)head.size);
    if (!head.bytes)
        return PXH_ERROR_MEMORY;
    pxh_status status = write_head(&head, directory, chunks, chunk_count);
    encoded.head = head.bytes;
    encoded.head_size = head.size;
    encoded.rest = *file->input;
    if (status == PXH_OK)
        status = pxi_open_decoder(&encoded, decoder);
    pxi_free(head.bytes);
    return status;
}
