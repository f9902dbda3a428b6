#include "files/tiff/layout.h"

#include "core/memory.h"

static const pxi_tiff_codec codecs[] = {
    {PXI_TIFF_UNCOMPRESSED, "TIFF", .takes_any_bytes = true},
    {2, "fax TIFF", .logs_damage = true},
    {3, "fax TIFF", .logs_damage = true},
    {4, "fax TIFF", .logs_damage = true},
    {5, "LZW TIFF", .takes_any_bytes = true, .takes_predictor = true},
    {PXI_TIFF_OLD_JPEG, "old-style JPEG TIFF", .is_optional = true},
    {PXI_TIFF_JPEG, "JPEG TIFF", .logs_damage = true},
    {8, "Deflate TIFF", .takes_any_bytes = true, .takes_predictor = true},
    {32773, "PackBits TIFF", .takes_any_bytes = true, .logs_damage = true},
    {32946, "Deflate TIFF", .takes_any_bytes = true, .takes_predictor = true},
    {34887, "LERC TIFF", .is_optional = true},
    {34925, "LZMA TIFF", .takes_any_bytes = true, .takes_predictor = true, .is_optional = true},
    {50000, "Zstandard TIFF", .takes_any_bytes = true, .takes_predictor = true,
     .is_optional = true},
    {50001, "WebP TIFF", .is_optional = true},
    {0, "TIFF's compression", .is_optional = true},
};

static const pxi_tiff_codec *find_codec(int64_t number)
{
    const pxi_tiff_codec *codec = codecs;
    while (codec->number && codec->number != number)
        codec++;
    return codec;
}

pxi_encoded pxi_tiff_encoding(const pxi_tiff_layout *layout)
{
    const pxi_tiff_codec *codec = layout->codec;
    return (pxi_encoded){.name = codec->name,
                         .may_lack_codec = codec->is_optional ||
                                           (codec->number == PXI_TIFF_JPEG && layout->bits != 8),
                         .is_tiff = true,
                         .logs_damage = codec->logs_damage};
}

int64_t pxi_chunk_rows(const pxi_tiff_layout *layout, int64_t index)
{
    const int64_t top = index % layout->down * layout->chunk_height;
    return layout->is_tiled ? layout->chunk_height
                            : pxi_min(layout->chunk_height, layout->height - top);
}

static pxh_status read_grid(pxi_tiff_layout *layout)
{
    const pxi_directory *tags = &layout->directory;
    layout->codec = find_codec(pxi_tag_or(tags, PXI_TAG_COMPRESSION, PXI_TIFF_UNCOMPRESSED));
    layout->bits = (int)pxi_min(pxi_tag_or(tags, PXI_TAG_BITS, 1), INT16_MAX);
    layout->planes = pxi_tag_or(tags, PXI_TAG_PLANAR, 1) == 2 ? layout->channels : 1;
    layout->is_tiled = pxi_has_tag(tags, PXI_TAG_TILE_WIDTH);
    const int64_t strip_rows = pxi_min(pxi_tag_or(tags, PXI_TAG_ROWS_PER_STRIP, 0), layout->height);
    layout->chunk_width = pxi_tag_or(tags, PXI_TAG_TILE_WIDTH, layout->width);
    layout->chunk_height = layout->is_tiled ? pxi_tag_or(tags, PXI_TAG_TILE_HEIGHT, 0)
                           : strip_rows > 0 ? strip_rows
                                            : layout->height;
    if (tags->fields[PXI_TAG_BITS].offset < 0)
        return PXI_TRUNCATED();
    if (layout->bits < 1 || layout->bits > 128 ||
        pxi_min(layout->chunk_width, layout->chunk_height) < 1 ||
        pxi_max(layout->chunk_width, layout->chunk_height) > PXI_MAX_FILE_SIDE)
        return PXI_DAMAGED("the size of its samples or tiles is out of range");
    layout->row_size =
        pxi_divide_up(layout->chunk_width * (layout->channels / layout->planes) * layout->bits, 8);
    layout->across = pxi_divide_up(layout->width, layout->chunk_width);
    layout->down = pxi_divide_up(layout->height, layout->chunk_height);
    return PXH_OK;
}

/* Only a file's one chunk may be shorter than its tag says, since many programs get that wrong. */
static pxh_status check_chunk(const pxi_tiff_layout *layout, int64_t index, bool is_alone)
{
    pxi_chunk *chunk = &layout->chunks[index];
    const pxi_input *input = layout->file->input;
    if (pxi_is_left_out(chunk))
        return PXH_OK;
    const bool is_subsampled = pxi_tag_or(&layout->directory, PXI_TAG_PHOTOMETRIC, 0) == 6;
    if (layout->codec->number == PXI_TIFF_UNCOMPRESSED && !is_subsampled) {
        const int64_t size = pxi_chunk_rows(layout, index) * layout->row_size;
        if (chunk->size > 0 && chunk->size < size && !is_alone)
            return PXI_DAMAGED("a strip or tile is too short");
        chunk->size = size;
    } else if (is_alone && chunk->size == 0) {
        chunk->size = input->size - chunk->offset;
    }
    return pxi_input_holds(input, chunk->offset, chunk->size) ? PXH_OK : PXI_TRUNCATED();
}

pxh_status pxi_read_layout(pxi_tiff_layout *layout, int64_t slice)
{
    PXI_TRY(read_grid(layout));
    const pxi_directory *tags = &layout->directory;
    const bool lists_tiles = pxi_has_tag(tags, PXI_TAG_TILE_OFFSETS);
    const pxi_tiff_field *offsets =
        &tags->fields[lists_tiles ? PXI_TAG_TILE_OFFSETS : PXI_TAG_STRIP_OFFSETS];
    const pxi_tiff_field *sizes =
        &tags->fields[lists_tiles ? PXI_TAG_TILE_SIZES : PXI_TAG_STRIP_SIZES];
    const int64_t count = layout->planes * layout->across * layout->down;
    if (offsets->offset < 0 || sizes->offset < 0)
        return PXI_TRUNCATED();
    if (count > offsets->count)
        return PXI_DAMAGED("it lists too few strips or tiles");
    pxi_chunk *chunks = layout->chunks = pxi_allocate_zeroed((size_t)count * sizeof *chunks);
    if (!chunks)
        return PXH_ERROR_MEMORY;
    const int64_t stride = sizeof *chunks / sizeof(int64_t);
    PXI_TRY(pxi_read_integers(layout->file, offsets, count, &chunks->offset, stride));
    if (sizes->count > 0)
        PXI_TRY(pxi_read_integers(layout->file, sizes, count, &chunks->size, stride));

    const int64_t slice_size = layout->planes * layout->height * layout->row_size;
    if (slice > layout->file->input->size / slice_size)
        return PXI_TRUNCATED();
    for (int64_t i = 0; i < count; i++) {
        chunks[i].offset += slice * slice_size;
        PXI_TRY(check_chunk(layout, i, count == 1));
    }
    return PXH_OK;
}
